/* Reading all of a range from a file descriptor. */
#pragma once

#include <errno.h>
#include <stdint.h>
#include <unistd.h>

/* Like pread(), but it gives less only at the end of the file. */
static inline ssize_t
read_at(int descriptor, uint64_t offset, void *to, size_t size)
{
	size_t done = 0;

	while (done < size)
	{
		ssize_t got = pread(descriptor, (char *) to + done, size - done, (off_t) (offset + done));

		if (got > 0)
			done += (size_t) got;
		else if (got == 0)
			break;
		else if (errno != EINTR)
			return -1;
	}
	return (ssize_t) done;
}

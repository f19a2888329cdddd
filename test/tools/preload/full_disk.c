/* For LD_PRELOAD: write() finds no space below any folder that holds a file named is_full. */
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool
is_on_full_disk(int descriptor)
{
	char link[64];
	char path[PATH_MAX];
	char sign[PATH_MAX + 16];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", descriptor);

	ssize_t size = readlink(link, path, sizeof(path) - 1);

	path[size > 0 ? size : 0] = '\0';
	for (char *slash; (slash = strrchr(path, '/')) != NULL;)
	{
		*slash = '\0';
		snprintf(sign, sizeof(sign), "%s/is_full", path);
		if (access(sign, F_OK) == 0)
			return true;
	}
	return false;
}

ssize_t
write(int fd, const void *buf, size_t n)
{
	int outer = errno;
	bool is_full = is_on_full_disk(fd);

	errno = is_full ? ENOSPC : outer;
	return is_full ? -1 : syscall(SYS_write, fd, buf, n);
}

/* Nameless scratch files. */
#include "base/temp_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/read_at.h"

struct TempFile
{
	int descriptor;
};

static const char *temp_folder = "/tmp";

void
temp_file_set_folder(const char *folder)
{
	temp_folder = folder;
}

static void
close_temp_file(void *arg)
{
	TempFile *file = arg;

	if (file->descriptor >= 0)
		close(file->descriptor);
}

TempFile *
temp_file_create(MemPool *pool)
{
	TempFile *file = POOL_NEW(pool, TempFile);

	/* With this prefix, PostgreSQL removes the file should we crash before unlinking it. */
	char *path = pool_printf(pool, "%s/pgsql_tmp_hudi_XXXXXX", temp_folder);

	file->descriptor = -1;
	pool_defer(pool, close_temp_file, file);
	(void) mkdir(temp_folder, S_IRWXU);
	file->descriptor = mkostemp(path, O_CLOEXEC);
	if (file->descriptor < 0)
		fail_errno("could not create a temporary file in \"%s\"", temp_folder);
	(void) unlink(path);
	return file;
}

void
temp_file_write(TempFile *file, uint64_t offset, const void *data, size_t size)
{
	for (size_t done = 0; done < size;)
	{
		ssize_t written = pwrite(file->descriptor, (const char *) data + done, size - done,
								 (off_t) (offset + done));

		if (written >= 0)
			done += (size_t) written;
		else if (errno != EINTR)
			fail_errno("could not write to a temporary file in \"%s\"", temp_folder);
	}
}

void
temp_file_read(const TempFile *file, uint64_t offset, void *to, size_t size)
{
	ssize_t got = read_at(file->descriptor, offset, to, size);

	if (got < 0)
		fail_errno("could not read a temporary file in \"%s\"", temp_folder);
	if ((size_t) got < size)
		fail(SQLSTATE_IO_ERROR, "a temporary file in \"%s\" ends too early", temp_folder);
}

/* Reading and writing local files. */
#include "storage/local/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#include "base/read_at.h"
#include "storage/backend.h"
#include "storage/local/system.h"

/* Writeback starts whenever this much is dirty, so that the final fsync() has little left to do. */
#define WRITEBACK_STEP (2 * MEGABYTE)

/*
 * A file that has passed the first size gets its blocks ahead of time, in steps up to the second.
 */
#define LEAST_RESERVATION MEGABYTE
#define MOST_RESERVATION (16 * MEGABYTE)

/* The kernel would have to split a piece of its cache that an eviction ends in. */
#define LARGEST_CACHED_PIECE (2 * MEGABYTE)

typedef struct LocalFile
{
	int descriptor;
	const char *path;
	uint64_t written;
	uint64_t written_back;
	uint64_t reserved; /* where the blocks end that may have been given ahead of time */
	bool reserves;
	bool cannot_copy;
} LocalFile;

static int pacing_pools;

static void
stop_pacing(void *arg)
{
	pacing_pools--;
}

void
storage_pace_writes(MemPool *pool)
{
	pool_defer(pool, stop_pacing, NULL);
	pacing_pools++;
}

static void
close_file(void *arg)
{
	LocalFile *file = arg;

	if (file->descriptor >= 0)
		close(file->descriptor);
}

/* On failure the descriptor is negative, and errno is set. */
static LocalFile *
open_file(MemPool *pool, const char *path, int flags)
{
	LocalFile *file = POOL_NEW(pool, LocalFile);

	*file = (LocalFile){.descriptor = -1, .path = path};
	pool_defer(pool, close_file, file);
	file->descriptor = open_path(path, flags);
	return file;
}

void *
local_open(MemPool *pool, const char *path, uint64_t *size)
{
	/* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
	LocalFile *file = open_file(pool, path, O_RDONLY | O_NONBLOCK);
	struct stat status;

	if (file->descriptor < 0 && errno_means_absent())
		return NULL;
	if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0)
		fail_errno("could not open file \"%s\"", path);
	if (!S_ISREG(status.st_mode))
		fail(SQLSTATE_IO_ERROR, "could not open file \"%s\": it is not a regular file", path);
	*size = (uint64_t) status.st_size;
	return file;
}

bool
local_stamp(const void *input, FileStamp *stamp)
{
	const LocalFile *file = input;
	struct stat status;

	/* Some file systems count whole seconds. */
	if (fstat(file->descriptor, &status) != 0 || time(NULL) - status.st_ctim.tv_sec < 2)
		return false;
	*stamp = (FileStamp){{status.st_dev, status.st_ino, (uint64_t) status.st_size,
						  (uint64_t) status.st_ctim.tv_sec, (uint64_t) status.st_ctim.tv_nsec}};
	return true;
}

void
local_read(const void *input, uint64_t offset, void *to, size_t size)
{
	const LocalFile *file = input;
	ssize_t got = read_at(file->descriptor, offset, to, size);

	if (got < 0)
		fail_errno("could not read file \"%s\"", file->path);
	if ((size_t) got < size)
		fail_damaged(file->path, "it became shorter while it was being read");
}

/* The kernel reads ahead by itself. */
void
local_expect(const void *input, uint64_t offset, uint64_t size)
{
}

void
local_evict(const void *input, uint64_t end)
{
	const LocalFile *file = input;

	/* To the kernel, a length of 0 means all. */
	if (end >= LARGEST_CACHED_PIECE)
		(void) posix_fadvise(file->descriptor, 0, (off_t) (end - end % LARGEST_CACHED_PIECE),
							 POSIX_FADV_DONTNEED);
}

void *
local_try_create(MemPool *pool, const char *path)
{
	LocalFile *file = open_file(pool, path, O_WRONLY | O_CREAT | O_EXCL);
	mode_t mode;

	if (file->descriptor < 0 && errno == EEXIST)
		return NULL;
	if (file->descriptor < 0)
		fail_errno("could not create file \"%s\"", path);

	/* Some file systems have no permissions to change. */
	if (parent_is_shared(path, &mode))
		(void) fchmod(file->descriptor, mode & DEFFILEMODE);
	return file;
}

void *
local_create(MemPool *pool, const char *path)
{
	LocalFile *file = local_try_create(pool, path);

	if (file == NULL)
		fail_exists(path);

	/*
	 * ext4 shares no extents, and its own copying is slower than large, aligned writes. It also
	 * accounts for each block of a write singly, unless the file has those blocks already.
	 */
	struct statfs system;

	file->reserves = file->cannot_copy =
		fstatfs(file->descriptor, &system) == 0 && system.f_type == EXT4_SUPER_MAGIC;
	return file;
}

/* An error that this reports, fsync() no longer would. */
static void
await_writeback(const LocalFile *file)
{
	if (file->written_back > 0 &&
		sync_file_range(file->descriptor, 0, (off_t) file->written_back,
						SYNC_FILE_RANGE_WAIT_BEFORE) != 0 &&
		errno != ENOSYS && errno != EINTR)
		fail_errno("could not write to file \"%s\"", file->path);
}

static void
note_written(LocalFile *file, size_t size)
{
	file->written += size;

	/* Stopping at a boundary leaves alone the page that the next write will touch. */
	uint64_t boundary = file->written - file->written % WRITEBACK_STEP;

	if (fsync_is_on() && boundary > file->written_back)
	{
		if (pacing_pools > 0)
			await_writeback(file);

		/* Only a hint: fsync() reports any error. */
		(void) sync_file_range(file->descriptor, (off_t) file->written_back,
							   (off_t) (boundary - file->written_back), SYNC_FILE_RANGE_WRITE);
		file->written_back = boundary;
	}
}

static void
reserve_blocks(LocalFile *file, size_t size)
{
	if (!file->reserves || file->written < LEAST_RESERVATION ||
		file->written + size <= file->reserved)
		return;

	uint64_t length = GREATER(size, LESSER(file->written, MOST_RESERVATION));

	/* Only a hint: write() reports a full disk. */
	file->reserves = fallocate(file->descriptor, FALLOC_FL_KEEP_SIZE, (off_t) file->written,
							   (off_t) length) == 0;
	file->reserved = file->written + length;
}

static void
release_spare_blocks(const LocalFile *file)
{
	while (file->reserved > file->written &&
		   ftruncate(file->descriptor, (off_t) file->written) != 0)
		if (errno != EINTR)
			fail_errno("could not truncate file \"%s\"", file->path);
}

void
local_write(void *output, const void *data, size_t size)
{
	LocalFile *file = output;

	reserve_blocks(file, size);
	for (size_t done = 0; done < size;)
	{
		ssize_t written = write(file->descriptor, (const char *) data + done,
								LESSER(size - done, WRITEBACK_STEP));

		if (written < 0 && errno == EINTR)
			continue;
		if (written == 0)
			errno = ENOSPC;
		if (written <= 0)
			fail_errno("could not write to file \"%s\"", file->path);
		done += (size_t) written;
		note_written(file, (size_t) written);
	}
}

uint64_t
local_copy(void *output, const void *input, uint64_t offset, uint64_t size)
{
	LocalFile *file = output;
	const LocalFile *source = input;
	uint64_t done = 0;

	while (done < size && !file->cannot_copy)
	{
		off_t position = (off_t) (offset + done);
		ssize_t copied = copy_file_range(source->descriptor, &position, file->descriptor, NULL,
										 LESSER(size - done, WRITEBACK_STEP), 0);

		if (copied > 0)
		{
			done += (uint64_t) copied;
			note_written(file, (size_t) copied);
		}
		/* If the cause is a real fault, reading and writing will meet it and name the file. */
		else if (copied == 0 || errno != EINTR)
			file->cannot_copy = true;
	}
	return done;
}

static void
close_written(LocalFile *file)
{
	int descriptor = file->descriptor;

	file->descriptor = -1;
	if (close(descriptor) != 0 && errno != EINTR)
		fail_errno("could not close file \"%s\"", file->path);
}

void
local_finish(void *output)
{
	LocalFile *file = output;

	release_spare_blocks(file);

	/* An empty file is only a name. */
	if (file->written > 0 && !sync_descriptor(file->descriptor))
		fail_errno("could not fsync file \"%s\"", file->path);
	close_written(file);
}

void
local_close(void *output)
{
	LocalFile *file = output;

	release_spare_blocks(file);
	if (fsync_is_on())
		(void) sync_file_range(file->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
	close_written(file);
}

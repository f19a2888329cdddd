/* Storage on a local file system: its table of methods, and those that act on a file's name. */
#include "storage/backend.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/scratch.h"
#include "storage/local/files.h"
#include "storage/local/folders.h"
#include "storage/local/system.h"

static bool
look_at(const char *path, struct stat *status)
{
	if (stat(path, status) == 0)
		return true;
	if (!errno_means_absent())
		fail_errno("could not look at \"%s\"", path);
	return false;
}

static bool
local_exists(const char *path)
{
	struct stat status;

	return look_at(path, &status);
}

static bool
local_age(const char *path, int64_t *milliseconds)
{
	struct stat status;
	struct timespec now;

	if (!look_at(path, &status))
		return false;
	(void) clock_gettime(CLOCK_REALTIME, &now);
	*milliseconds = (now.tv_sec - status.st_mtim.tv_sec) * 1000 +
					(now.tv_nsec - status.st_mtim.tv_nsec) / 1000000;
	return true;
}

static void
local_touch(const char *path)
{
	if (utimensat(AT_FDCWD, path, NULL, 0) != 0 && !errno_means_absent())
		fail_errno("could not set the time of file \"%s\"", path);
}

static void
local_make_read_only(const char *path)
{
	struct stat status;

	if (stat(path, &status) == 0)
		(void) chmod(path, status.st_mode & (S_IRUSR | S_IRGRP | S_IROTH));
}

typedef struct FileCopy
{
	const char *from;
	const char *to;
	Slice content;
	void *made;
} FileCopy;

static void
fill_copy(void *arg)
{
	const FileCopy *copy = arg;

	local_write(copy->made, copy->content.data, copy->content.size);
	local_finish(copy->made);
}

static void
copy_exclusively(MemPool *pool, void *arg)
{
	FileCopy *copy = arg;
	Failure failure;

	if (!storage_read_file(pool, copy->from, &copy->content))
		fail_errno("could not open file \"%s\"", copy->from);
	copy->made = local_try_create(pool, copy->to);
	if (copy->made != NULL && !attempt(fill_copy, copy, &failure))
	{
		(void) unlink(copy->to);
		fail_again(&failure);
	}
}

static bool
local_try_clone(const char *from, const char *to)
{
	FileCopy copy = {.from = from, .to = to};

	local_touch(from);
	if (link(from, to) == 0)
		return true;
	if (errno == EEXIST)
		return false;

	/* Another file system, or one without links. Any real fault is met again, and named. */
	with_scratch_pool(copy_exclusively, &copy);
	return copy.made != NULL;
}

static void
local_rename(const char *from, const char *to)
{
	if (rename(from, to) != 0)
		fail_errno("could not rename file \"%s\" to \"%s\"", from, to);
}

const StorageBackend local_storage = {
	.open = local_open,
	.stamp = local_stamp,
	.read = local_read,
	.expect = local_expect,
	.evict = local_evict,
	.create = local_create,
	.write = local_write,
	.copy = local_copy,
	.finish = local_finish,
	.close = local_close,
	.sync_file = local_sync_file,
	.list = local_list,
	.exists = local_exists,
	.is_folder = local_is_folder,
	.age = local_age,
	.touch = local_touch,
	.make_read_only = local_make_read_only,
	.try_clone = local_try_clone,

	.make_folder = local_make_folder,
	.keep_folder = local_make_folder,
	.sync_folder = local_sync_folder,
	.rename = local_rename,
	.publish = local_rename,
	.remove = local_remove,
	.remove_tree = local_remove_tree,
	.remove_empty_folder = local_remove_empty_folder,
};

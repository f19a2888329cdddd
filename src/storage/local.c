/* Storage on a local file system. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>

#include <unistd.h>

#include "base/hash.h"
#include "base/read_at.h"
#include "base/scratch.h"
#include "storage/backend.h"

#define FILE_MODE 0644
#define FOLDER_MODE 0755

/* Writeback starts whenever this much is dirty, so that the final fsync() has little left to do. */
#define WRITEBACK_STEP (2 * MEGABYTE)

/*
 * A file that has passed the first size gets its blocks ahead of time, in steps up to the second.
 */
#define LEAST_RESERVATION MEGABYTE
#define MOST_RESERVATION (16 * MEGABYTE)

/* The kernel would have to split a piece of its cache that an eviction ends in. */
#define LARGEST_CACHED_PIECE (2 * MEGABYTE)

#define SETTLED_FOLDERS 32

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

static const bool *fsync_enabled = &(const bool){true};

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

void
storage_follow_fsync_setting(const bool *enabled)
{
	fsync_enabled = enabled;
}

static bool
errno_means_absent(void)
{
	return errno == ENOENT || errno == ENOTDIR;
}

static int
open_path(const char *path, int flags)
{
	int descriptor;

	do
		descriptor = open(path, flags | O_CLOEXEC | O_NOCTTY, FILE_MODE);
	while (descriptor < 0 && errno == EINTR);
	return descriptor;
}

static bool
sync_descriptor(int descriptor)
{
	while (*fsync_enabled && fsync(descriptor) != 0)
		if (errno != EINTR)
			return false;
	return true;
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

static void *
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

static bool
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

static void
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
static void
local_expect(const void *input, uint64_t offset, uint64_t size)
{
}

static void
local_evict(const void *input, uint64_t end)
{
	const LocalFile *file = input;

	/* To the kernel, a length of 0 means all. */
	if (end >= LARGEST_CACHED_PIECE)
		(void) posix_fadvise(file->descriptor, 0, (off_t) (end - end % LARGEST_CACHED_PIECE),
							 POSIX_FADV_DONTNEED);
}

/*
 * The server's umask would shut out an engine that runs as another user. A folder counts as shared
 * if its group may write to it or it hands its group down, and it is not a public one like /tmp.
 */
static bool
parent_is_shared(const char *path, mode_t *mode)
{
	const char *slash = strrchr(path, '/');
	char parent[PATH_MAX];
	struct stat status;

	if (slash == NULL || (size_t) (slash - path) >= sizeof(parent))
		return false;
	memcpy(parent, path, (size_t) (slash - path));
	parent[slash - path] = '\0';
	if (stat(parent, &status) != 0)
		return false;
	*mode = status.st_mode;
	return (*mode & (S_IWGRP | S_ISGID)) != 0 && (*mode & S_ISVTX) == 0;
}

/* NULL if the file exists. */
static LocalFile *
try_create(MemPool *pool, const char *path)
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

static void *
local_create(MemPool *pool, const char *path)
{
	LocalFile *file = try_create(pool, path);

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

	if (*fsync_enabled && boundary > file->written_back)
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

static void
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

static uint64_t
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

static void
local_finish(void *output)
{
	LocalFile *file = output;

	release_spare_blocks(file);

	/* An empty file is only a name. */
	if (file->written > 0 && !sync_descriptor(file->descriptor))
		fail_errno("could not fsync file \"%s\"", file->path);
	close_written(file);
}

static void
local_close(void *output)
{
	LocalFile *file = output;

	release_spare_blocks(file);
	if (*fsync_enabled)
		(void) sync_file_range(file->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
	close_written(file);
}

static void
close_folder(void *arg)
{
	DIR **stream = arg;

	if (*stream != NULL)
		closedir(*stream);
	*stream = NULL;
}

/* A symbolic link counts as what it leads to. */
static bool
entry_is_folder(DIR *stream, const struct dirent *entry)
{
	struct stat status;

	if (entry->d_type != DT_UNKNOWN && entry->d_type != DT_LNK)
		return entry->d_type == DT_DIR;
	return fstatat(dirfd(stream), entry->d_name, &status, 0) == 0 && S_ISDIR(status.st_mode);
}

static bool
entry_is_link(DIR *stream, const struct dirent *entry)
{
	struct stat status;

	if (entry->d_type != DT_UNKNOWN)
		return entry->d_type == DT_LNK;
	return fstatat(dirfd(stream), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		   S_ISLNK(status.st_mode);
}

static FolderListing
local_list(MemPool *pool, const char *folder)
{
	FolderListing listing = {0};
	DIR **stream = POOL_NEW(pool, DIR *);

	pool_defer(pool, close_folder, stream);
	*stream = opendir(folder);
	if (*stream == NULL && errno == ENOENT)
		return listing;
	if (*stream == NULL)
		fail_errno("could not open folder \"%s\"", folder);
	for (;;)
	{
		errno = 0;

		const struct dirent *entry = readdir(*stream);

		if (entry == NULL)
			break;
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			*POOL_PUSH(pool, listing.entries, listing.count) =
				(FolderEntry){pool_strdup(pool, entry->d_name), entry_is_folder(*stream, entry),
							  entry_is_link(*stream, entry)};
	}
	if (errno != 0)
		fail_errno("could not read folder \"%s\"", folder);
	close_folder(stream);
	return listing;
}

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
	LocalFile *made;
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
	copy->made = try_create(pool, copy->to);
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
sync_path(const char *path, bool is_folder)
{
	const char *kind = is_folder ? "folder" : "file";
	int descriptor = open_path(path, O_RDONLY | (is_folder ? O_DIRECTORY : 0));

	if (descriptor < 0)
		fail_errno("could not open %s \"%s\"", kind, path);

	/* EINVAL comes from file systems that have no need to sync folders. */
	bool synced = sync_descriptor(descriptor) || (is_folder && errno == EINVAL);
	int code = errno;

	close(descriptor);
	errno = code;
	if (!synced)
		fail_errno("could not fsync %s \"%s\"", kind, path);
}

static void
local_sync_file(const char *path)
{
	sync_path(path, false);
}

static void
local_sync_folder(const char *path)
{
	sync_path(path, true);
}

static bool
is_folder(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* If in doubt, it is. */
static bool
is_empty_folder(const char *path)
{
	DIR *stream = opendir(path);
	int names = 0;

	/* Two of them are "." and "..". */
	while (stream != NULL && names <= 2 && readdir(stream) != NULL)
		names++;
	close_folder(&stream);
	return names <= 2;
}

/* False if there is none. Inodes are used again, so the time of birth counts too. */
static bool
identify_folder(const char *path, uint64_t *identity)
{
	struct statx status;

	if (statx(AT_FDCWD, path, 0, STATX_TYPE | STATX_INO | STATX_BTIME, &status) != 0)
	{
		if (!errno_means_absent())
			fail_errno("could not create folder \"%s\"", path);
		return false;
	}

	uint64_t parts[] = {status.stx_dev_major, status.stx_dev_minor, status.stx_ino,
						(uint64_t) status.stx_btime.tv_sec, status.stx_btime.tv_nsec};

	*identity = hash_slice(slice_of(parts, sizeof(parts)), 0);
	return S_ISDIR(status.stx_mode);
}

/*
 * Whoever made a folder may have failed or died before syncing its name, or not have got that far
 * yet. It is then still empty. Each thread remembers the last few that it has made sure of.
 */
static void
settle_folder(const char *path, const char *parent, uint64_t identity)
{
	static _Thread_local uint64_t settled[SETTLED_FOLDERS];
	static _Thread_local size_t settled_count;

	for (size_t i = 0; i < LESSER(settled_count, SETTLED_FOLDERS); i++)
		if (settled[i] == identity)
			return;

	/* One that we could not have made is its maker's concern. */
	if (is_empty_folder(path) && access(parent, R_OK | W_OK) == 0)
		local_sync_folder(parent);
	settled[settled_count++ % SETTLED_FOLDERS] = identity;
}

static void
make_one_folder(const char *path, const char *parent)
{
	mode_t mode;

	if (mkdir(path, FOLDER_MODE) != 0 && (errno != EEXIST || !is_folder(path)))
		fail_errno("could not create folder \"%s\"", path);
	if (parent_is_shared(path, &mode))
		(void) chmod(path, mode & (S_ISGID | ACCESSPERMS));

	local_sync_folder(parent);
}

static const char *
parent_of(MemPool *pool, const char *path)
{
	size_t end = strlen(path);

	while (end > 1 && path[end - 1] == '/')
		end--;
	while (end > 0 && path[end - 1] != '/')
		end--;
	return end > 0 ? pool_strndup(pool, path, end > 1 ? end - 1 : 1) : ".";
}

static void
make_folder_chain(MemPool *pool, void *arg)
{
	const char *path = *(const char **) arg;
	const char *parent = parent_of(pool, path);
	uint64_t identity;

	if (identify_folder(path, &identity))
	{
		settle_folder(path, parent, identity);
		return;
	}
	if (strcmp(parent, path) != 0)
		make_folder_chain(pool, &parent);
	make_one_folder(path, parent);
}

static void
local_make_folder(const char *path)
{
	with_scratch_pool(make_folder_chain, &path);
}

static void
local_rename(const char *from, const char *to)
{
	if (rename(from, to) != 0)
		fail_errno("could not rename file \"%s\" to \"%s\"", from, to);
}

static void
local_remove(const char *path)
{
	if (unlink(path) != 0 && !errno_means_absent())
		fail_errno("could not remove file \"%s\"", path);
}

static void
local_remove_empty_folder(const char *path)
{
	if (rmdir(path) != 0 && !errno_means_absent() && errno != ENOTEMPTY && errno != EEXIST)
		fail_errno("could not remove folder \"%s\"", path);
}

static void
remove_recursively(MemPool *pool, void *arg)
{
	char *path = pool_strdup(pool, *(const char **) arg);
	struct stat status;

	/* A trailing slash would make lstat() follow a link. */
	for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
		path[--length] = '\0';
	if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode))
	{
		local_remove(path);
		return;
	}

	FolderListing listing = local_list(pool, path);
	MemPool *entry_pool = pool_create(pool);

	for (size_t i = 0; i < listing.count; i++)
	{
		const char *child = pool_printf(entry_pool, "%s/%s", path, listing.entries[i].name);

		remove_recursively(entry_pool, &child);
		pool_reset(entry_pool);
	}
	if (rmdir(path) != 0 && errno != ENOENT)
		fail_errno("could not remove folder \"%s\"", path);
}

static void
local_remove_tree(const char *path)
{
	with_scratch_pool(remove_recursively, &path);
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
	.is_folder = is_folder,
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

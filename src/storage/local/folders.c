/* Listing, making and emptying local folders. */
#include "storage/local/folders.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/scratch.h"
#include "storage/local/system.h"

#define FOLDER_MODE 0755
#define SETTLED_FOLDERS 32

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

FolderListing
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

bool
local_is_folder(const char *path)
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

	if (mkdir(path, FOLDER_MODE) != 0 && (errno != EEXIST || !local_is_folder(path)))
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

void
local_make_folder(const char *path)
{
	with_scratch_pool(make_folder_chain, &path);
}

void
local_remove(const char *path)
{
	if (unlink(path) != 0 && !errno_means_absent())
		fail_errno("could not remove file \"%s\"", path);
}

void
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

void
local_remove_tree(const char *path)
{
	with_scratch_pool(remove_recursively, &path);
}

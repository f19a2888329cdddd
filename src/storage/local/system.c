/* What local files and folders share: opening, syncing and permissions. */
#include "storage/local/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/storage.h"

#define FILE_MODE 0644

static const bool *fsync_enabled = &(const bool){true};

void
storage_follow_fsync_setting(const bool *enabled)
{
	fsync_enabled = enabled;
}

bool
fsync_is_on(void)
{
	return *fsync_enabled;
}

bool
errno_means_absent(void)
{
	return errno == ENOENT || errno == ENOTDIR;
}

int
open_path(const char *path, int flags)
{
	int descriptor;

	do
		descriptor = open(path, flags | O_CLOEXEC | O_NOCTTY, FILE_MODE);
	while (descriptor < 0 && errno == EINTR);
	return descriptor;
}

bool
sync_descriptor(int descriptor)
{
	while (*fsync_enabled && fsync(descriptor) != 0)
		if (errno != EINTR)
			return false;
	return true;
}

/*
 * The server's umask would shut out an engine that runs as another user. A folder counts as shared
 * if its group may write to it or it hands its group down, and it is not a public one like /tmp.
 */
bool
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

void
local_sync_file(const char *path)
{
	sync_path(path, false);
}

void
local_sync_folder(const char *path)
{
	sync_path(path, true);
}

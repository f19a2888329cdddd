/* Watching a local folder with inotify. */
#include "storage/watch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdalign.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define ADDITIONS (IN_CREATE | IN_MOVED_TO)
#define REMOVALS (IN_DELETE | IN_MOVED_FROM)

struct FolderWatch
{
	const char *folder;
	struct stat identity;
	int events;
};

/* Those that only this kernel can change. */
static bool
is_on_private_file_system(const char *folder)
{
	struct statfs system;

	return folder[0] == '/' && statfs(folder, &system) == 0 &&
		   (system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC ||
			system.f_type == BTRFS_SUPER_MAGIC || system.f_type == TMPFS_MAGIC);
}

static void
close_events(void *arg)
{
	const FolderWatch *watch = arg;

	if (watch->events >= 0)
		(void) close(watch->events);
}

FolderWatch *
folder_watch_start(MemPool *pool, const char *folder)
{
	FolderWatch *watch = POOL_NEW(pool, FolderWatch);

	*watch = (FolderWatch){.folder = pool_strdup(pool, folder), .events = -1};
	if (!is_on_private_file_system(folder) || stat(folder, &watch->identity) != 0)
		return NULL;
	pool_defer(pool, close_events, watch);
	watch->events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (watch->events < 0 ||
		inotify_add_watch(watch->events, folder, ADDITIONS | REMOVALS | IN_ONLYDIR) < 0)
		return NULL;
	return watch;
}

/*
 * A name shows just before its event is queued, both under the folder's lock. Reading an entry
 * waits for that lock, as a listing would. False if the path now leads to another folder.
 */
static bool
await_changes_under_way(const FolderWatch *watch)
{
	int folder = open(watch->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct dirent64 entry;
	struct stat now;

	if (folder < 0)
		return false;

	bool is_same = fstat(folder, &now) == 0 && now.st_dev == watch->identity.st_dev &&
				   now.st_ino == watch->identity.st_ino &&
				   getdents64(folder, &entry, sizeof(entry)) >= 0;

	(void) close(folder);
	return is_same;
}

bool
folder_watch_report(FolderWatch *watch, NameChange report, void *arg)
{
	alignas(struct inotify_event) char buffer[4096];
	ssize_t size;

	if (!await_changes_under_way(watch))
		return false;
	while ((size = read(watch->events, buffer, sizeof(buffer))) > 0)
		for (const char *at = buffer; at < buffer + size;)
		{
			const struct inotify_event *event = (const struct inotify_event *) at;

			/* Any other kind says that the queue has overflowed, or that the folder is gone. */
			if ((event->mask & (ADDITIONS | REMOVALS)) == 0 ||
				!report(arg, event->name, (event->mask & ADDITIONS) != 0))
				return false;
			at += sizeof(*event) + event->len;
		}
	return size < 0 && errno == EAGAIN;
}

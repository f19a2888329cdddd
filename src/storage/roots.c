/* The folders that paths must not leave. */
#include "storage/roots.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/pool.h"
#include "storage/path.h"

static const char **roots;
static size_t root_count;

void
roots_add(const char *folder)
{
	static MemPool *pool;

	for (size_t i = 0; i < root_count; i++)
		if (strcmp(roots[i], folder) == 0)
			return;
	if (pool == NULL)
		pool = pool_create(NULL);

	const char *copy = pool_strdup(pool, folder);

	*POOL_PUSH(pool, roots, root_count) = copy;
}

/* NULL if there is none. Whatever is within it is within the others. */
static const char *
innermost_root(const char *path)
{
	const char *found = NULL;

	for (size_t i = 0; i < root_count; i++)
		if (path_is_within(roots[i], path) && (found == NULL || path_is_within(found, roots[i])))
			found = roots[i];
	return found;
}

static bool
goes_up(const char *path)
{
	for (const char *at = path; (at = strstr(at, "..")) != NULL; at++)
		if ((at == path || at[-1] == '/') && (at[2] == '/' || at[2] == '\0'))
			return true;
	return false;
}

bool
roots_allow(const char *origin, const char *path)
{
	const char *root = innermost_root(origin);

	return !goes_up(path) && (root == NULL || path_is_within(root, path));
}

/* One walk by the kernel, where it has the call, instead of one for each name. */
static bool
may_have_link(const char *path)
{
	struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
	long descriptor = syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));

	if (descriptor < 0)
		return errno != ENOENT;
	(void) close((int) descriptor);
	return false;
}

/* One that leads nowhere is refused too, or the error would tell what exists outside. */
static void
check_link(const char *root, const char *link)
{
	char target[PATH_MAX];

	if (realpath(link, target) == NULL || !path_is_within(root, target))
		fail_with_hint(SQLSTATE_INSUFFICIENT_PRIVILEGE,
					   "Remove the link, or put what it leads to in its place.",
					   "symbolic link \"%s\" leads to nothing under the root \"%s\"", link, root);
}

static void
check_start_of(const char *path, size_t length)
{
	char walked[PATH_MAX];
	struct stat status;

	if ((root_count > 0 || path_is_in_bucket(path)) && goes_up(path))
		fail(SQLSTATE_INSUFFICIENT_PRIVILEGE, "path \"%s\" leads out of its folder", path);

	const char *root = innermost_root(path);

	/* The system refuses a longer path. */
	if (root == NULL || length >= sizeof(walked))
		return;
	memcpy(walked, path, length);
	walked[length] = '\0';
	if (!may_have_link(walked))
		return;
	for (size_t end = strlen(root); end < length; walked[end] = '/')
	{
		end += 1 + strcspn(walked + end + 1, "/");
		walked[end] = '\0';
		if (lstat(walked, &status) != 0)
			return;
		if (S_ISLNK(status.st_mode))
			check_link(root, walked);
	}
}

void
roots_check(const char *path)
{
	check_start_of(path, strlen(path));
}

void
roots_check_parent(const char *path)
{
	const char *slash = strrchr(path, '/');

	check_start_of(path, slash != NULL ? (size_t) (slash - path) : 0);
}

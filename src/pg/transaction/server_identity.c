/* What tells a server from its physical copies. */
#include "postgres.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "access/xlog.h"
#include "miscadmin.h"

#include "base/hash.h"
#include "base/scratch.h"
#include "pg/marker.h"
#include "pg/transaction/server_identity.h"
#include "storage/storage.h"

#define HOME_FILE "hudi_fdw_server"
#define UPGRADE_FILE "hudi_fdw_upgraded"
#define FORMAT_VERSION "1"
#define NUMBER_SIZE 32

typedef struct Identity
{
	char place[NUMBER_SIZE];    /* a hash of the machine and the data directory's path */
	char timeline[NUMBER_SIZE]; /* new at each promotion and point-in-time recovery */

	/* Of PG_VERSION, which nothing but initdb or a copy makes. */
	char born[NUMBER_SIZE]; /* empty if the file system does not say */
	char inode[NUMBER_SIZE];
} Identity;

/* Not the host's name, which is new each time that a container starts. */
static uint64
machine_hash(void)
{
	char id[64];
	int file = open("/etc/machine-id", O_RDONLY | O_CLOEXEC);

	if (file < 0 && errno != ENOENT && errno != EACCES)
		fail_errno("could not open file \"/etc/machine-id\"");

	ssize_t size = file < 0 ? 0 : read(file, id, sizeof(id));

	if (file >= 0)
		close(file);
	return hash_slice((Slice){(const uint8_t *) id, (size_t) Max(size, 0)}, 0);
}

static const Identity *
own_identity(void)
{
	static Identity identity;
	struct statx status;

	if (identity.place[0] != '\0')
		return &identity;
	if (statx(AT_FDCWD, "PG_VERSION", 0, STATX_BTIME | STATX_INO, &status) != 0)
		fail_errno("could not stat file \"PG_VERSION\"");
	if ((status.stx_mask & STATX_BTIME) != 0)
		snprintf(identity.born, NUMBER_SIZE, "%lld.%09u", (long long) status.stx_btime.tv_sec,
				 status.stx_btime.tv_nsec);
	snprintf(identity.inode, NUMBER_SIZE, "%llu", (unsigned long long) status.stx_ino);
	snprintf(identity.timeline, NUMBER_SIZE, "%u", GetWALInsertionTimeLine());

	char folder[PATH_MAX];

	/* Every server process works in the data directory. */
	if (getcwd(folder, sizeof(folder)) == NULL)
		fail_errno("could not determine the data directory");
	snprintf(identity.place, NUMBER_SIZE, "%016llx",
			 (unsigned long long) hash_slice(slice_of_text(folder), machine_hash()));
	return &identity;
}

void
identity_write(MemPool *pool, const char *path, const char *more)
{
	const Identity *own = own_identity();

	marker_replace(pool, path,
				   pool_printf(pool,
							   "version=" FORMAT_VERSION
							   "\nplace=%s\ntimeline=%s\nborn=%s\ninode=%s\n%s",
							   own->place, own->timeline, own->born, own->inode, more));
}

NamedServer
identity_read(MemPool *pool, const char *path, Properties *properties)
{
	const Identity *own = own_identity();
	Slice text;

	if (!storage_read_file(pool, path, &text))
		return NAMES_NONE;
	if (!properties_parse(pool, text, properties) ||
		!marker_says(properties, "version", FORMAT_VERSION) ||
		!marker_says(properties, "place", own->place) ||
		!marker_says(properties, "timeline", own->timeline))
		return NAMES_ANOTHER;

	/* An inode's number is used again, and some file systems draw it anew at each mount. */
	bool is_same_file = own->born[0] == '\0' || marker_says(properties, "born", "")
							? marker_says(properties, "inode", own->inode)
							: marker_says(properties, "born", own->born);

	return is_same_file ? NAMES_THIS_SERVER : NAMES_ANOTHER;
}

static const char *
home_path(MemPool *pool)
{
	return pool_printf(pool, "%s/" HOME_FILE, DataDir);
}

static void
upgrade_path(char *path)
{
	snprintf(path, MAXPGPATH, "%s/" UPGRADE_FILE, DataDir);
}

static void
write_upgrade_file(MemPool *pool, void *path)
{
	marker_replace(pool, path, "version=" FORMAT_VERSION "\n");

	/* The new cluster has one if it has ever been started. */
	storage_remove(home_path(pool));
	storage_sync_folder(DataDir);
}

void
server_note_upgrade(void)
{
	char path[MAXPGPATH];

	upgrade_path(path);
	if (!storage_exists(path))
		with_scratch_pool(write_upgrade_file, path);
}

bool
server_was_upgraded(void)
{
	char path[MAXPGPATH];

	upgrade_path(path);
	return storage_exists(path);
}

static void
read_home(MemPool *pool, void *named)
{
	Properties properties;

	*(NamedServer *) named = identity_read(pool, home_path(pool), &properties);
}

bool
server_is_copy(void)
{
	NamedServer named;

	with_scratch_pool(read_home, &named);
	return named == NAMES_ANOTHER || (named == NAMES_NONE && server_was_upgraded());
}

static void
write_home(MemPool *pool, void *replaces)
{
	if (*(bool *) replaces || (!storage_exists(home_path(pool)) && !server_was_upgraded()))
		identity_write(pool, home_path(pool), "");
}

static void
write_missing_home(void *unused)
{
	with_scratch_pool(write_home, &(bool){false});
}

void
server_note_identity(void)
{
	Failure failure;

	if (!attempt(write_missing_home, NULL, &failure))
		ereport(WARNING, errmsg("could not record which server this is: %s", failure.message));
}

void
server_succeed_original(void)
{
	with_scratch_pool(write_home, &(bool){true});
}

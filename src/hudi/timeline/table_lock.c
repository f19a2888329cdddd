/* Hudi's lock on a table. */
#include "hudi/timeline/table_lock.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/scratch.h"
#include "hudi/timeline/lease.h"
#include "storage/roots.h"
#include "storage/storage.h"

/* A claim has this, the owner and a line feed, and then the lock's folder unless that is the
 * default. */
#define CLAIM_FORMAT "hudi_fdw v1 "

/* As Hudi's hoodie.write.lock.wait_time_ms. */
#define DEFAULT_WAIT_MILLISECONDS 60000
#define PAUSE_MILLISECONDS 20

/* Hudi pauses 200 ms for clock skew while it draws a time. */
#define LONGEST_DRAW_MILLISECONDS 1000

struct TableLock
{
	const char *location;
	const char *folder;
	const char *path;
	const char *claim_path;
	const char *owner;
	bool is_lease;
	const char *signature; /* the claim's first line */
	const char *claim;     /* all of it */
	bool is_in_timeline_folder;
	bool removal_is_unsynced;
	TableLock *next_taken;
};

typedef struct Ownership
{
	const TableLock *lock;
	bool is_held;
} Ownership;

static const int *wait_limit = &(const int){0};

/* Tables of one transaction can share a lock, which then stays until the last releases it. */
static TableLock *taken_locks;

/* A lock can outlive its struct, and then be released by its claim. */
static bool has_taken_any;

void
table_lock_follow_timeout(const int *milliseconds)
{
	wait_limit = milliseconds;
}

static const char *
lock_folder(MemPool *pool, const TableConfig *config, const char *folder)
{
	return folder != NULL ? pool_strdup(pool, folder)
						  : pool_printf(pool, "%s/" HOODIE_FOLDER, config->location);
}

const char *
table_lock_path(MemPool *pool, const TableConfig *config, const char *folder)
{
	return pool_printf(pool, "%s/%s", lock_folder(pool, config, folder),
					   storage_is_remote(config->location) ? LEASE_FILE : "lock");
}

bool
table_lock_is_taken(MemPool *pool, const TableConfig *config, const char *folder)
{
	const char *path = table_lock_path(pool, config, folder);

	return storage_is_remote(path) ? lease_holder(pool, path) != NULL : storage_exists(path);
}

static void
forget_taken(void *arg)
{
	for (TableLock **link = &taken_locks; *link != NULL; link = &(*link)->next_taken)
		if (*link == arg)
		{
			*link = (*link)->next_taken;
			return;
		}
}

static const char *
signature_of(MemPool *pool, const char *owner)
{
	return pool_printf(pool, CLAIM_FORMAT "%s\n", owner);
}

static TableLock *
describe_lock(MemPool *pool, const TableConfig *config, const char *folder, const char *claim_path,
			  const char *owner)
{
	TableLock *lock = POOL_NEW(pool, TableLock);

	*lock = (TableLock){.location = config->location,
						.folder = lock_folder(pool, config, folder),
						.path = table_lock_path(pool, config, folder),
						.claim_path = claim_path,
						.owner = pool_strdup(pool, owner),
						.is_lease = storage_is_remote(config->location),
						.signature = signature_of(pool, owner)};
	lock->claim = pool_printf(pool, "%s%s", lock->signature, folder != NULL ? folder : "");
	lock->is_in_timeline_folder = strcmp(lock->folder, config->timeline_folder) == 0;
	pool_defer(pool, forget_taken, lock);
	return lock;
}

TableLock *
table_lock_claim(MemPool *pool, const TableConfig *config, const char *folder,
				 const char *claim_path, const char *owner)
{
	TableLock *lock = describe_lock(pool, config, folder, claim_path, owner);

	storage_write_file(claim_path, slice_of_text(lock->claim));
	return lock;
}

static bool
is_signed(MemPool *pool, const char *path, const char *signature, const char **rest)
{
	Slice text;

	if (!storage_read_file(pool, path, &text) ||
		strncmp((const char *) text.data, signature, strlen(signature)) != 0)
		return false;
	*rest = (const char *) text.data + strlen(signature);
	return true;
}

bool
table_lock_folder_is_confined(const TableConfig *config, const char *folder)
{
	return folder[0] == '/' && roots_allow(config->location, folder);
}

TableLock *
table_lock_of_claim(MemPool *pool, const TableConfig *config, const char *claim_path,
					const char *owner)
{
	const char *folder = "";

	if (!storage_is_remote(claim_path))
		(void) is_signed(pool, claim_path, signature_of(pool, owner), &folder);

	TableLock *lock =
		describe_lock(pool, config, folder[0] != '\0' ? folder : NULL, claim_path, owner);

	if (folder[0] == '\0' || table_lock_folder_is_confined(config, folder) ||
		table_lock_is_held(lock))
		return lock;
	return describe_lock(pool, config, NULL, claim_path, owner);
}

static void
read_ownership(MemPool *pool, void *arg)
{
	Ownership *ownership = arg;
	const TableLock *lock = ownership->lock;
	const char *rest;

	ownership->is_held = lock->is_lease ? lease_is_held(pool, lock->path, lock->owner)
										: is_signed(pool, lock->path, lock->signature, &rest);
}

static void
try_to_read_ownership(void *arg)
{
	with_scratch_pool(read_ownership, arg);
}

bool
table_lock_is_held(const TableLock *lock)
{
	Ownership ownership = {lock, false};
	Failure failure;

	/* One that we may not read is another user's. */
	if (!attempt(try_to_read_ownership, &ownership, &failure) &&
		strcmp(failure.sqlstate, SQLSTATE_INSUFFICIENT_PRIVILEGE) != 0)
		fail_again(&failure);
	return ownership.is_held;
}

/* By the clock, since asking an object store takes longer than the pause. */
static bool
wait_until(bool (*is_over)(void *arg), void *arg, int64_t milliseconds)
{
	for (int64_t end = milliseconds_on(CLOCK_MONOTONIC) + milliseconds; !is_over(arg);
		 check_cancel())
	{
		if (milliseconds_on(CLOCK_MONOTONIC) >= end)
			return false;
		(void) usleep(PAUSE_MILLISECONDS * 1000);
	}
	return true;
}

bool
table_lock_wait_until(bool (*is_over)(void *arg), void *arg)
{
	int64_t limit = *wait_limit > 0 ? *wait_limit : DEFAULT_WAIT_MILLISECONDS;

	return wait_until(is_over, arg, limit);
}

/*
 * On a local disk Hadoop first looks for the lock and then opens it with truncation. If ours comes
 * in between, and Hudi may write to it, Hudi takes it over, and empties the claim that it is a link
 * to.
 */
static void
mend_claim(MemPool *pool, void *arg)
{
	const TableLock *lock = arg;
	const char *rest;

	if (is_signed(pool, lock->claim_path, lock->signature, &rest))
		return;
	storage_remove(lock->claim_path);
	storage_write_file(lock->claim_path, slice_of_text(lock->claim));
}

static void
take_lease(MemPool *pool, void *arg)
{
	Ownership *ownership = arg;

	ownership->is_held = lease_try_take(pool, ownership->lock->path, ownership->lock->owner);
}

static void
renew_lease(MemPool *pool, void *arg)
{
	const TableLock *lock = arg;

	lease_renew(pool, lock->path, lock->owner);
}

static void
release_lease(MemPool *pool, void *arg)
{
	const TableLock *lock = arg;

	lease_release(pool, lock->path, lock->owner);
}

static bool
try_lease(void *lock)
{
	Ownership ownership = {lock, false};

	with_scratch_pool(take_lease, &ownership);
	return ownership.is_held;
}

static bool
try_lock(void *arg)
{
	const TableLock *lock = arg;

	with_scratch_pool(mend_claim, arg);
	storage_make_read_only(lock->claim_path);
	if (!storage_try_clone(lock->claim_path, lock->path))
		return table_lock_is_held(lock);

	/* On another file system it is a copy, with permissions of its own. */
	storage_make_read_only(lock->path);
	return true;
}

/* The owner of a commit's lock begins with its cluster's number and a hyphen. */
static void
find_foreign_lease(MemPool *pool, void *arg)
{
	Ownership *foreign = arg;
	const char *owner = foreign->lock->owner;
	const char *holder = lease_holder(pool, foreign->lock->path);

	foreign->is_held = holder != NULL && strncmp(holder, owner, strcspn(owner, "-") + 1) != 0;
}

static bool
may_be_held_for_draw(const TableLock *lock)
{
	char prefix[64];
	TableLock of_cluster = *lock;
	Ownership foreign = {lock, false};

	if (lock->is_lease)
	{
		with_scratch_pool(find_foreign_lease, &foreign);
		return foreign.is_held;
	}
	(void) snprintf(prefix, sizeof(prefix), "%.*s", (int) strcspn(lock->signature, "-") + 1,
					lock->signature);
	of_cluster.signature = prefix;
	return storage_exists(lock->path) && !table_lock_is_held(&of_cluster) &&
		   storage_exists(lock->path);
}

static bool
no_time_is_being_drawn(void *lock)
{
	return !may_be_held_for_draw(lock);
}

void
table_lock_outwait_draw(const TableLock *lock)
{
	(void) wait_until(no_time_is_being_drawn, (void *) lock,
					  *wait_limit > 0 ? LESSER(*wait_limit, LONGEST_DRAW_MILLISECONDS)
									  : LONGEST_DRAW_MILLISECONDS);
}

void
table_lock_acquire(TableLock *lock)
{
	storage_make_folder(lock->folder);
	if (!table_lock_wait_until(lock->is_lease ? try_lease : try_lock, lock))
		fail_with_hint(
			SQLSTATE_LOCK_NOT_AVAILABLE,
			lock->is_lease
				? "Retry, or raise lock_timeout. The lock of a writer that has died runs out in "
				  "five minutes."
				: "Retry, or raise lock_timeout. If the writer that holds the lock has died, "
				  "remove the file.",
			"could not obtain lock \"%s\" of Hudi table \"%s\"", lock->path, lock->location);
	forget_taken(lock);
	lock->next_taken = taken_locks;
	taken_locks = lock;
	has_taken_any = true;
}

bool
table_lock_any_is_held(void)
{
	return has_taken_any;
}

void
table_lock_renew(const TableLock *lock)
{
	if (lock->is_lease)
		with_scratch_pool(renew_lease, (void *) lock);
	else if (table_lock_is_held(lock))
		storage_touch(lock->path);
}

void
table_lock_let_go(TableLock *lock)
{
	forget_taken(lock);
	has_taken_any = taken_locks != NULL;
	for (const TableLock *other = taken_locks; other != NULL; other = other->next_taken)
		if (strcmp(other->path, lock->path) == 0)
			return;
	if (lock->is_lease)
		with_scratch_pool(release_lease, lock);
	if (lock->is_lease || !table_lock_is_held(lock))
		return;
	storage_remove(lock->path);
	lock->removal_is_unsynced = !lock->is_in_timeline_folder;
}

void
table_lock_release(TableLock *lock)
{
	table_lock_let_go(lock);
	if (lock->removal_is_unsynced)
		storage_sync_folder(lock->folder);
	lock->removal_is_unsynced = false;
}

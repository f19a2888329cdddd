/* Hudi's lock on a table. */
#include "hudi/timeline/table_lock.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/scratch.h"
#include "hudi/timeline/lock_kind.h"
#include "storage/roots.h"
#include "storage/storage.h"

/* A claim has this, the owner, a line feed, and the lock's folder unless that is the default. */
#define CLAIM_FORMAT "hudi_fdw v1 "

/* As Hudi's hoodie.write.lock.wait_time_ms. */
#define DEFAULT_WAIT_MILLISECONDS 60000
#define PAUSE_MILLISECONDS 20

/* Hudi pauses 200 ms for clock skew while it draws a time. */
#define LONGEST_DRAW_MILLISECONDS 1000

typedef struct MethodCall
{
	const TableLock *lock;
	LockMethod method;
	bool result;
} MethodCall;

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

static const LockKind *
kind_for(const char *path)
{
	return storage_is_remote(path) ? &lock_by_lease : &lock_by_file;
}

static void
run_method(MemPool *pool, void *arg)
{
	MethodCall *call = arg;

	call->result = call->method(pool, call->lock);
}

static bool
call_method(const TableLock *lock, LockMethod method)
{
	MethodCall call = {lock, method, false};

	with_scratch_pool(run_method, &call);
	return call.result;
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
					   kind_for(config->location)->file);
}

bool
table_lock_is_taken(MemPool *pool, const TableConfig *config, const char *folder)
{
	const char *path = table_lock_path(pool, config, folder);

	return kind_for(path)->is_taken(pool, path);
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

	*lock = (TableLock){.kind = kind_for(config->location),
						.location = config->location,
						.folder = lock_folder(pool, config, folder),
						.path = table_lock_path(pool, config, folder),
						.claim_path = claim_path,
						.owner = pool_strdup(pool, owner),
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

bool
table_lock_folder_is_confined(const TableConfig *config, const char *folder)
{
	return folder[0] == '/' && roots_allow(config->location, folder);
}

TableLock *
table_lock_of_claim(MemPool *pool, const TableConfig *config, const char *claim_path,
					const char *owner)
{
	const char *folder = storage_is_remote(claim_path)
							 ? NULL
							 : lock_file_read(pool, claim_path, signature_of(pool, owner));

	if (folder != NULL && folder[0] != '\0')
	{
		TableLock *lock = describe_lock(pool, config, folder, claim_path, owner);

		if (table_lock_folder_is_confined(config, folder) || table_lock_is_held(lock))
			return lock;
	}
	return describe_lock(pool, config, NULL, claim_path, owner);
}

static void
try_method(void *arg)
{
	with_scratch_pool(run_method, arg);
}

bool
table_lock_is_held(const TableLock *lock)
{
	MethodCall call = {lock, lock->kind->is_held, false};
	Failure failure;

	/* One that we may not read is another user's. */
	if (!attempt(try_method, &call, &failure) &&
		strcmp(failure.sqlstate, SQLSTATE_INSUFFICIENT_PRIVILEGE) != 0)
		fail_again(&failure);
	return call.result;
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

static bool
try_lock(void *arg)
{
	const TableLock *lock = arg;

	return call_method(lock, lock->kind->try_take);
}

static bool
no_time_is_being_drawn(void *arg)
{
	const TableLock *lock = arg;

	return !call_method(lock, lock->kind->is_foreign);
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
	if (!table_lock_wait_until(try_lock, lock))
		fail_with_hint(SQLSTATE_LOCK_NOT_AVAILABLE, lock->kind->timeout_hint,
					   "could not obtain lock \"%s\" of Hudi table \"%s\"", lock->path,
					   lock->location);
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

static void
renew(MemPool *pool, void *arg)
{
	const TableLock *lock = arg;

	lock->kind->renew(pool, lock);
}

void
table_lock_renew(const TableLock *lock)
{
	with_scratch_pool(renew, (void *) lock);
}

void
table_lock_let_go(TableLock *lock)
{
	forget_taken(lock);
	has_taken_any = taken_locks != NULL;
	for (const TableLock *other = taken_locks; other != NULL; other = other->next_taken)
		if (strcmp(other->path, lock->path) == 0)
			return;
	if (call_method(lock, lock->kind->release))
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

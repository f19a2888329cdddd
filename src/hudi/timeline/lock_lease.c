/*
 * The lock of Hudi's StorageBasedLockProvider: a file that names its owner and the end of a lease,
 * and that is only ever replaced on the condition that it is as it was read.
 */
#include "hudi/timeline/lock_kind.h"

#include "base/clock.h"
#include "base/json.h"
#include "storage/storage.h"

/* As Hudi's defaults. */
#define LEASE_MILLISECONDS 300000
#define RENEWAL_MILLISECONDS 30000
#define CLOCK_DRIFT_MILLISECONDS 500

#define LEAST_USEFUL_MILLISECONDS 60000
#define MOST_RELEASE_TRIES 5

typedef struct Lease
{
	const char *version; /* NULL if there is no file */
	const char *owner;   /* NULL if it has been released */
	int64_t left;        /* milliseconds */
} Lease;

static struct json_object *
required_member(struct json_object *root, const char *key, json_type type, const char *path)
{
	struct json_object *member = jsonc_member(root, key, type, path);

	if (member == NULL)
		fail_damaged(path, "%s is missing", key);
	return member;
}

static Lease
read_lease(MemPool *pool, const char *path)
{
	Lease lease = {0};
	Slice text;

	if (!storage_read_version(pool, path, &text, &lease.version))
		return (Lease){0};

	struct json_object *root = jsonc_parse(pool, text, path);
	int64_t end = json_object_get_int64(required_member(root, "validUntil", json_type_int, path));

	if (!json_object_get_boolean(required_member(root, "expired", json_type_boolean, path)))
		lease.owner =
			jsonc_text(required_member(root, "owner", json_type_string, path), "owner", path);
	lease.left = GREATER(end, 0) - milliseconds_on(CLOCK_REALTIME);
	return lease;
}

static bool
try_write(MemPool *pool, const TableLock *lock, const Lease *read, bool is_released)
{
	struct json_object *root = jsonc_new_root(pool);

	(void) jsonc_set(root, "expired", json_object_new_boolean(is_released));
	jsonc_set_number(root, "validUntil",
					 (uint64_t) (milliseconds_on(CLOCK_REALTIME) +
								 (is_released ? read->left : LEASE_MILLISECONDS)));
	jsonc_set_text(root, "owner", lock->owner);
	return storage_try_swap(lock->path, slice_of_text(jsonc_format(pool, root, false)),
							read->version);
}

static bool
names(const Lease *lease, const char *owner)
{
	return lease->owner != NULL && strcmp(lease->owner, owner) == 0;
}

static bool
is_free(const Lease *lease)
{
	return lease->owner == NULL || lease->left < -CLOCK_DRIFT_MILLISECONDS;
}

static bool
is_taken(MemPool *pool, const char *path)
{
	Lease lease = read_lease(pool, path);

	return !is_free(&lease);
}

/* Only with time enough to publish a commit. */
static bool
is_held(MemPool *pool, const TableLock *lock)
{
	Lease lease = read_lease(pool, lock->path);

	return names(&lease, lock->owner) && lease.left >= LEAST_USEFUL_MILLISECONDS;
}

static bool
is_foreign(MemPool *pool, const TableLock *lock)
{
	Lease lease = read_lease(pool, lock->path);

	return !is_free(&lease) &&
		   strncmp(lease.owner, lock->owner, strcspn(lock->owner, "-") + 1) != 0;
}

static bool
try_take(MemPool *pool, const TableLock *lock)
{
	Lease lease = read_lease(pool, lock->path);

	return (is_free(&lease) || names(&lease, lock->owner)) && try_write(pool, lock, &lease, false);
}

static void
renew(MemPool *pool, const TableLock *lock)
{
	Lease lease = read_lease(pool, lock->path);

	if (names(&lease, lock->owner) && lease.left < LEASE_MILLISECONDS - RENEWAL_MILLISECONDS)
		(void) try_write(pool, lock, &lease, false);
}

/* A renewal on another thread can come between the read and the write. The file stays. */
static bool
release(MemPool *pool, const TableLock *lock)
{
	for (int tries = 0; tries < MOST_RELEASE_TRIES; tries++)
	{
		Lease lease = read_lease(pool, lock->path);

		if (!names(&lease, lock->owner) || try_write(pool, lock, &lease, true))
			return false;
	}
	fail(SQLSTATE_IO_ERROR, "could not release lock \"%s\": it keeps changing", lock->path);
}

const LockKind lock_by_lease = {
	.file = ".locks/table_lock.json",
	.timeout_hint = "Retry, or raise lock_timeout. The lock of a writer that has died runs out in "
					"five minutes.",
	.is_taken = is_taken,
	.is_held = is_held,
	.is_foreign = is_foreign,
	.try_take = try_take,
	.renew = renew,
	.release = release,
};

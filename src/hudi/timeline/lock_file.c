/*
 * The lock of Hudi's FileSystemBasedLockProvider: whoever creates the file holds it. Hudi leaves it
 * empty. Ours is a link to the claim, which names its owner, so that we never remove another's.
 */
#include "hudi/timeline/lock_kind.h"

#include "storage/storage.h"

const char *
lock_file_read(MemPool *pool, const char *path, const char *signature)
{
	Slice text;

	if (!storage_read_file(pool, path, &text) ||
		strncmp((const char *) text.data, signature, strlen(signature)) != 0)
		return NULL;
	return (const char *) text.data + strlen(signature);
}

static bool
is_taken(MemPool *pool, const char *path)
{
	return storage_exists(path);
}

static bool
is_held(MemPool *pool, const TableLock *lock)
{
	return lock_file_read(pool, lock->path, lock->signature) != NULL;
}

/* The second look is for one of this cluster's that has gone since the first. */
static bool
is_foreign(MemPool *pool, const TableLock *lock)
{
	TableLock of_cluster = *lock;

	of_cluster.signature =
		pool_printf(pool, "%.*s", (int) strcspn(lock->signature, "-") + 1, lock->signature);
	return storage_exists(lock->path) && !table_lock_is_held(&of_cluster) &&
		   storage_exists(lock->path);
}

/*
 * On a local disk Hadoop first looks for the lock and then opens it with truncation. If ours comes
 * in between, and Hudi may write to it, Hudi takes it over, and so empties the claim too.
 */
static void
mend_claim(MemPool *pool, const TableLock *lock)
{
	if (lock_file_read(pool, lock->claim_path, lock->signature) != NULL)
		return;
	storage_remove(lock->claim_path);
	storage_write_file(lock->claim_path, slice_of_text(lock->claim));
}

static bool
try_take(MemPool *pool, const TableLock *lock)
{
	mend_claim(pool, lock);
	storage_make_read_only(lock->claim_path);
	if (!storage_try_clone(lock->claim_path, lock->path))
		return table_lock_is_held(lock);

	/* On another file system it is a copy, with permissions of its own. */
	storage_make_read_only(lock->path);
	return true;
}

static void
renew(MemPool *pool, const TableLock *lock)
{
	if (table_lock_is_held(lock))
		storage_touch(lock->path);
}

static bool
release(MemPool *pool, const TableLock *lock)
{
	if (!table_lock_is_held(lock))
		return false;
	storage_remove(lock->path);
	return true;
}

const LockKind lock_by_file = {
	.file = "lock",
	.timeout_hint = "Retry, or raise lock_timeout. If the writer that holds the lock has died, "
					"remove the file.",
	.is_taken = is_taken,
	.is_held = is_held,
	.is_foreign = is_foreign,
	.try_take = try_take,
	.renew = renew,
	.release = release,
};

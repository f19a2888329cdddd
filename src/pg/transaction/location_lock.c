/* Advisory locks on a table's folder. */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "storage/sinvaladt.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"

#include "base/hash.h"
#include "pg/compat.h"
#include "pg/transaction/location_lock.h"

#define POLL_MILLISECONDS 10
#define LONGEST_TURN_MILLISECONDS 250

static LOCKTAG
tag_of(const char *location, LocationRole role)
{
	uint64 hash = hash_slice(slice_of_text(location), 0);
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, InvalidOid, (uint32) (hash >> 32), (uint32) hash, role);
	return tag;
}

bool
location_lock(const char *location, LocationRole role, bool waits)
{
	LOCKTAG tag = tag_of(location, role);

	return LockAcquire(&tag, ExclusiveLock, false, !waits) != LOCKACQUIRE_NOT_AVAIL;
}

void
location_unlock(const char *location, LocationRole role)
{
	LOCKTAG tag = tag_of(location, role);

	(void) LockRelease(&tag, ExclusiveLock, false);
}

void
location_share(const char *location, LocationRole role)
{
	LOCKTAG tag = tag_of(location, role);

	(void) LockAcquire(&tag, RowExclusiveLock, false, false);
}

bool
location_try_lock_as(const char *location, LocationRole role, LOCKMODE mode)
{
	LOCKTAG tag = tag_of(location, role);

	return LockAcquire(&tag, mode, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

bool
location_is_held(const char *location, LocationRole role)
{
	LOCKTAG tag = tag_of(location, role);

	return LockHeldByMe(&tag, ExclusiveLock, false);
}

bool
location_is_awaited(const char *location, LocationRole role)
{
	LOCKTAG tag = tag_of(location, role);

	return LockHeldByMe(&tag, ExclusiveLock, false) && LockHasWaiters(&tag, ExclusiveLock, false);
}

void
location_unlock_if_held(const char *location, LocationRole role)
{
	if (location_is_held(location, role))
		location_unlock(location, role);
}

/* Only an error can take a process out of a lock's queue. */
static bool
queue_for(const LOCKTAG *tag, int milliseconds)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	int own_timeout = LockTimeout;
	volatile bool is_granted = true;

	BeginInternalSubTransaction(NULL);
	PG_TRY();
	{
		LockTimeout = Max(milliseconds, 1);
		(void) LockAcquire(tag, ExclusiveLock, false, false);

		/* The timeout may have struck just as the lock came. */
		CHECK_FOR_INTERRUPTS();
		LockTimeout = own_timeout;
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		LockTimeout = own_timeout;
		MemoryContextSwitchTo(context);

		ErrorData *error = CopyErrorData();

		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
		MemoryContextSwitchTo(context);
		CurrentResourceOwner = owner;
		if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
			ReThrowError(error);
		FreeErrorData(error);
		is_granted = false;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	if (!is_granted)
		return false;

	/* The subtransaction has left the lock to the transaction, and only its owner can release it.
	 */
	(void) LockAcquire(tag, ExclusiveLock, false, false);
	CurrentResourceOwner = CurTransactionResourceOwner;
	(void) LockRelease(tag, ExclusiveLock, false);
	CurrentResourceOwner = owner;
	return true;
}

/* For how many milliseconds the holder has itself been waiting for a lock; -1 if it is not. */
static long
holder_has_waited(const LOCKTAG *tag)
{
	int count;
	VirtualTransactionId *holders = GetLockConflicts(tag, ExclusiveLock, &count);
	PGPROC *holder = count > 0 ? process_of_transaction(holders[0]) : NULL;

	pfree(holders);
	if (holder == NULL || holder->waitStatus != PROC_WAIT_STATUS_WAITING)
		return -1;

	TimestampTz since = (TimestampTz) pg_atomic_read_u64(&holder->waitStart);

	return since == 0 ? 0 : TimestampDifferenceMilliseconds(since, GetCurrentTimestamp());
}

/*
 * Polling alone would starve behind writers that follow each other closely, and would hide a
 * deadlock. A waiter looks for one once, after deadlock_timeout, and is the victim if it finds it.
 * So we keep out of the queue when the holder looks, and afterwards stay in it until we have.
 */
bool
location_lock_yielding(const char *location, LocationRole role, int milliseconds)
{
	LOCKTAG tag = tag_of(location, role);
	TimestampTz start = GetCurrentTimestamp();

	while (!location_lock(location, role, false))
	{
		long waited = TimestampDifferenceMilliseconds(start, GetCurrentTimestamp());
		long holder_waited = holder_has_waited(&tag);

		if (milliseconds >= 0 && waited >= milliseconds)
			return false;
		if (LockTimeout > 0 && waited >= LockTimeout)
			ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
					errmsg("canceling statement due to lock timeout"),
					errdetail("A transaction is writing to the Hudi table at \"%s\".", location));
		if (holder_waited < 0 ? queue_for(&tag, Min(DeadlockTimeout / 4, LONGEST_TURN_MILLISECONDS))
							  : holder_waited > 2L * DeadlockTimeout &&
									queue_for(&tag, (int) Min(2L * DeadlockTimeout, INT_MAX)))
			break;
		CHECK_FOR_INTERRUPTS();
		pg_usleep(POLL_MILLISECONDS * 1000L);
	}
	return true;
}

bool
location_is_taken(const char *location, LocationRole role)
{
	LOCKTAG tag = tag_of(location, role);

	/* In this mode, two that ask at once do not take each other for the holder. */
	if (LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	(void) LockRelease(&tag, ShareLock, false);
	return false;
}

void
location_await(const char *location, LocationRole role)
{
	LOCKTAG tag = tag_of(location, role);

	(void) LockAcquire(&tag, ShareLock, false, false);
	(void) LockRelease(&tag, ShareLock, false);
}

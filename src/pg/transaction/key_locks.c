/*
 * Locks on keys. PostgreSQL's lock table has room for too few, so hashes of keys are kept in one of
 * our own. As on a heap, a waiter waits for the holder's transaction id, which gives deadlock
 * detection and lock_timeout.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "utils/memutils.h"

#include "base/hash.h"
#include "pg/compat.h"
#include "pg/shared_area.h"
#include "pg/transaction/key_locks.h"
#include "pg/transaction/location_lock.h"

/* A lock can lie in any slot of its set. Sets begin to fill at about 65,000 locks. */
#define SET_COUNT 16384
#define SET_SLOTS 16

#define STAMP_COUNT 131072

#define FREE_SLOT 0
#define FIRST_CAPACITY 128

typedef struct Slot
{
	uint64 hash;
	TransactionId holder;
	int backend;
} Slot;

/* When the keys that share it last changed. A count that is too high only costs a look at the
 * table. */
typedef struct Stamp
{
	uint64 hash; /* of the one that changed last */
	uint64 its_commit;
	uint64 others_commit;
} Stamp;

typedef struct LockTable
{
	uint64 commit_count;
	Stamp stamps[STAMP_COUNT];
	Slot sets[SET_COUNT][SET_SLOTS];
} LockTable;

typedef struct HeldLock
{
	Slot *slot;
	SubTransactionId taken_in;
} HeldLock;

static SharedArea area = {.name = "hudi_fdw key locks", .item_size = sizeof(LockTable)};

/* In the order of taking. */
static HeldLock *held;
static size_t held_count;
static size_t held_capacity;

static LockTable *
lock_table(void)
{
	return area.memory;
}

static uint64
hash_of(Slice bytes, uint64 seed)
{
	return hash_slice(bytes, seed) | (uint64) 1 << 63;
}

/* It is also the hash under which the rest of the keys are locked. */
uint64
key_space_of(const char *location)
{
	return hash_of(slice_of_text(location), 0);
}

static Slot *
find_slot(uint64 set_of, uint64 hash)
{
	Slot *set = lock_table()->sets[set_of % SET_COUNT];

	for (Slot *slot = set; slot < set + SET_SLOTS; slot++)
		if (slot->hash == hash)
			return slot;
	return NULL;
}

static uint64
last_change_of(uint64 hash)
{
	const Stamp *stamp = &lock_table()->stamps[hash % STAMP_COUNT];

	return stamp->hash == hash ? stamp->its_commit : stamp->others_commit;
}

static uint64
last_change_in(uint64 space, uint64 hash)
{
	return Max(last_change_of(hash), last_change_of(space));
}

static void
note_change_of(uint64 hash)
{
	Stamp *stamp = &lock_table()->stamps[hash % STAMP_COUNT];

	*stamp = (Stamp){hash, lock_table()->commit_count,
					 stamp->hash == hash ? stamp->others_commit : stamp->its_commit};
}

static void
make_room_to_hold(void)
{
	if (held_count < held_capacity)
		return;

	size_t capacity = Max(2 * held_capacity, FIRST_CAPACITY);

	held = held == NULL ? MemoryContextAlloc(TopMemoryContext, capacity * sizeof(HeldLock))
						: repalloc(held, capacity * sizeof(HeldLock));
	held_capacity = capacity;
}

static KeyLockResult
take_slot(uint64 hash, TransactionId transaction)
{
	Slot *slot = find_slot(hash, FREE_SLOT);

	if (slot == NULL)
		return KEY_NO_ROOM;
	*slot = (Slot){hash, transaction, MyProcNumber};
	held[held_count++] = (HeldLock){slot, GetCurrentSubTransactionId()};
	return KEY_TAKEN;
}

/* Returns the lock that is in the way, or else a free slot and the result. */
static Slot
try_lock(uint64 space, uint64 hash, KeyLockResult *result, uint64 *changed_at)
{
	TransactionId transaction = GetCurrentTransactionId();
	Slot obstacle = {FREE_SLOT};

	make_room_to_hold();
	LWLockAcquire(area.lock, LW_EXCLUSIVE);

	const Slot *cover = find_slot(hash, hash);

	if (cover == NULL)
		cover = find_slot(space, space);
	if (cover == NULL)
		*result = take_slot(hash, transaction);
	else if (cover->backend == MyProcNumber)
		*result = KEY_WAS_OURS;
	else
		obstacle = *cover;
	*changed_at = last_change_in(space, hash);
	LWLockRelease(area.lock);
	return obstacle;
}

/* Those who wait for one key get it in their order of coming, as through a heap's tuple lock. */
static KeyLockResult
lock_hash(uint64 space, uint64 hash, uint64 *changed_at)
{
	KeyLockResult result = KEY_NO_ROOM;
	TransactionId awaited = InvalidTransactionId;
	bool is_first_in_line = false;
	LOCKTAG line;

	SET_LOCKTAG_ADVISORY(line, InvalidOid, (uint32) (hash >> 32), (uint32) hash, KEY_LINE_LOCK);
	for (Slot obstacle; (obstacle = try_lock(space, hash, &result, changed_at)).hash != FREE_SLOT;)
	{
		/* Whoever has the rest of the keys may need to get into the line. */
		bool needs_line = obstacle.hash == hash;

		if (needs_line && !is_first_in_line)
			(void) LockAcquire(&line, ExclusiveLock, false, false);
		else if (!needs_line && is_first_in_line)
			(void) LockRelease(&line, ExclusiveLock, false);
		else
		{
			/* A subtransaction's id can end a moment before its locks go. */
			if (obstacle.holder == awaited)
				pg_usleep(1000);
			awaited = obstacle.holder;
			XactLockTableWait(awaited, NULL, NULL, XLTW_None);
		}
		is_first_in_line = needs_line;
		CHECK_FOR_INTERRUPTS();
	}
	if (is_first_in_line)
		(void) LockRelease(&line, ExclusiveLock, false);
	return result;
}

KeyLockResult
key_lock(uint64 space, Slice key, uint64 *changed_at)
{
	return lock_hash(space, hash_of(key, space), changed_at);
}

uint64
key_changed_at(uint64 space, Slice key)
{
	uint64 hash = hash_of(key, space);

	LWLockAcquire(area.lock, LW_SHARED);

	uint64 changed_at = last_change_in(space, hash);

	LWLockRelease(area.lock);
	return changed_at;
}

bool
key_lock_rest(uint64 space)
{
	uint64 changed_at;

	return lock_hash(space, space, &changed_at) != KEY_NO_ROOM;
}

static void
release_beyond(size_t kept, bool committed)
{
	if (kept == held_count)
		return;
	LWLockAcquire(area.lock, LW_EXCLUSIVE);
	lock_table()->commit_count += committed;
	while (held_count > kept)
	{
		Slot *slot = held[--held_count].slot;

		if (committed)
			note_change_of(slot->hash);
		slot->hash = FREE_SLOT;
	}
	LWLockRelease(area.lock);
}

void
key_unlock_last(void)
{
	release_beyond(held_count - 1, false);
}

void
key_locks_release(bool committed)
{
	release_beyond(0, committed);
}

void
key_locks_roll_back(SubTransactionId aborted)
{
	size_t kept = held_count;

	while (kept > 0 && held[kept - 1].taken_in >= aborted)
		kept--;
	release_beyond(kept, false);
}

uint64
key_locks_commit_count(void)
{
	LWLockAcquire(area.lock, LW_SHARED);

	uint64 count = lock_table()->commit_count;

	LWLockRelease(area.lock);
	return count;
}

void
key_locks_init(void)
{
	shared_area_request(&area);
}

/*
 * Locks on keys, held as a heap's row locks are: until the transaction ends, or the subtransaction
 * that took them aborts. They span all databases. src/engine/changes/README.md has their use.
 */
#pragma once

#include "base/bytes.h"

typedef enum KeyLockResult
{
	KEY_WAS_OURS,
	KEY_TAKEN,
	KEY_NO_ROOM
} KeyLockResult;

/* Stands for a location in the calls below. */
uint64 key_space_of(const char *location);

/* Waits for the holder. *changed_at is no less than the number of the key's last commit. */
KeyLockResult key_lock(uint64 space, Slice key, uint64 *changed_at);

/* The same number, without locking. */
uint64 key_changed_at(uint64 space, Slice key);

/* Takes every key that nobody holds, and each of the others once it is free. False without room. */
bool key_lock_rest(uint64 space);

/* Undoes the last call that gave KEY_TAKEN. */
void key_unlock_last(void);

/* How many transactions have committed with locks. A version that is read next has them all. */
uint64 key_locks_commit_count(void);

/* Neither can fail. The first is called once the commits are published. */
void key_locks_release(bool committed);
void key_locks_roll_back(SubTransactionId aborted);

void key_locks_init(void);

/*
 * The lock of Hudi's StorageBasedLockProvider: a file that names its owner and the end of a lease,
 * and that is only ever replaced on the condition that it is as it was read. Safe on any thread.
 */
#pragma once

#include "base/pool.h"

#define LEASE_FILE ".locks/table_lock.json"

/* NULL if the lock is free. */
const char *lease_holder(MemPool *pool, const char *path);

/* Whether the owner has it, with time enough to publish a commit. */
bool lease_is_held(MemPool *pool, const char *path, const char *owner);

/* Also true if the owner has it already. */
bool lease_try_take(MemPool *pool, const char *path, const char *owner);

/* These two do nothing unless the file names the owner. */
void lease_renew(MemPool *pool, const char *path, const char *owner);
void lease_release(MemPool *pool, const char *path, const char *owner);

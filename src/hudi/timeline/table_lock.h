/* Hudi's lock on a table: a file in a folder, or a lease in an object store (lock_kind.h). */
#pragma once

#include "hudi/config/table_config.h"

typedef struct TableLock TableLock;

/* While *milliseconds is above 0, as under PostgreSQL's lock_timeout, no wait lasts longer. */
void table_lock_follow_timeout(const int *milliseconds);

/* `folder` is NULL for the place where Hudi looks by default. */
const char *table_lock_path(MemPool *pool, const TableConfig *config, const char *folder);

bool table_lock_is_taken(MemPool *pool, const TableConfig *config, const char *folder);

/* Writes the claim: a file of the caller's that becomes the lock, and finds it after a crash. */
TableLock *table_lock_claim(MemPool *pool, const TableConfig *config, const char *folder,
							const char *claim_path, const char *owner);

/* For a folder that a file of the table names, whose writer must not get beyond the root. */
bool table_lock_folder_is_confined(const TableConfig *config, const char *folder);

/* The lock that an earlier process claimed there, and may have left held. */
TableLock *table_lock_of_claim(MemPool *pool, const TableConfig *config, const char *claim_path,
							   const char *owner);

/*
 * Hudi 1.x holds the lock from drawing a time until that is on the timeline. Call this between
 * drawing a time and claiming it, so that if both have drawn the same, ours is the claim that
 * fails. If it is cancelled, the time may be the other writer's.
 */
void table_lock_outwait_draw(const TableLock *lock);

/* Fails with 55P03 if another writer holds it for too long. Does nothing if it is held. */
void table_lock_acquire(TableLock *lock);

/* Hudi removes a lock that it finds expired, and any lock when a writer closes. */
bool table_lock_is_held(const TableLock *lock);

/* Whether this process has acquired any, and not released it. Quick. */
bool table_lock_any_is_held(void);

/* Keeps it from expiring, if it is held. Safe on any thread. */
void table_lock_renew(const TableLock *lock);

/* Durable, but for a lock in the timeline's folder, which the caller syncs. */
void table_lock_release(TableLock *lock);

/* The first half of that, which is all that other writers wait for. */
void table_lock_let_go(TableLock *lock);

/* Polls for as long as a wait for the lock may last. False if `is_over` never said so. */
bool table_lock_wait_until(bool (*is_over)(void *arg), void *arg);

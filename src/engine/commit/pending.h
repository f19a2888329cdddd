/* Taking a commit of ours from its claim to its publication or rollback. README.md has the
 * protocol. */
#pragma once

#include "engine/version/pending_folder.h"

/*
 * Durably claims the instant, and makes it inflight, with a heartbeat that lasts until the pool
 * ends. `operation` is as for inflight_begin(). False, with nothing left, if the time is taken.
 */
bool pending_begin(MemPool *pool, PendingCommit *pending, const char *operation,
				   const char *lock_folder);

/*
 * Durably stores the commit's metadata, after which anyone can publish it. The caller holds Hudi's
 * lock, and has read the timeline under it.
 */
void pending_prepare(MemPool *pool, PendingCommit *pending, const Timeline *timeline);

/* Completes the instant that this process has prepared, and releases the lock. */
void pending_publish(MemPool *pool, PendingCommit *pending);

/* Then makes that durable, and removes the folder. The table's next commit need not wait for it. */
void pending_finish(MemPool *pool, PendingCommit *pending);

/* Publishes what was left prepared, unless the table has moved on without it. */
void pending_roll_forward(MemPool *pool, PendingCommit *pending);

/* Removes all that the commit wrote. Like the call above, it can be interrupted and repeated. */
void pending_roll_back(MemPool *pool, PendingCommit *pending);

/* Making one Hudi commit of a change set, up to the point where PostgreSQL decides its fate. */
#pragma once

#include "engine/commit/file_builder.h"
#include "engine/commit/pending.h"

typedef struct CommitRequest
{
	ChangeSet *changes;
	TableVersion *truncated; /* the version whose files the changes replace, or NULL */
	WriteOptions options;
	CommitOwner owner;
	bool changes_schema; /* the base has a schema that no commit has recorded yet */
	MetadataPolicy metadata_policy;
	const char *lock_folder; /* NULL for the place where Hudi looks by default */

	/*
	 * Those of the transaction's other commits that come before this one's in the order of paths.
	 */
	TableLock *const *earlier_locks;
	size_t earlier_lock_count;
} CommitRequest;

/*
 * Claims an instant, and makes it inflight. *pending is set before the first file is made, so that
 * the caller can roll back after a failure too. It stays NULL if there are no changes.
 */
void commit_begin(MemPool *pool, const CommitRequest *request, PendingCommit **pending);

/*
 * Begins anew if a commit with a later time has completed meanwhile. Call it before the next commit
 * in line draws its time, which must be later still.
 */
void commit_keep_order(MemPool *pool, const CommitRequest *request, PendingCommit **pending);

/*
 * Writes the files durably, for changes that may have moved to a later base since. *pending may be
 * replaced, and ends as NULL if they come to nothing. A non-blocking commit that needs base files
 * first takes the earlier locks and its own, and keeps them.
 */
void commit_write(MemPool *pool, const CommitRequest *request, PendingCommit **pending);

/*
 * Takes Hudi's lock unless it is held, and fails with 40001 on a conflict with another writer. The
 * caller then publishes or rolls back, either of which releases the lock. To avoid deadlock, a
 * transaction seals its commits in the order of their locks' paths.
 */
void commit_seal(MemPool *pool, const CommitRequest *request, PendingCommit *pending);
const char *commit_lock_path(MemPool *pool, const CommitRequest *request);

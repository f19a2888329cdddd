/*
 * Commits of ours between their first file and their publication. Each has a folder under
 * .hoodie/.hudi_fdw/pending/ whose name says who owns it. README.md has the protocol.
 */
#pragma once

#include "hudi/timeline/commit_metadata.h"
#include "hudi/timeline/table_lock.h"

/* In extraMetadata: the CommitOwner, and the instants that completed_before() needs. */
#define EXTRA_OWNER "hudi_fdw.owner"
#define EXTRA_OUT_OF_ORDER "hudi_fdw.out_of_order"

/* The transaction that made a commit. */
typedef struct CommitOwner
{
	uint64_t cluster;
	uint32_t database;
	uint64_t transaction;
} CommitOwner;

const char *owner_format(MemPool *pool, CommitOwner owner);
bool owner_parse(const char *text, CommitOwner *owner);

/* Whether another write had completed when the commit of ours with this time and metadata was
 * sealed. */
bool completed_before(InstantTime other, InstantTime time, const CommitMetadata *metadata);

typedef struct PendingCommit
{
	const TableConfig *config;
	InstantTime time;
	const char *action;
	CommitOwner owner;

	/* For the process that is making the commit, or finishing it. */
	Timeline drawn_after;
	TableLock *lock;
	struct OutputFile *draft; /* of the metadata, while it is empty */
	CommitMetadata *metadata;
	InstantTime completion;
	bool is_withdrawn; /* before it had claimed its instant */
} PendingCommit;

typedef struct PendingCommits
{
	PendingCommit *commits; /* oldest first */
	size_t count;
} PendingCommits;

PendingCommits pending_list(MemPool *pool, const TableConfig *config);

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

/* Whether it has been prepared, and not yet published. */
bool pending_is_prepared(MemPool *pool, const PendingCommit *pending);

/* The prepared metadata, even if it is being published just now. */
CommitMetadata *pending_read(MemPool *pool, const PendingCommit *pending);

/* Completes the instant that this process has prepared, and releases the lock. */
void pending_publish(MemPool *pool, PendingCommit *pending);

/* Then makes that durable, and removes the folder. The table's next commit need not wait for it. */
void pending_finish(MemPool *pool, PendingCommit *pending);

/* Whether its folder is still there. */
bool pending_remains(MemPool *pool, const PendingCommit *pending);

/* Publishes what was left prepared, unless the table has moved on without it. */
void pending_roll_forward(MemPool *pool, PendingCommit *pending);

/* Removes all that the commit wrote. Like the call above, it can be interrupted and repeated. */
void pending_roll_back(MemPool *pool, PendingCommit *pending);

/* Whether the instant is complete, and only its folder is left. */
bool pending_is_published(MemPool *pool, const PendingCommit *pending);

_Noreturn void pending_fail_overtaken(const PendingCommit *pending, const char *cause);

/* How far back a table's history must stay readable. README.md has the rule. */
#pragma once

#include "engine/feed/commit_order.h"
#include "engine/services/retention.h"

/* Each call below can only move it back. */
typedef struct CleanHorizon
{
	MemPool *pool;
	CommitOrder order;
	size_t passed; /* how many of the history's first commits every version to keep includes */
} CleanHorizon;

/* Reads the timeline, and keeps the newest version and what unfinished writes build on. */
CleanHorizon horizon_begin(MemPool *pool, const TableConfig *config);

/* Keeps what the retention asks for, but for its consumers. */
void horizon_keep_retained(CleanHorizon *horizon, Retention retention);

/* Keeps the versions that lack any commit from this time on. */
void horizon_keep_before(CleanHorizon *horizon, InstantTime time);

/* Keeps the versions that lack any commit after this time. */
void horizon_keep_through(CleanHorizon *horizon, InstantTime time);

/*
 * Keeps what a snapshot reads that may not see the cluster's transactions from `oldest` to `next`.
 */
void horizon_keep_for_snapshots(CleanHorizon *horizon, uint64_t cluster, uint64_t oldest,
								uint64_t next);

/* Hudi can only restore to a savepoint whose later commits are all on the timeline. */
void horizon_keep_for_savepoints(CleanHorizon *horizon);

/* Keeps the cursor's version and later ones, unless they were superseded too long ago. */
void horizon_keep_for_consumer(CleanHorizon *horizon, const CommittedWrites *cursor,
							   Retention retention);

/* The earliest commit whose version is kept. Empty if nothing may be removed. */
InstantTime horizon_earliest(const CleanHorizon *horizon);

/* Whether the version has every commit up to this time, or lacks only services. */
bool horizon_is_reached(const CleanHorizon *horizon, const CommittedWrites *version,
						InstantTime time);

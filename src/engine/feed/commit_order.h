/* A table's commits in an order that later commits only extend. README.md says why it does. */
#pragma once

#include "engine/version/history.h"

typedef struct CommitOrder
{
	MemPool *pool;
	const TableConfig *config;
	History history;
	const Commit **commits; /* all of the history's */
	bool *began_amid_write; /* by the history's commits; NULL at version 6 */
	size_t settled;         /* how many of them no unfinished write can come before */
	InstantTime unfinished; /* a write that may yet take any position from this time on; or empty */
} CommitOrder;

CommitOrder commit_order_of(MemPool *pool, const TableConfig *config, History history);

/* When it completed, or at version 6 when it began. */
InstantTime commit_position(const Commit *commit);

/* Whether it only rearranges rows, as compaction and clustering do. */
bool commit_is_service(const Commit *commit);

/*
 * A compaction can, if it left out an earlier write that was under way. That write's log was merged
 * before the later ones, and now comes after them.
 */
bool commit_may_change_rows(const CommitOrder *order, const Commit *commit);

/* The first `count` commits, and all that are archived. Empty if the count is 0. */
CommittedWrites commit_order_prefix(MemPool *pool, const CommitOrder *order, size_t count);

/* The same for the commits that another set includes, which may have found others archived. */
CommittedWrites commit_order_subset(MemPool *pool, const CommitOrder *order,
									const CommittedWrites *writes);

/* The fewest commits that are sure to include every archived one. */
size_t commit_order_past_archive(MemPool *pool, const CommitOrder *order);

/*
 * Whether the first commit is the table's first, so that none has been archived. May list folders.
 */
bool commit_order_is_whole(MemPool *pool, const CommitOrder *order);

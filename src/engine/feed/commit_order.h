/* A table's commits in an order that later commits only extend, and the points in it. */
#pragma once

#include "engine/version/history.h"

typedef struct CommitOrder
{
	const TableConfig *config;
	History history;
	const Commit **commits; /* all of the history's */
	size_t settled;         /* how many of them no unfinished write can come before */
	InstantTime unfinished; /* the write that holds back the others, if there are any */
} CommitOrder;

CommitOrder commit_order_of(MemPool *pool, const TableConfig *config, History history);

/* When it completed, or at version 6 when it began. */
InstantTime commit_position(const Commit *commit);

/* Whether it only rearranges rows, as compaction and clustering do. */
bool commit_is_service(const Commit *commit);

/* The first `count` commits, and all that are archived. Empty if the count is 0. */
CommittedWrites commit_order_prefix(MemPool *pool, const CommitOrder *order, size_t count);

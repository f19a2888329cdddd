/* Where a bound that a user gives lies in the order of commits. */
#pragma once

#include "engine/feed/commit_order.h"

typedef enum BoundKind
{
	BOUND_EARLIEST,
	BOUND_INSTANT, /* a commit's own time stands for that commit, and any other is a moment */
	BOUND_MOMENT,
	BOUND_LATEST
} BoundKind;

typedef struct Bound
{
	BoundKind kind;
	InstantTime time;
} Bound;

/* What stands for BOUND_EARLIEST where an instant is wanted. */
#define INSTANT_BEFORE_ALL "00000000000000000"

/* False unless the text is 'earliest', or an instant that may lack its finer fields. */
bool bound_parse(const char *text, Bound *bound);

bool bound_names_commit(const CommitOrder *order, Bound bound);

/* How many commits lie at or before it, settled or not. */
size_t bound_locate(const CommitOrder *order, Bound bound);

/* Fails if an unfinished write may yet take a position at or before it. */
void bound_require_settled(const CommitOrder *order, Bound bound);

/*
 * Fails if the timeline no longer tells what the table held there. The files of a savepoint's
 * version remain even where the commits that followed it have been archived.
 */
void bound_require_known(MemPool *pool, const CommitOrder *order, Bound bound, bool needs_sequel);

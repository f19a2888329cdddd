/* Removing the states that no retained version uses. */
#pragma once

#include "hudi/timeline/timeline.h"

typedef struct IndexPruning
{
	InstantTime earliest;    /* the newest state that is no later stays, and so does all after it */
	const InstantTime *used; /* other states that stay */
	size_t used_count;
	bool may_be_open; /* whether a reader may hold a state that has been written again since */
} IndexPruning;

/*
 * Under the writer's lock: durably removes all other states, and every file of keys that this one
 * does not name. Readers hold those open, and keep the sets of deletions, which they open late.
 */
void record_index_forget_keys(MemPool *pool, const char *location, InstantTime state);

/* Writers may go on, as long as they build on states that stay. */
void record_index_prune(MemPool *pool, const char *location, const IndexPruning *pruning);

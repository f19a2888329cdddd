/* Bringing the record index up to a clustering. */
#pragma once

#include "engine/commit/file_builder.h"

/* What a clustering makes of one version. */
typedef struct Replacement
{
	const TableVersion *version;
	const bool *is_replaced; /* by its groups */
	WriteStat *files;
	size_t file_count;
	InstantTime time;
} Replacement;

/*
 * If there are many keys, stores a state for them under the clustering's time, so that little is
 * left to do under the writer's lock. Otherwise NULL.
 */
RecordIndex *cluster_index_draft(MemPool *pool, const Replacement *replacement);

/*
 * For the head: stores a state as `name`, unless the draft will do, and returns the name of the one
 * that fits. That is empty if the head has no state, which leaves it to the next writer.
 */
InstantTime cluster_index_store(MemPool *pool, const Replacement *replacement, RecordIndex *draft,
								InstantTime name);

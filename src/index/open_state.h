/* An open state of the record index, as reading and updating both see it. */
#pragma once

#include "index/deletions.h"
#include "index/manifest.h"
#include "index/run.h"

struct RecordIndex
{
	MemPool *pool;
	const char *location;
	Manifest manifest;
	Run *runs;            /* as in the manifest */
	Deletions *deletions; /* for each group; empty until loaded */
	size_t cache_limit;
	BlockBudget cache;
};

/* Opens the data files of a manifest that need not be stored, and keeps a copy of it. */
RecordIndex *record_index_of_manifest(MemPool *pool, const char *location, const Manifest *manifest,
									  size_t cache_limit);

/* Loads them if need be. The group must exist; a retired one gives the empty set. */
const Deletions *record_index_deletions(RecordIndex *index, uint32_t group);

/* For a RowId that one of the state's runs holds: anything but a known row is damage. */
bool record_index_stored_row_is_live(RecordIndex *index, RowId id);

/* Fails if RowIds cannot number that many groups, or that many ordinals in one. */
void record_index_require_fit(uint64_t group_count, uint64_t ordinals);

static inline bool
row_is_dealt_out(const IndexState *info, RowId id)
{
	return id >> ORDINAL_BITS < info->group_count &&
		   row_id_ordinal(id) < info->groups[row_id_group(id)].ordinals;
}

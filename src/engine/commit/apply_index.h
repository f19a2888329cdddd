/* Bringing the record index up to the files that a commit has written. */
#pragma once

#include "engine/commit/apply.h"

/* Returns the name of the state that fits the new files. `placed` has an element for each run. */
InstantTime apply_to_index(MemPool *parent, const WriteJob *job, const AppliedChanges *applied,
						   const RunPlacements *placed);

/* Notes that the file has taken the place of that which `base` describes for the group. */
void index_follow_file(IndexUpdate *update, RecordIndex *base, uint32_t group, WrittenFile *file,
					   InstantTime time);

/* Reads the keys of the file's rows that only logs had, once the call above has numbered them. */
void index_add_log_only_keys(MemPool *parent, const TableVersion *version, const WrittenFile *file,
							 uint32_t group, KeySorter *keys);

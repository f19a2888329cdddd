/* Writing the metadata table's timeline, under Hudi's lock. `config` is that table's own. */
#pragma once

#include "hudi/timeline/commit_metadata.h"

/* Marks a delta commit as requested and inflight, not yet durably. */
void metadata_instant_begin(MemPool *pool, const TableConfig *config, InstantTime time);

/* Writes a state, whole and durably. */
void metadata_instant_write(MemPool *pool, const TableConfig *config, Instant instant,
							Slice content);

/* The same for the end of a write, at a time after all on the timeline. */
void metadata_instant_complete(MemPool *pool, const TableConfig *config, const Timeline *timeline,
							   Instant instant, CommitMetadata metadata);

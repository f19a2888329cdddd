/*
 * Hudi's schema-on-read evolution, in which columns have ids. We match columns by name, which gives
 * the same answer unless a name has changed hands.
 */
#pragma once

#include "hudi/timeline/timeline.h"

/* In the extraMetadata of every commit to such a table: its columns with their ids. */
#define EXTRA_SCHEMA_WITH_IDS "latest_schema"

/*
 * Fails, naming the column, if one was renamed, or dropped and added again, after the oldest live
 * file was written. `source` is the commit that has the schema.
 */
void schema_on_read_require_stable_names(MemPool *pool, const TableConfig *config,
										 const char *schema_with_ids, const char *source,
										 InstantTime oldest_file);

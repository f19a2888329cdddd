/* The records of a version 6 archive: Hudi's HoodieArchivedMetaEntry, one for each state. */
#pragma once

#include "base/json.h"
#include "hudi/timeline/timeline.h"

extern const char archive_entry_schema[];

/* With the content of the state's file. NULL if there is no such file. */
struct json_object *archive_entry_of(MemPool *pool, const TableConfig *config,
									 const Instant *state);

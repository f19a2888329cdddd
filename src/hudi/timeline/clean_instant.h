/* The files of a clean on the timeline: Hudi's HoodieCleanerPlan and HoodieCleanMetadata. */
#pragma once

#include "hudi/timeline/timeline.h"

typedef struct PlannedFile
{
	const char *partition;
	const char *name;
} PlannedFile;

typedef struct CleanPlan
{
	InstantTime earliest; /* every version from this commit on is kept */
	const char *earliest_action;
	InstantTime last_commit;
	const char *savepoints; /* their times, with commas between */
	PlannedFile *files;     /* in the order of removal, and those of a partition together */
	size_t count;
} CleanPlan;

/* What the requested and the inflight file hold. */
Slice clean_plan_encode(MemPool *pool, const TableConfig *config, const CleanPlan *plan);

/* False if the clean is another engine's. The plan names only data files inside this table. */
bool clean_plan_read(MemPool *pool, const TableConfig *config, InstantTime time, CleanPlan *plan);

/* What the completed file holds. */
Slice clean_metadata_encode(MemPool *pool, const CleanPlan *plan, InstantTime time,
							uint64_t milliseconds);

/* The earliest commit that the last clean, finished or not, retains. Empty if it names none. */
InstantTime clean_last_earliest(MemPool *pool, const TableConfig *config, const Timeline *timeline);

/* The files of savepoints and restores: HoodieSavepointMetadata, HoodieRestorePlan and so on. */
#pragma once

#include "hudi/timeline/clean_instant.h"

typedef struct PlannedFiles
{
	PlannedFile *files;
	size_t count;
} PlannedFiles;

Slice savepoint_encode(MemPool *pool, const char *user, PlannedFiles saved);

/* `undone` rises. */
Slice restore_plan_encode(MemPool *pool, InstantTime savepoint, Timeline undone);

/* The writes that it undoes, with their actions, rising. None if the plan has gone. */
Timeline restore_plan_read(MemPool *pool, const TableConfig *config, InstantTime restore);

/* Makes the commits that unfinished restores name inflight, so that no version on the way shows. */
void restores_withdraw_commits(MemPool *pool, const TableConfig *config, Timeline *timeline);

typedef struct UndoneFiles
{
	PlannedFile *files;
	InstantTime *writes; /* of each file */
	size_t count;
} UndoneFiles;

Slice restore_metadata_encode(MemPool *pool, const TableConfig *config, InstantTime restore,
							  Timeline undone, UndoneFiles removed);

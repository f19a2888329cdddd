/* What a compaction's requested file holds: Hudi's HoodieCompactionPlan. */
#pragma once

#include "hudi/timeline/file_slices.h"

/* One file slice to be folded. Files go by their names, without a folder. */
typedef struct CompactionOperation
{
	FileGroupName group;
	const char *base_file; /* NULL if it has only logs */
	NameList logs;
} CompactionOperation;

typedef struct CompactionPlan
{
	CompactionOperation *operations;
	size_t count;
	bool is_ours;
} CompactionPlan;

/* `left_out` are slices that have logs too, of which Hudi's next plan should know. */
Slice compaction_plan_encode(MemPool *pool, FileSlices planned, FileSlices left_out);

/* False if the instant has gone. */
bool compaction_plan_read(MemPool *pool, const TableConfig *config, InstantTime time,
						  CompactionPlan *plan);

/* What other engines have announced on the timeline, and not yet done. */
#pragma once

#include "hudi/timeline/commit_metadata.h"
#include "hudi/timeline/committed_writes.h"

typedef struct PlannedGroups
{
	FileGroupName *groups; /* sorted by file_group_compare() */
	size_t count;
} PlannedGroups;

/* Whether the instant is unfinished, and of an action that may have a clustering plan. */
bool instant_may_plan_clustering(const Instant *instant);

/* Whether an unfinished write will only rearrange rows: a compaction, or clustering. */
bool plans_is_service(MemPool *pool, const TableConfig *config, const Instant *instant);

/* The file groups that pending clustering is to replace. */
PlannedGroups plans_of_clustering(MemPool *pool, const TableConfig *config,
								  const Timeline *timeline);

bool planned_groups_include(const PlannedGroups *planned, FileGroupName name);

typedef struct PlannedCompaction
{
	FileGroupName group;
	InstantTime time;
} PlannedCompaction;

typedef struct PlannedCompactions
{
	PlannedCompaction *groups; /* sorted by file_group_compare() */
	size_t count;
} PlannedCompactions;

/* The file groups that pending compactions are to rewrite. */
PlannedCompactions plans_of_compaction(MemPool *pool, const TableConfig *config,
									   const Timeline *timeline);

/* The same with those that have completed, but are not among a version's writes. */
PlannedCompactions plans_of_unseen_compaction(MemPool *pool, const TableConfig *config,
											  const Timeline *timeline,
											  const CommittedWrites *seen);

/* Empty if none is pending for the group. */
InstantTime planned_compaction_of(const PlannedCompactions *planned, FileGroupName name);

/* Whether a rollback of the write has begun, and so may have removed some of its files. */
bool plans_roll_back(MemPool *pool, const TableConfig *config, const Timeline *timeline,
					 InstantTime write);

/* The writes that a completed restore or rollback has undone, rising. Returns their count. */
size_t plans_undone_writes(MemPool *pool, const TableConfig *config, const Instant *instant,
						   InstantTime **times);

/* Choosing the file groups that clustering should rewrite. CLUSTERING.md has the rules. */
#pragma once

#include "engine/commit/file_builder.h"
#include "engine/scan/scan.h"
#include "engine/services/sort_record.h"
#include "hudi/timeline/plans.h"

/* A file counts as small below this part of max_file_size. */
#define SMALL_FILE_DIVISOR 2

typedef struct ClusterPolicy
{
	NameList columns; /* to sort by; may be empty */
	WriteOptions options;
	bool only_if_due;
	uint32_t due_files;   /* small ones in a partition */
	uint32_t due_percent; /* of a partition's rows that are out of order */
} ClusterPolicy;

/* Groups of one partition whose rows go into the same new files. */
typedef struct ClusterBin
{
	GroupList inputs;
	bool sorts_partition;
} ClusterBin;

typedef struct ClusterPlan
{
	ColumnList order;
	NameList order_names; /* as the schema spells them */
	ClusterBin *bins;
	size_t count;
	uint64_t cost;     /* roughly the bytes to read */
	bool is_cut_short; /* by the limit on that */
} ClusterPlan;

/* Why the table cannot be clustered at all, worded to follow a colon; or NULL. */
const char *cluster_obstacle(MemPool *pool, const TableVersion *version);

/* Groups that have changed since `quiet_since`, unless that is NULL, are left alone. */
ClusterPlan cluster_plan(MemPool *pool, const TableVersion *version, const ClusterPolicy *policy,
						 const SortRecord *record, uint64_t cost_limit,
						 const TableVersion *quiet_since);

/* Whether some engine has planned to compact or cluster the group. */
bool slice_is_spoken_for(const FileSlice *slice, const PlannedCompactions *compactions);

/* As the timeline has them now. */
PlannedCompactions compactions_pending_on(MemPool *pool, const TableConfig *config);

/*
 * What a commit does with each file group of a merge-on-read table. Changes go to a log wherever
 * every reader would then see what the transaction saw; otherwise the slice is rewritten.
 */
#pragma once

#include "engine/commit/file_builder.h"
#include "engine/scan/merge_rules.h"
#include "hudi/log/data_blocks.h"

typedef enum GroupFate
{
	GROUP_STAYS,
	GROUP_GETS_LOG,
	GROUP_IS_REWRITTEN
} GroupFate;

typedef struct GroupPlan
{
	GroupFate fate;
	InstantTime compaction; /* one of the group that the base version lacks, or empty */

	/* A bucket's inserts. */
	const size_t *runs;
	size_t run_count;

	uint64_t records; /* about how many a log would have, besides deletes */
	bool has_deletes;
	bool has_log_only_rows; /* among those that change */
	bool revives_rows;      /* that an earlier commit has deleted */
	bool *is_set;           /* by column, for all of its updates together */
	RecordShape shape;
} GroupPlan;

typedef struct LogPlan
{
	WriteJob *job;
	TableVersion *base;
	const MergeRules *rules; /* NULL if the table gets no logs */
	const AvroSchema *avro;
	GroupPlan *groups;
} LogPlan;

LogPlan *log_plan_create(MemPool *pool, WriteJob *job, const Timeline *timeline);

/*
 * Sets the fates, once the runs are set. Inserts of deleted keys may become changes to their rows.
 */
void log_plan_decide(MemPool *pool, LogPlan *plan, ChangeSet *changes);

/* Sets the fate of a bucket that has no group yet, from its runs. */
void log_plan_decide_first(MemPool *pool, const LogPlan *plan, GroupPlan *group);

/* Whether a group with room takes its partition's or bucket's inserts. Its fate may change. */
bool log_plan_offer_inserts(LogPlan *plan, uint32_t group, uint64_t rows);

/* Whether a commit of ours can stand beside what other writers have done since it began. */
#include "engine/commit/conflicts.h"

#include <stdlib.h>

#include "engine/columns.h"
#include "engine/commit/non_blocking.h"
#include "hudi/timeline/operations.h"
#include "hudi/timeline/plans.h"
#include "hudi/timeline/slice_logs.h"

/* A bucket's file ids begin with its number. */
#define BUCKET_DIGITS 8

typedef struct GroupSet
{
	FileGroupName *groups; /* sorted */
	size_t count;
} GroupSet;

/* Those that it writes and those that it replaces. */
static GroupSet
changed_groups(MemPool *pool, const CommitMetadata *metadata, bool by_bucket)
{
	GroupSet set = {
		POOL_ARRAY(pool, FileGroupName, metadata->stat_count + metadata->replaced_count + 1), 0};

	for (size_t i = 0; i < metadata->stat_count; i++)
		set.groups[set.count++] =
			(FileGroupName){metadata->stats[i].partition, metadata->stats[i].file_id};
	for (size_t i = 0; i < metadata->replaced_count; i++)
		set.groups[set.count++] = metadata->replaced[i];
	for (size_t i = 0; by_bucket && i < set.count; i++)
		set.groups[i].file_id = pool_printf(pool, "%.*s", BUCKET_DIGITS, set.groups[i].file_id);
	qsort(set.groups, set.count, sizeof(FileGroupName), file_group_compare);
	return set;
}

static int
compare_partitions(const void *a, const void *b)
{
	return strcmp(((const FileGroupName *) a)->partition, ((const FileGroupName *) b)->partition);
}

/* NULL if they have none in common. */
static const FileGroupName *
first_shared(GroupSet a, GroupSet b, int (*compare)(const void *a, const void *b))
{
	for (size_t i = 0; i < a.count; i++)
		if (bsearch(&a.groups[i], b.groups, b.count, sizeof(FileGroupName), compare) != NULL)
			return &a.groups[i];
	return NULL;
}

/* Our groups, but for those to which both commits only add logs. */
static GroupSet
unmergeable_buckets(MemPool *pool, const CommitMetadata *ours, const CommitMetadata *theirs)
{
	CommitMetadata their_logs = {0};
	CommitMetadata rest = {.replaced = ours->replaced, .replaced_count = ours->replaced_count};

	for (size_t i = 0; i < theirs->stat_count; i++)
		if (write_stat_is_log(&theirs->stats[i]))
			*POOL_PUSH(pool, their_logs.stats, their_logs.stat_count) = theirs->stats[i];

	GroupSet logged = changed_groups(pool, &their_logs, false);

	for (const WriteStat *stat = ours->stats; stat < ours->stats + ours->stat_count; stat++)
	{
		GroupSet group = {&(FileGroupName){stat->partition, stat->file_id}, 1};

		if (!write_stat_is_log(stat) || first_shared(group, logged, file_group_compare) == NULL)
			*POOL_PUSH(pool, rest.stats, rest.stat_count) = *stat;
	}
	return changed_groups(pool, &rest, true);
}

static bool
overwrites_partitions(const CommitMetadata *metadata)
{
	return commit_has_operation(metadata, OPERATION_INSERT_OVERWRITE) ||
		   commit_has_operation(metadata, OPERATION_DELETE_PARTITION);
}

/*
 * Whether readers find our file once a compaction of its group has completed. A key that a log
 * brings back has then lost its base row, which would break the log's promise.
 */
static bool
outlasts_compaction(const Candidate *ours, const WriteStat *stat, InstantTime compaction)
{
	GroupLog log;

	if (!group_log_parse(stat->path, &log))
		return instant_compare(ours->time, compaction) > 0;
	if (stat->inserts > 0 && log.file.promise != LOG_PROMISES_NOTHING)
		return false;
	return timeline_has_completion_times(ours->config) ||
		   instant_compare(log.file.time, compaction) >= 0;
}

static const char *
conflict_with_compaction_plans(MemPool *pool, const Candidate *ours, const Timeline *timeline)
{
	PlannedCompactions planned = plans_of_compaction(pool, ours->config, timeline);

	for (size_t i = 0; planned.count > 0 && i < ours->metadata->stat_count; i++)
	{
		const WriteStat *stat = &ours->metadata->stats[i];
		InstantTime time =
			planned_compaction_of(&planned, (FileGroupName){stat->partition, stat->file_id});

		if (instant_is_set(time) && !outlasts_compaction(ours, stat, time))
			return pool_printf(pool, "another engine has planned to compact file group \"%s\"",
							   stat->file_id);
	}
	return NULL;
}

static const char *
conflict_with_compaction(MemPool *pool, const Candidate *ours, const Commit *theirs)
{
	GroupSet compacted = changed_groups(pool, theirs->metadata, false);

	for (size_t i = 0; i < ours->metadata->stat_count; i++)
	{
		const WriteStat *stat = &ours->metadata->stats[i];
		GroupSet group = {&(FileGroupName){stat->partition, stat->file_id}, 1};

		if (first_shared(group, compacted, file_group_compare) != NULL &&
			!outlasts_compaction(ours, stat, theirs->time))
			return pool_printf(pool, "commit %s has compacted file group \"%s\"", theirs->time.text,
							   stat->file_id);
	}
	return NULL;
}

const char *
conflict_with_plans(MemPool *pool, const Candidate *ours, const Timeline *timeline)
{
	const Instant *instant = timeline_find(timeline, ours->time, NULL);
	const Instant *restore = unfinished_restore_on(timeline);

	if (instant == NULL || instant->state != INSTANT_INFLIGHT ||
		plans_roll_back(pool, ours->config, timeline, ours->time))
		return "another engine has rolled it back";
	if (restore != NULL)
		return pool_printf(pool, "restore %s has not finished", restore->time.text);

	const char *cause = conflict_with_compaction_plans(pool, ours, timeline);
	PlannedGroups clustered = plans_of_clustering(pool, ours->config, timeline);

	if (cause != NULL || clustered.count == 0)
		return cause;

	const FileGroupName *shared =
		first_shared(changed_groups(pool, ours->metadata, false),
					 (GroupSet){clustered.groups, clustered.count}, file_group_compare);

	return shared == NULL
			   ? NULL
			   : pool_printf(pool, "another engine has planned to cluster file group \"%s\"",
							 shared->file_id);
}

/* Engines spell one schema in different ways. */
static bool
keeps_schema(MemPool *pool, const TableSchema *schema, const Commit *commit)
{
	const char *avro = commit_table_schema(commit->metadata);

	if (avro == NULL)
		return true;

	const TableSchema *theirs = schema_parse(pool, avro, commit->time.text);

	return theirs->count == schema->count && first_unmatched_column(schema, theirs) == NULL;
}

const char *
conflict_with_commit(MemPool *pool, const Candidate *ours, const Commit *theirs)
{
	if (commit_has_operation(theirs->metadata, OPERATION_COMPACT))
		return conflict_with_compaction(pool, ours, theirs);

	/* A partition has one file group for each bucket. */
	bool has_buckets = ours->config->index.type == INDEX_BUCKET;
	GroupSet our_groups = changed_groups(pool, ours->metadata, has_buckets);
	GroupSet their_groups = changed_groups(pool, theirs->metadata, has_buckets);
	GroupSet exclusive = logs_may_overlap(ours->metadata, theirs->metadata)
							 ? unmergeable_buckets(pool, ours->metadata, theirs->metadata)
							 : our_groups;
	const FileGroupName *shared = first_shared(exclusive, their_groups, file_group_compare);
	const char *time = theirs->time.text;

	if (shared != NULL)
		return pool_printf(pool, "commit %s has also changed %s \"%s\"", time,
						   has_buckets ? "bucket" : "file group", shared->file_id);
	if (commit_has_operation(theirs->metadata, OPERATION_INSERT_OVERWRITE_TABLE))
		return pool_printf(pool, "commit %s has overwritten the table", time);
	if (commit_has_operation(ours->metadata, OPERATION_INSERT_OVERWRITE_TABLE) &&
		their_groups.count > 0)
		return pool_printf(pool, "it overwrites the table, to which commit %s has written", time);
	if ((overwrites_partitions(ours->metadata) || overwrites_partitions(theirs->metadata)) &&
		first_shared(our_groups, their_groups, compare_partitions) != NULL)
		return pool_printf(
			pool, "commit %s has also changed a partition that one of the two overwrites", time);
	if (ours->schema != NULL && !keeps_schema(pool, ours->schema, theirs))
		return pool_printf(pool, "commit %s has changed the schema", time);

	return NULL;
}

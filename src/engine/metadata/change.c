/* The file slices that a commit leaves in the partitions that it changes. */
#include "engine/metadata/change.h"

#include <stdlib.h>

#include "engine/keys/version_index.h"
#include "engine/settings.h"
#include "hudi/timeline/compaction_plan.h"
#include "hudi/timeline/operations.h"

/* What the commit says of one file group. */
typedef struct Mention
{
	FileGroupName name;
	const WriteStat *stat; /* NULL if it is replaced */
	const NameList *folded;
	bool is_met;
} Mention;

typedef struct Mentions
{
	Mention *all;
	size_t count;
} Mentions;

TableChange
change_begin(MetadataTable *table, IndexDefinitions definitions, const TableVersion *head,
			 InstantTime time)
{
	return (TableChange){.pool = table->pool,
						 .table = table,
						 .definitions = definitions,
						 .delta =
							 delta_begin(table->pool, table, time, engine_settings.work_memory / 2),
						 .time = time,
						 .head = head,
						 .schema = head->schema};
}

static int
compare_partitions(const void *a, const void *b)
{
	return strcmp(((const FileGroupName *) a)->partition, ((const FileGroupName *) b)->partition);
}

static Mention *
find_mention(Mentions mentions, FileGroupName name, int (*compare)(const void *, const void *))
{
	return bsearch(&name, mentions.all, mentions.count, sizeof(Mention), compare);
}

static Mentions
mentions_of(const TableChange *change, const CommitMetadata *commit)
{
	MemPool *pool = change->pool;
	Mentions mentions = {POOL_ARRAY(pool, Mention, commit->stat_count + commit->replaced_count + 1),
						 0};
	CompactionPlan plan = {0};

	for (const WriteStat *at = commit->stats; at < commit->stats + commit->stat_count; at++)
		mentions.all[mentions.count++] =
			(Mention){.name = {at->partition, at->file_id}, .stat = at};
	for (size_t i = 0; i < commit->replaced_count; i++)
		mentions.all[mentions.count++] = (Mention){.name = commit->replaced[i]};
	qsort(mentions.all, mentions.count, sizeof(Mention), file_group_compare);
	if (commit_has_operation(commit, OPERATION_COMPACT))
		(void) compaction_plan_read(pool, change->head->config, change->time, &plan);
	for (size_t i = 0; i < plan.count; i++)
	{
		Mention *mention = find_mention(mentions, plan.operations[i].group, file_group_compare);

		if (mention != NULL)
			mention->folded = &plan.operations[i].logs;
	}
	return mentions;
}

/* A write's base file has all the logs. A compaction's has those in its plan. */
static bool
is_folded(const Mention *mention, const LogFile *log)
{
	for (int i = 0; mention->folded != NULL && i < mention->folded->count; i++)
		if (strcmp(mention->folded->names[i], file_name_of(log->path)) == 0)
			return true;
	return mention->folded == NULL;
}

static ChangedSlice
apply_mention(const TableChange *change, const Mention *mention, const FileSlice *before)
{
	const WriteStat *stat = mention->stat;
	ChangedSlice changed = {
		.after = {.partition = mention->name.partition, .file_id = mention->name.file_id},
		.before = before,
		.stat = stat,
		.is_replaced = stat == NULL};
	FileSlice *after = &changed.after;

	if (stat == NULL)
		return changed;

	const char *path =
		pool_printf(change->pool, "%s/%s", change->head->config->location, stat->path);
	size_t earlier_logs = before != NULL ? before->log_count : 0;
	LogFile *logs = POOL_ARRAY(change->pool, LogFile, earlier_logs + 1);
	bool is_log = write_stat_is_log(stat);

	if (before != NULL)
		*after = *before;
	after->logs = logs;
	after->log_count = 0;
	for (size_t i = 0; i < earlier_logs; i++)
		if (is_log || !is_folded(mention, &before->logs[i]))
			logs[after->log_count++] = before->logs[i];
	if (is_log)
		logs[after->log_count++] = (LogFile){.path = path, .bytes = stat->bytes};
	else
	{
		after->path = path;
		after->time = change->time;
		after->rows = stat->rows;
		after->bytes = stat->bytes;
	}
	return changed;
}

static int
compare_slices(const void *left, const void *right)
{
	const FileSlice *a = &((const ChangedSlice *) left)->after;
	const FileSlice *b = &((const ChangedSlice *) right)->after;

	return file_group_compare(&(FileGroupName){a->partition, a->file_id},
							  &(FileGroupName){b->partition, b->file_id});
}

void
change_find_slices(TableChange *change, const CommitMetadata *commit, bool with_all)
{
	const TableVersion *head = change->head;
	Mentions mentions = mentions_of(change, commit);

	change->slices = POOL_ARRAY(change->pool, ChangedSlice, head->group_count + mentions.count + 1);
	for (const FileSlice *at = head->groups; at < head->groups + head->group_count; at++)
	{
		FileGroupName name = {at->partition, at->file_id};

		if (slice_is_retired(at) ||
			(!with_all && find_mention(mentions, name, compare_partitions) == NULL))
			continue;

		Mention *mention = find_mention(mentions, name, file_group_compare);

		change->slices[change->count++] = mention != NULL
											  ? apply_mention(change, mention, at)
											  : (ChangedSlice){.after = *at, .before = at};
		if (mention != NULL)
			mention->is_met = true;
	}
	for (const Mention *at = mentions.all; at < mentions.all + mentions.count; at++)
		if (!at->is_met)
			change->slices[change->count++] = apply_mention(change, at, NULL);
	qsort(change->slices, change->count, sizeof(ChangedSlice), compare_slices);
}

/* A partition that they have emptied keeps a slice without files, and so loses its statistics. */
void
change_take_slices(TableChange *change, const CommitMetadata *commits)
{
	CommitMetadata partitions = {.operation = OPERATION_UNKNOWN};

	for (size_t i = 0; commits != NULL && i < commits->stat_count + commits->replaced_count; i++)
		*POOL_PUSH(change->pool, partitions.replaced, partitions.replaced_count) = (FileGroupName){
			i < commits->stat_count ? commits->stats[i].partition
									: commits->replaced[i - commits->stat_count].partition,
			""};
	change_find_slices(change, &partitions, commits == NULL);
}

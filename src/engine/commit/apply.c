/* The one write path: turning a change set into base files, logs and an index state. */
#include "engine/commit/apply.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "engine/commit/apply_index.h"
#include "engine/commit/log_builder.h"
#include "engine/commit/stale_logs.h"
#include "hudi/keys/bucket.h"
#include "hudi/timeline/operations.h"

/*
 * Work for one thread: either the edits to one file group, or the inserts to a partition or to one
 * of its buckets, together with the edits to its groups that have room for them.
 */
typedef struct Task
{
	const char *partition;
	uint32_t bucket;
	size_t *runs;
	size_t run_count;
	uint64_t inserts; /* at most */
	uint32_t *groups;
	size_t group_count;
	WrittenFile **files;
	size_t file_count;
	GroupPlan first; /* of a bucket that has no group yet, if the commit is non-blocking */
	WrittenFile *log;
} Task;

typedef struct Plan
{
	MemPool *pool;
	WriteJob job;
	Task *tasks;
	size_t task_count;
	KeyMap *insert_tasks; /* their numbers, by destination_key() */
	ByteBuf destination;
	RunPlacements *placed;
	LogPlan *logs; /* NULL for copy-on-write */
} Plan;

static size_t
add_task(Plan *plan, const char *partition, uint32_t bucket)
{
	plan->tasks[plan->task_count] = (Task){.partition = partition, .bucket = bucket};
	return plan->task_count++;
}

static void
plan_inserts(Plan *plan)
{
	const ChangeSet *changes = plan->job.changes;

	for (size_t run = 0; run < changes_pending_run_count(changes); run++)
	{
		PendingRows rows = changes_pending_run(changes, run);
		Slice destination = destination_key(rows.partition, rows.bucket, &plan->destination);
		uint64_t number;

		if (!key_map_get(plan->insert_tasks, destination, &number))
		{
			number = add_task(plan, rows.partition, rows.bucket);
			key_map_put(plan->insert_tasks, destination, number);
		}

		Task *task = &plan->tasks[number];

		*POOL_PUSH(plan->pool, task->runs, task->run_count) = run;
		task->inserts += rows.count;
	}
}

static uint32_t
bucket_of_group(const TableVersion *base, const FileSlice *slice)
{
	uint32_t bucket = 0;

	if (base->config->index.type == INDEX_BUCKET && !bucket_of_file_id(slice->file_id, &bucket))
		fail(SQLSTATE_WRONG_STATE, "file \"%s\" belongs to no bucket of the table's index",
			 slice->path != NULL ? slice->path : slice->logs[0].path);
	return bucket;
}

/* The task whose inserts could go to the group. */
static bool
find_inserts(Plan *plan, uint32_t group, uint64_t *task)
{
	const TableVersion *base = changes_base(plan->job.changes);
	const FileSlice *slice = &base->groups[group];
	Slice destination =
		destination_key(slice->partition, bucket_of_group(base, slice), &plan->destination);

	return key_map_get(plan->insert_tasks, destination, task);
}

static bool
stays_in_table(const Plan *plan, uint32_t group)
{
	return !changes_group_is_dropped(plan->job.changes, group, ALL_COMMANDS) &&
		   !slice_is_retired(&changes_base(plan->job.changes)->groups[group]);
}

/* A bucket has one group, so its inserts have nowhere else to go. */
static void
plan_logs(Plan *plan, ChangeSet *changes, const Timeline *timeline)
{
	const TableVersion *base = changes_base(changes);

	plan->logs = log_plan_create(plan->pool, &plan->job, timeline);
	for (uint32_t group = 0; base->config->index.type == INDEX_BUCKET && group < base->group_count;
		 group++)
	{
		uint64_t task;

		if (stays_in_table(plan, group) && find_inserts(plan, group, &task))
		{
			plan->logs->groups[group].runs = plan->tasks[task].runs;
			plan->logs->groups[group].run_count = plan->tasks[task].run_count;
		}
	}
	log_plan_decide(plan->pool, plan->logs, changes);
	choose_record_shapes(plan->pool, plan->logs);
}

static void
plan_group(Plan *plan, uint32_t group)
{
	const TableVersion *base = changes_base(plan->job.changes);
	bool is_edited = changes_may_touch_group(plan->job.changes, group);
	bool needs_work = is_edited || plan->job.options.evolved_columns.count > 0;
	uint64_t number;
	bool takes_inserts = find_inserts(plan, group, &number) && group_has_room(&plan->job, group);

	if (plan->logs != NULL)
	{
		takes_inserts =
			takes_inserts && log_plan_offer_inserts(plan->logs, group, plan->tasks[number].inserts);
		needs_work = plan->logs->groups[group].fate != GROUP_STAYS;
	}
	if (!takes_inserts && !needs_work)
		return;
	if (is_edited)
		record_index_load_group(base->index, group);

	Task *task =
		&plan->tasks[takes_inserts ? number : add_task(plan, base->groups[group].partition, 0)];

	*POOL_PUSH(plan->pool, task->groups, task->group_count) = group;
}

static void
plan_groups(Plan *plan, AppliedChanges *applied)
{
	for (uint32_t group = 0; group < changes_base(plan->job.changes)->group_count; group++)
	{
		if (changes_group_is_dropped(plan->job.changes, group, ALL_COMMANDS))
			*POOL_PUSH(plan->pool, applied->dropped, applied->dropped_count) = group;
		else if (stays_in_table(plan, group))
			plan_group(plan, group);
	}
}

static FileGroupName
group_of_task(const Plan *plan, const Task *task)
{
	const TableVersion *base = changes_base(plan->job.changes);

	return (FileGroupName){task->partition,
						   task->group_count > 0
							   ? base->groups[task->groups[0]].file_id
							   : bucket_file_id_generate(plan->pool, task->bucket, true)};
}

static GroupFate
fate_of_task(const Plan *plan, const Task *task)
{
	return task->group_count > 0 ? plan->logs->groups[task->groups[0]].fate : task->first.fate;
}

/* A task has one bucket, and so one group at most. */
static void
plan_without_blocking(Plan *plan, RewriteGuard guard)
{
	CommitMetadata rewrites = {.operation = OPERATION_UPSERT};
	RecordShape shape = shape_of_whole_records(plan->pool, plan->logs);

	for (Task *task = plan->tasks; task < plan->tasks + plan->task_count; task++)
	{
		if (task->group_count == 0)
		{
			task->first =
				(GroupPlan){.runs = task->runs, .run_count = task->run_count, .shape = shape};
			log_plan_decide_first(plan->pool, plan->logs, &task->first);
		}
		if (fate_of_task(plan, task) != GROUP_IS_REWRITTEN)
			continue;

		FileGroupName name = group_of_task(plan, task);

		*POOL_PUSH(plan->pool, rewrites.stats, rewrites.stat_count) =
			(WriteStat){.partition = name.partition, .file_id = name.file_id, .path = ""};
	}
	if (rewrites.stat_count > 0)
		guard.call(guard.arg, &rewrites);
}

static void
run_task(void *arg, size_t number)
{
	Plan *plan = arg;
	Task *task = &plan->tasks[number];
	MemPool *result_pool = pool_create(plan->pool);

	if (plan->logs != NULL && fate_of_task(plan, task) == GROUP_GETS_LOG)
	{
		task->log = task->group_count > 0 ? write_log(result_pool, plan->logs, task->groups[0])
										  : write_first_log(result_pool, plan->logs, &task->first,
															task->partition, task->bucket);
		return;
	}

	MemPool *scratch = pool_create(result_pool);
	InsertFeed *inserts = NULL;

	if (task->run_count > 0)
		inserts = insert_feed_create(scratch, plan->job.changes, task->runs, task->run_count,
									 result_pool, plan->placed);
	for (size_t i = 0; i < task->group_count || insert_feed_has_rows(inserts); i++)
	{
		WrittenFile *file =
			i < task->group_count
				? write_group(result_pool, &plan->job, task->groups[i], inserts)
				: write_new_group(result_pool, &plan->job, task->partition, task->bucket, inserts);

		if (file != NULL)
			*POOL_PUSH(result_pool, task->files, task->file_count) = file;
	}
	pool_destroy(scratch);
}

static int
compare_partitions(const void *a, const void *b)
{
	return strcmp(((const Task *) a)->partition, ((const Task *) b)->partition);
}

static void
sync_file(void *paths, size_t number)
{
	check_cancel();
	storage_sync_file(((const char *const *) paths)[number]);
}

static void
sync_folder(void *paths, size_t number)
{
	check_cancel();
	storage_sync_folder(((const char *const *) paths)[number]);
}

/* Syncs that wait at the same time share a flush of the disk. */
static void
sync_files(MemPool *pool, const TableConfig *config, const AppliedChanges *applied)
{
	const char **paths = POOL_ARRAY(pool, const char *, applied->log_count + applied->file_count);
	size_t count = 0;

	for (size_t i = 0; i < applied->log_count; i++)
		paths[count++] = pool_printf(pool, "%s/%s", config->location, applied->logs[i]->stat.path);
	for (size_t i = 0; i < applied->file_count; i++)
		if (applied->files[i]->awaits_sync)
			paths[count++] =
				pool_printf(pool, "%s/%s", config->location, applied->files[i]->stat.path);
	parallel_for(count, sync_file, (void *) paths);
}

static void
sync_partitions(Plan *plan)
{
	const TableConfig *config = changes_base(plan->job.changes)->config;
	const char **folders = POOL_ARRAY(plan->pool, const char *, plan->task_count);
	const char *last = NULL;
	size_t count = 0;

	qsort(plan->tasks, plan->task_count, sizeof(Task), compare_partitions);
	for (const Task *task = plan->tasks; task < plan->tasks + plan->task_count; task++)
		if ((task->file_count > 0 || task->log != NULL) &&
			(last == NULL || strcmp(last, task->partition) != 0))
		{
			last = task->partition;
			folders[count++] = partition_folder(plan->pool, config, last);
		}
	parallel_for(count, sync_folder, (void *) folders);
}

/*
 * From version 8, Hudi gives a log to the newest base file whose time precedes the log's
 * completion. A file of ours would so get back the logs that it has folded in.
 */
static bool
folds_logs_that_may_be_later(const Plan *plan, const Timeline *timeline)
{
	const TableVersion *base = changes_base(plan->job.changes);

	if (!timeline_has_completion_times(base->config) ||
		!committed_writes_were_pending(&base->committed, timeline))
		return false;
	for (uint32_t group = 0; group < base->group_count; group++)
		if (plan->logs->groups[group].fate == GROUP_IS_REWRITTEN &&
			base->groups[group].log_count > 0)
			return true;
	return false;
}

AppliedChanges
apply_changes(MemPool *pool, ChangeSet *changes, InstantTime time, WriteOptions options,
			  const Timeline *timeline, RewriteGuard guard)
{
	TableVersion *base = changes_base(changes);
	Plan plan = {.pool = pool,
				 .job = {.changes = changes, .time = time, .options = options},
				 .insert_tasks = key_map_create(pool, 16 * MEGABYTE),
				 .destination = buf_new(pool)};
	AppliedChanges applied = {0};
	uint32_t statements = changes_statement_count(changes);

	plan.placed = POOL_ARRAY(pool, RunPlacements, changes_pending_run_count(changes));
	plan.tasks = POOL_ARRAY(pool, Task, changes_pending_run_count(changes) + base->group_count);
	plan_inserts(&plan);
	if (base->config->merge_on_read)
		plan_logs(&plan, changes, timeline);
	if (plan.logs != NULL && folds_logs_that_may_be_later(&plan, timeline))
	{
		changes_undo_from(changes, statements);
		return (AppliedChanges){.needs_later_time = true};
	}

	/* The threads allocate from arenas of their own, and could not reuse what statements freed. */
	version_drop_index_cache(base);
	pool_return_free_memory();
	pool_keep_free_memory();
	plan_groups(&plan, &applied);
	if (plan.logs != NULL && options.is_non_blocking)
		plan_without_blocking(&plan, guard);
	plan.job.defers_syncs = plan.task_count > (size_t) parallel_threads();
	parallel_for(plan.task_count, run_task, &plan);
	for (const Task *task = plan.tasks; task < plan.tasks + plan.task_count; task++)
	{
		for (size_t i = 0; i < task->file_count; i++)
			*POOL_PUSH(pool, applied.files, applied.file_count) = task->files[i];
		if (task->log != NULL)
			*POOL_PUSH(pool, applied.logs, applied.log_count) = task->log;
	}
	for (size_t i = 0; plan.logs != NULL && i < applied.file_count; i++)
	{
		uint32_t group = applied.files[i]->group;
		WrittenFile *log = group != NEW_GROUP ? cancel_stale_logs(pool, plan.logs, group) : NULL;

		if (log != NULL)
			*POOL_PUSH(pool, applied.logs, applied.log_count) = log;
	}
	sync_files(pool, base->config, &applied);
	sync_partitions(&plan);
	applied.index_time = apply_to_index(pool, &plan.job, &applied, plan.placed);
	return applied;
}

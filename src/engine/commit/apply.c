/* The one write path: turning a change set into base files and an index state. */
#include "engine/commit/apply.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "engine/commit/apply_index.h"
#include "hudi/keys/bucket.h"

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
	uint32_t *groups;
	size_t group_count;
	WrittenFile **files;
	size_t file_count;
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
	}
}

static void
plan_group(Plan *plan, uint32_t group)
{
	const TableVersion *base = changes_base(plan->job.changes);
	const FileSlice *slice = &base->groups[group];
	bool is_edited = changes_may_touch_group(plan->job.changes, group);
	uint32_t bucket = 0;
	uint64_t number;

	if (base->config->index.type == INDEX_BUCKET && !bucket_of_file_id(slice->file_id, &bucket))
		fail(SQLSTATE_WRONG_STATE, "file \"%s\" belongs to no bucket of the table's index",
			 slice->path);

	bool takes_inserts =
		group_has_room(&plan->job, group) &&
		key_map_get(plan->insert_tasks,
					destination_key(slice->partition, bucket, &plan->destination), &number);

	if (!is_edited && !takes_inserts && plan->job.options.evolved_columns.count == 0)
		return;
	if (is_edited)
		record_index_load_group(base->index, group);

	Task *task = &plan->tasks[takes_inserts ? number : add_task(plan, slice->partition, bucket)];

	*POOL_PUSH(plan->pool, task->groups, task->group_count) = group;
}

static void
plan_tasks(Plan *plan, AppliedChanges *applied)
{
	const TableVersion *base = changes_base(plan->job.changes);

	plan->insert_tasks = key_map_create(plan->pool, 16 * MEGABYTE);
	plan->destination = buf_new(plan->pool);
	plan_inserts(plan);
	for (uint32_t group = 0; group < base->group_count; group++)
	{
		if (changes_group_is_dropped(plan->job.changes, group, ALL_COMMANDS))
			*POOL_PUSH(plan->pool, applied->dropped, applied->dropped_count) = group;
		else if (base->groups[group].path != NULL)
			plan_group(plan, group);
	}
}

static void
run_task(void *arg, size_t number)
{
	Plan *plan = arg;
	Task *task = &plan->tasks[number];
	MemPool *result_pool = pool_create(plan->pool);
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
sync_partitions(Plan *plan)
{
	const TableConfig *config = changes_base(plan->job.changes)->config;
	const char *synced = NULL;

	qsort(plan->tasks, plan->task_count, sizeof(Task), compare_partitions);
	for (size_t i = 0; i < plan->task_count; i++)
	{
		const Task *task = &plan->tasks[i];

		if (task->file_count > 0 && (synced == NULL || strcmp(synced, task->partition) != 0))
		{
			synced = task->partition;
			storage_sync_folder(partition_folder(plan->pool, config, synced));
		}
	}
}

AppliedChanges
apply_changes(MemPool *pool, const ChangeSet *changes, InstantTime time, WriteOptions options)
{
	Plan plan = {.pool = pool, .job = {.changes = changes, .time = time, .options = options}};
	AppliedChanges applied = {0};

	/* The threads allocate from arenas of their own, and could not reuse what statements freed. */
	version_drop_index_cache(changes_base(changes));
	pool_return_free_memory();
	plan.placed = POOL_ARRAY(pool, RunPlacements, changes_pending_run_count(changes));
	plan.tasks = POOL_ARRAY(
		pool, Task, changes_pending_run_count(changes) + changes_base(changes)->group_count);
	plan_tasks(&plan, &applied);
	parallel_for(plan.task_count, run_task, &plan);
	for (size_t i = 0; i < plan.task_count; i++)
		for (size_t j = 0; j < plan.tasks[i].file_count; j++)
			*POOL_PUSH(pool, applied.files, applied.file_count) = plan.tasks[i].files[j];
	sync_partitions(&plan);
	applied.index_time = apply_to_index(pool, &plan.job, &applied, plan.placed);
	return applied;
}

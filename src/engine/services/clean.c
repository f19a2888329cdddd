/* Removing the files that no retained version reads. */
#include "engine/services/clean.h"

#include "base/clock.h"
#include "engine/metadata/update.h"
#include "engine/services/clean_planner.h"
#include "engine/services/clean_progress.h"
#include "engine/services/planned_files.h"
#include "hudi/timeline/data_folders.h"
#include "index/prune.h"
#include "storage/storage.h"

/* A plan is built in memory, so one that has grown to this is carried out before the next. */
#define FILES_IN_A_PLAN 20000

#define LONGEST_DELAY_MILLISECONDS 300000

/* One clean instant, or the removal of partitions. */
typedef struct Step
{
	MemPool *pool;
	const CleanRequest *request;
	const char *circumstances; /* under which the plan was made */
	InstantTime time;
	const CleanPlan *plan;
	const CleanProgress *progress;
	bool is_done;
} Step;

static void
write_draft(const Step *step, Slice content)
{
	service_write_draft(step->pool, &step->request->service, content);
}

static const char *
draft_path(const Step *step)
{
	return service_draft_path(step->pool, &step->request->service);
}

static void
publish_draft(const Step *step, const TableConfig *config, InstantState state,
			  InstantTime completion)
{
	Instant instant = {step->time, ACTION_CLEAN, state, completion};

	storage_rename(draft_path(step), instant_path(step->pool, config, &instant));
}

static void
save_progress(MemPool *pool, const CleanRequest *request, const CleanProgress *progress)
{
	service_put_file(pool, &request->service, clean_progress_path(pool, request->service.config),
					 clean_progress_encode(pool, progress));
}

static const char *
savepoints_of(MemPool *pool, const Timeline *timeline)
{
	ByteBuf list = buf_new(pool);

	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
		if (instant_has_action(at, ACTION_SAVEPOINT))
		{
			buf_append_text(&list, list.size > 0 ? "," : "");
			buf_append_text(&list, at->time.text);
		}
	return buf_text(&list);
}

/* What, besides further commits, changes the files that are needed. */
static const char *
circumstances_of(MemPool *pool, const Timeline *timeline)
{
	return pool_printf(pool, "%s;%s", savepoints_of(pool, timeline), last_undo_on(timeline).text);
}

static void
request_clean(const LockedTable *table, void *arg)
{
	Step *step = arg;

	if (table->config->version != step->request->service.config->version ||
		strcmp(circumstances_of(step->pool, &table->timeline), step->circumstances) != 0)
		return;
	(void) service_settle_metadata_table(table);
	step->time = service_draw_time(table);
	publish_draft(step, table->config, INSTANT_REQUESTED, (InstantTime){0});
	step->is_done = true;
}

/* Hudi finishes any unfinished clean that it finds, so it may have been quicker. */
static void
complete_clean(const LockedTable *table, void *arg)
{
	const Step *step = arg;
	const Instant *found = timeline_find(&table->timeline, step->time, ACTION_CLEAN);

	if (found == NULL || found->state == INSTANT_COMPLETED)
	{
		storage_remove(draft_path(step));
		return;
	}
	metadata_record_clean(table->pool, service_settle_metadata_table(table), step->time,
						  step->plan);
	publish_draft(step, table->config, INSTANT_COMPLETED, service_draw_completion(table));
}

/* Takes a requested clean to its end. It can be interrupted and repeated. */
static void
carry_out(Step *step, const CleanPlan *plan, Slice encoded, InstantState state)
{
	const TableConfig *config = step->request->service.config;
	int64_t start = milliseconds_on(CLOCK_MONOTONIC);

	step->plan = plan;
	if (state == INSTANT_REQUESTED)
	{
		write_draft(step, encoded);
		publish_draft(step, config, INSTANT_INFLIGHT, (InstantTime){0});
	}
	planned_files_remove(step->pool, config, plan->files, plan->count);
	write_draft(step, clean_metadata_encode(step->pool, plan, step->time,
											milliseconds_on(CLOCK_MONOTONIC) - start));
	service_under_lock(step->pool, &step->request->service, complete_clean, step);
}

uint64_t
clean_finish_interrupted(MemPool *pool, const CleanRequest *request, const Timeline *timeline)
{
	uint64_t removed = 0;

	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
	{
		if (at->state == INSTANT_COMPLETED || !instant_has_action(at, ACTION_CLEAN))
			continue;

		Step step = {.pool = pool_create(pool), .request = request, .time = at->time};
		CleanPlan plan;

		if (clean_plan_read(step.pool, request->service.config, at->time, &plan))
		{
			service_require_metadata_upkeep(&request->service, request->service.config);
			carry_out(&step, &plan, clean_plan_encode(step.pool, request->service.config, &plan),
					  at->state);
			removed += plan.count;
		}
		pool_destroy(step.pool);
	}
	return removed;
}

/* False, with nothing done, if a savepoint, a restore or an upgrade has outdated the plan. */
static bool
clean_files(Step *step, const CleanHorizon *horizon, CleanPlan *plan)
{
	const TableConfig *config = step->request->service.config;
	const Timeline *timeline = &horizon->order.history.timeline;

	service_require_metadata_upkeep(&step->request->service, config);

	/* An earlier clean may have gone further than the options now allow. */
	const Instant *earliest =
		timeline_find(timeline, clean_last_earliest(step->pool, config, timeline), NULL);

	if (earliest == NULL || instant_compare(earliest->time, horizon_earliest(horizon)) < 0)
		earliest = timeline_find(timeline, horizon_earliest(horizon), NULL);
	plan->earliest = earliest->time;
	plan->earliest_action = earliest->action;
	plan->last_commit = committed_writes_last(&horizon->order.history.committed);
	plan->savepoints = savepoints_of(step->pool, timeline);

	Slice encoded = clean_plan_encode(step->pool, config, plan);

	write_draft(step, encoded);
	service_under_lock(step->pool, &step->request->service, request_clean, step);
	if (step->is_done)
		carry_out(step, plan, encoded, INSTANT_REQUESTED);
	return step->is_done;
}

/* Returns whether it got to the end. */
static bool
clean_partitions(MemPool *pool, const CleanRequest *request, const CleanHorizon *horizon,
				 CleanProgress *progress, CleanResult *result)
{
	CleanPlanner *planner = planner_create(pool, horizon, progress->earliest);

	for (const char *partition = planner_next_partition(planner); partition != NULL;)
	{
		Step step = {.pool = pool_create(pool),
					 .request = request,
					 .circumstances = progress->circumstances};
		CleanPlan plan = {0};

		for (; partition != NULL && plan.count < FILES_IN_A_PLAN;
			 partition = planner_next_partition(planner))
		{
			check_cancel();
			if (planner_add_partition(planner, step.pool, partition, &plan) && partition[0] != '\0')
				*POOL_PUSH(pool, progress->emptied, progress->emptied_count) = partition;
		}
		if (plan.count > 0 && !clean_files(&step, horizon, &plan))
			return false;
		result->files_removed += plan.count;
		pool_destroy(step.pool);
	}
	return true;
}

/* A version uses the state of its own time, or the last one that a commit of ours names. */
static void
clean_index(MemPool *pool, const CleanRequest *request, const CleanHorizon *horizon)
{
	const History *history = &horizon->order.history;
	InstantTime *used = POOL_ARRAY(pool, InstantTime, history->count);
	IndexPruning pruning = {
		.earliest = horizon_earliest(horizon), .used = used, .may_be_open = request->has_readers};
	InstantTime named = {0};

	for (size_t i = 0; i < history->count; i++)
	{
		const Commit *commit = &history->commits[i];
		const char *text = commit_extra(commit->metadata, EXTRA_INDEX);

		if (text != NULL)
			(void) instant_parse(slice_of_text(text), &named);
		if ((i + 1 >= horizon->passed ||
			 timeline_find(&history->timeline, commit->time, ACTION_SAVEPOINT) != NULL) &&
			(pruning.used_count == 0 || instant_compare(used[pruning.used_count - 1], named) != 0))
			used[pruning.used_count++] = named;
	}
	record_index_prune(pool, request->service.config->location, &pruning);
}

InstantTime
clean_reached(MemPool *pool, const CleanHorizon *horizon)
{
	CleanProgress progress = clean_progress_read(pool, horizon->order.config);
	const char *circumstances = circumstances_of(pool, &horizon->order.history.timeline);

	return strcmp(progress.circumstances, circumstances) == 0 ? progress.earliest
															  : (InstantTime){0};
}

static bool
is_due(MemPool *pool, const CleanRequest *request, const CleanHorizon *horizon, InstantTime reached)
{
	const Commit *commits = horizon->order.history.commits;
	size_t fresh = 0;
	int64_t age;

	while (fresh < horizon->passed &&
		   instant_compare(commits[horizon->passed - 1 - fresh].time, reached) > 0)
		fresh++;
	return fresh > 0 && (fresh >= request->fewest_commits ||
						 !storage_age(clean_progress_path(pool, request->service.config), &age) ||
						 age >= LONGEST_DELAY_MILLISECONDS);
}

CleanResult
clean_run(MemPool *pool, const CleanRequest *request, const CleanHorizon *horizon)
{
	const Timeline *timeline = &horizon->order.history.timeline;
	const char *circumstances = circumstances_of(pool, timeline);
	CleanProgress progress = clean_progress_read(pool, request->service.config);
	CleanResult result = {.files_removed = clean_finish_interrupted(pool, request, timeline),
						  .was_reached = progress.earliest,
						  .reached = progress.earliest};

	if (strcmp(progress.circumstances, circumstances) != 0)
		progress.earliest = (InstantTime){0};
	progress.circumstances = circumstances;
	if (is_due(pool, request, horizon, progress.earliest) &&
		clean_partitions(pool, request, horizon, &progress, &result))
	{
		clean_index(pool, request, horizon);
		result.reached = progress.earliest = horizon_earliest(horizon);
		save_progress(pool, request, &progress);
	}
	result.has_emptied_partitions = progress.emptied_count > 0;
	return result;
}

/* A write that has begun may have found a partition's marker, and count on it. */
static void
remove_partitions(const LockedTable *table, void *arg)
{
	Step *step = arg;

	for (size_t i = 0; i < table->timeline.count; i++)
		if (table->timeline.instants[i].state != INSTANT_COMPLETED &&
			instant_writes_data(&table->timeline.instants[i]))
			return;
	if (pending_list(step->pool, table->config).count > 0)
		return;

	/* A metadata table lists them, so they are left to Hudi. */
	for (size_t i = 0; i < step->progress->emptied_count && !table->config->has_metadata_table; i++)
		partition_remove_if_empty(step->pool, table->config, step->progress->emptied[i]);
	step->is_done = true;
}

void
clean_remove_emptied_partitions(MemPool *pool, const CleanRequest *request)
{
	CleanProgress progress = clean_progress_read(pool, request->service.config);
	Step step = {.pool = pool, .request = request, .progress = &progress};

	/* The host's commits are waiting, so this must not. */
	if (progress.emptied_count == 0 ||
		table_lock_is_taken(pool, request->service.config, request->service.lock_folder))
		return;
	service_under_lock(pool, &request->service, remove_partitions, &step);
	progress.emptied_count = 0;
	if (step.is_done)
		save_progress(pool, request, &progress);
}

/* Moving the oldest instants from the timeline to its archive. */
#include "engine/services/archival.h"

#include "engine/metadata/tidy.h"
#include "engine/services/archival_plan.h"
#include "engine/services/archive_steps.h"
#include "engine/services/progress.h"
#include "storage/storage.h"

typedef struct Batch
{
	Timeline leaving;
	InstantTime first_kept; /* a commit */
	ArchiveDraft draft;     /* without a path if the archive has them already */
	bool is_done;
} Batch;

static bool
is_completed(const Timeline *timeline, InstantTime time, const char *action)
{
	const Instant *found = timeline_find(timeline, time, action);

	return found != NULL && found->state == INSTANT_COMPLETED;
}

/* Another engine may have archived, restored, saved or upgraded since the batch was chosen. */
static bool
still_holds(const LockedTable *table, const Batch *batch)
{
	const Timeline *timeline = &table->timeline;

	for (size_t i = 0; i < batch->leaving.count; i++)
		if (!is_completed(timeline, batch->leaving.instants[i].time,
						  batch->leaving.instants[i].action))
			return false;
	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
	{
		bool is_early = instant_compare(at->time, batch->first_kept) < 0;

		if (at->state != INSTANT_COMPLETED &&
			(instant_has_action(at, ACTION_RESTORE) || (is_early && instant_writes_data(at))))
			return false;
		if (is_early && instant_has_action(at, ACTION_SAVEPOINT))
			return false;
	}
	return table->config->version == table->service->config->version &&
		   is_completed(timeline, batch->first_kept, NULL);
}

static void
move_batch(const LockedTable *table, void *arg)
{
	Batch *batch = arg;

	if (!still_holds(table, batch))
		return;
	archive_move(table->pool, table->config, batch->leaving, &batch->draft);
	batch->is_done = true;
}

/* Cleaners go on from the last clean, and the last rollback tells versions apart. */
static bool
may_leave_with_commits(const Timeline *timeline, const Instant *instant, const ArchivalPlan *plan)
{
	if (instant->state != INSTANT_COMPLETED ||
		instant_compare(instant->completion, plan->completed_before) >= 0 ||
		!(instant_has_action(instant, ACTION_CLEAN) ||
		  instant_has_action(instant, ACTION_ROLLBACK)))
		return false;
	for (const Instant *at = instant + 1; at < timeline->instants + timeline->count; at++)
		if (at->state == INSTANT_COMPLETED && instant_has_action(at, instant->action))
			return true;
	return false;
}

typedef struct Archival
{
	const Service *service;
	const History *history;
	ArchivalPlan plan;
	InstantTime stored; /* an interrupted run has put the commits up to this into the archive */
	size_t next_instant;
} Archival;

static bool
archive_through(MemPool *pool, Archival *run, size_t commits)
{
	const TableConfig *config = run->service->config;
	const Timeline *timeline = &run->history->timeline;
	InstantTime last = run->history->commits[commits - 1].time;
	Batch batch = {.first_kept = run->history->commits[commits].time};
	Timeline fresh = {0};

	for (size_t i = run->next_instant; instant_compare(timeline->instants[i].time, last) <= 0; i++)
	{
		const Instant *instant = &timeline->instants[i];

		if (instant_is_commit(instant) ? instant->state != INSTANT_COMPLETED
									   : instant_compare(last, run->stored) <= 0 ||
											 !may_leave_with_commits(timeline, instant, &run->plan))
			continue;
		*POOL_PUSH(pool, batch.leaving.instants, batch.leaving.count) = *instant;
		if (!instant_is_commit(instant) || instant_compare(instant->time, run->stored) > 0)
			*POOL_PUSH(pool, fresh.instants, fresh.count) = *instant;
	}
	while (instant_compare(timeline->instants[run->next_instant].time, last) <= 0)
		run->next_instant++;
	batch.draft = archive_draft(pool, run->service, config, fresh);
	service_under_lock(pool, run->service, move_batch, &batch);
	return batch.is_done;
}

static void
store_file_list(MemPool *pool, const Service *service, const CommitOrder *order, size_t commits)
{
	ArchivedFiles list = archival_list_files(pool, order, commits);

	if (!instant_is_set(list.before))
		return;
	service_put_file(pool, service, archived_files_path(pool, service->config),
					 archived_files_encode(pool, &list));
}

static size_t
archive_all(MemPool *pool, const Service *service, CleanHorizon horizon, ArchivalLimits limits)
{
	const TableConfig *config = service->config;
	const History *history = &horizon.order.history;

	if (history->count == 0)
		return 0;
	if (config->has_metadata_table)
		horizon_keep_before(&horizon, metadata_archival_limit(pool, config));

	Archival run = {service, history, archival_plan(pool, horizon, limits), {""}, 0};
	MemPool *scratch = pool_create(pool);
	size_t done = 0;

	store_file_list(scratch, service, &horizon.order, run.plan.commits);
	if (run.plan.commits == 0)
		return 0;
	run.stored = archive_format(config)->last_instant(scratch, config);
	if (!is_completed(&history->timeline, run.stored, NULL))
		run.stored = (InstantTime){0};
	progress_begin_phase("archiving commits", run.plan.commits);
	while (done < run.plan.commits)
	{
		size_t more = LESSER(run.plan.commits - done, ARCHIVE_BATCH);

		pool_reset(scratch);
		if (!archive_through(scratch, &run, done + more))
			break;
		done += more;
		progress_advance(more);
		archive_merge_parts(scratch, service, config);
	}
	pool_destroy(scratch);
	return done;
}

typedef struct ArchivalCall
{
	MemPool *pool;
	const Service *service;
	CleanHorizon horizon;
	ArchivalLimits limits;
	size_t archived;
} ArchivalCall;

static void
try_to_archive(void *arg)
{
	ArchivalCall *call = arg;

	call->archived = archive_all(call->pool, call->service, call->horizon, call->limits);
	horizon_keep_for_savepoints(&call->horizon);
	metadata_tidy(call->pool, call->service, horizon_earliest(&call->horizon),
				  call->limits.fewest_commits);
}

size_t
archival_run(MemPool *pool, const Service *service, CleanHorizon horizon, ArchivalLimits limits)
{
	ArchivalCall call = {pool, service, horizon, limits, 0};
	Failure failure;

	if (attempt(try_to_archive, &call, &failure))
		return call.archived;

	/* It can be stopped in the midst of a large one. */
	storage_remove(service_draft_path(pool, service));
	fail_again(&failure);
}

/* Moving the oldest instants from the timeline to its archive. */
#include "engine/services/archival.h"

#include "engine/services/archival_plan.h"
#include "engine/services/progress.h"
#include "hudi/timeline/archive_format.h"
#include "hudi/timeline/instant_states.h"
#include "storage/storage.h"

/* Writers wait while a batch's files are removed. */
#define COMMITS_IN_A_BATCH 200

/* As in Hudi, so many parts of one level make one of the next. */
#define PARTS_IN_A_MERGE 10
#define HIGHEST_LEVEL 9
#define LARGEST_MERGED_PART (32 * MEGABYTE)

typedef struct Batch
{
	Timeline leaving;
	InstantTime first_kept; /* a commit */
	ArchiveDraft draft;     /* without a path if the archive has them already */
	bool is_done;
} Batch;

static const char *
fresh_draft(MemPool *pool, const Service *service)
{
	service_write_draft(pool, service, slice_of_text(""));
	storage_remove(service_draft_path(pool, service));
	return service_draft_path(pool, service);
}

static bool
is_completed(const Timeline *timeline, InstantTime time, const char *action)
{
	const Instant *found = timeline_find(timeline, time, action);

	return found != NULL && found->state == INSTANT_COMPLETED;
}

static bool
keeps_format(const LockedTable *table)
{
	return table->config->version == table->service->config->version;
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
	return keeps_format(table) && !table->config->has_metadata_table &&
		   is_completed(timeline, batch->first_kept, NULL);
}

/* In this order, no reader finds a gap, nor takes an archived commit for an unfinished one. */
static void
move_batch(const LockedTable *table, void *arg)
{
	Batch *batch = arg;
	const Instant *first = batch->leaving.instants;
	const Instant *end = first + batch->leaving.count;

	if (!still_holds(table, batch))
		return;
	if (batch->draft.path != NULL)
		archive_format(table->config)->publish(table->pool, table->config, &batch->draft);
	for (const Instant *at = first; at < end; at++)
		instant_remove_beginnings(table->pool, table->config, at);
	storage_sync_folder(table->config->timeline_folder);
	for (const Instant *at = first; at < end; at++)
		instant_remove_state(table->pool, table->config, at, INSTANT_COMPLETED);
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
	if (fresh.count > 0)
	{
		batch.draft = (ArchiveDraft){
			.path = fresh_draft(pool, run->service), .first = fresh.instants->time, .last = last};
		archive_format(config)->write(pool, config, fresh, batch.draft.path);
	}
	service_under_lock(pool, run->service, move_batch, &batch);
	return batch.is_done;
}

/* Empty if there are not enough neighbours of one level. */
static ArchiveParts
parts_to_merge(MemPool *pool, const TableConfig *config)
{
	ArchiveParts all = archive_format(config)->list(pool, config);
	size_t first = 0;

	for (size_t i = 0; i < all.count; i++)
	{
		const ArchivePart *part = &all.parts[i];

		if (part->level == NOT_MERGEABLE || part->level == HIGHEST_LEVEL ||
			part->bytes > LARGEST_MERGED_PART)
			first = i + 1;
		else if (part->level != all.parts[first].level)
			first = i;
		else if (i + 1 - first == PARTS_IN_A_MERGE)
			return (ArchiveParts){&all.parts[first], PARTS_IN_A_MERGE};
	}
	return (ArchiveParts){0};
}

static void
publish_merge(const LockedTable *table, void *arg)
{
	Batch *batch = arg;
	ArchiveParts merged = batch->draft.merged;

	if (!keeps_format(table))
		return;

	ArchiveParts due = parts_to_merge(table->pool, table->config);

	for (size_t i = 0; i < merged.count; i++)
		if (i == due.count || strcmp(due.parts[i].name, merged.parts[i].name) != 0 ||
			due.parts[i].bytes != merged.parts[i].bytes)
			return;
	archive_format(table->config)->publish(table->pool, table->config, &batch->draft);
	batch->is_done = true;
}

static void
merge_small_parts(MemPool *pool, const Service *service)
{
	for (Batch batch = {.is_done = true}; batch.is_done; pool_reset(pool))
	{
		batch = (Batch){.draft.merged = parts_to_merge(pool, service->config)};
		if (batch.draft.merged.count == 0)
			return;
		batch.draft.path = fresh_draft(pool, service);
		archive_format(service->config)
			->merge(pool, service->config, batch.draft.merged, batch.draft.path);
		service_under_lock(pool, service, publish_merge, &batch);
	}
}

static void
store_file_list(MemPool *pool, const Service *service, const CommitOrder *order, size_t commits)
{
	ArchivedFiles list = archival_list_files(pool, order, commits);

	if (!instant_is_set(list.before))
		return;
	service_write_draft(pool, service, archived_files_encode(pool, &list));
	storage_rename(service_draft_path(pool, service), archived_files_path(pool, service->config));
}

static size_t
archive_all(MemPool *pool, const Service *service, CleanHorizon horizon, ArchivalLimits limits)
{
	const TableConfig *config = service->config;
	const History *history = &horizon.order.history;

	/* A metadata table counts its entries by the timeline, until Hudi has compacted it. */
	if (config->has_metadata_table || history->count == 0)
		return 0;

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
		size_t more = LESSER(run.plan.commits - done, COMMITS_IN_A_BATCH);

		pool_reset(scratch);
		if (!archive_through(scratch, &run, done + more))
			break;
		done += more;
		progress_advance(more);
		merge_small_parts(scratch, service);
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

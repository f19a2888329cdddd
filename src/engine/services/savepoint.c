/* Savepoints, which keep one version from the cleaner. */
#include "engine/services/savepoint.h"

#include "engine/feed/bounds.h"
#include "engine/feed/retained.h"
#include "hudi/timeline/instant_states.h"
#include "hudi/timeline/restore_instant.h"
#include "storage/storage.h"

#define TIMELINE_HINT "hudi_timeline() lists the table's commits and savepoints."

/* Hudi would undo the writes that began after a compaction, even if they completed before it. */
InstantTime
savepoint_newest_commit(const CommitOrder *order)
{
	InstantTime last = committed_writes_last(&order->history.committed);
	size_t count = order->history.count;

	if (count == 0)
		fail(SQLSTATE_WRONG_STATE, "Hudi table \"%s\" has no commit to save",
			 order->config->location);
	while (commit_is_service(order->commits[count - 1]) &&
		   instant_compare(order->commits[count - 1]->time, last) < 0)
		count--;
	return order->commits[count - 1]->time;
}

/* A service that began earlier changes no row, and at version 6 kept logs may be named for it. */
CommittedWrites
savepoint_version(MemPool *pool, const CommitOrder *order, InstantTime time)
{
	Bound bound = {BOUND_INSTANT, time};
	size_t count = bound_locate(order, bound);
	InstantTime *times = POOL_ARRAY(pool, InstantTime, order->history.count + 1);
	CommittedWrites kept = {.times = times};

	if (!bound_names_commit(order, bound))
		fail_with_hint(SQLSTATE_INVALID_PARAMETER, TIMELINE_HINT,
					   "the timeline of Hudi table \"%s\" has no completed commit %s",
					   order->config->location, time.text);
	for (size_t i = 0; i < order->history.count; i++)
	{
		const Commit *commit = order->commits[i];

		if (i < count || (commit_is_service(commit) && instant_compare(commit->time, time) < 0))
			times[kept.count++] = commit->time;
	}
	instants_sort(times, kept.count, sizeof(InstantTime));
	return commit_order_subset(pool, order, &kept);
}

static void
add_file(MemPool *pool, PlannedFiles *saved, const FileSlice *slice, const char *path)
{
	*POOL_PUSH(pool, saved->files, saved->count) =
		(PlannedFile){slice->partition, file_name_of(path)};
}

static PlannedFiles
files_to_save(MemPool *pool, const CommitOrder *order, const CommittedWrites *version)
{
	FileGroups *groups = version_groups(pool, order, version);
	PlannedFiles saved = {0};

	if (order->history.has_archive && file_groups_lost_files(groups, version))
		fail_history_gone(pool, order, "cleaned");
	for (size_t i = 0; i < file_groups_count(groups); i++)
	{
		const FileSlice *slice = file_groups_slice(pool, groups, i);

		check_cancel();
		if (slice == NULL)
			continue;
		if (!slice_has_files(slice))
			fail_history_gone(pool, order, "cleaned");
		if (slice->path != NULL)
			add_file(pool, &saved, slice, slice->path);
		for (size_t log = 0; log < slice->log_count; log++)
			add_file(pool, &saved, slice, slice->logs[log].path);
	}
	return saved;
}

typedef struct Saving
{
	InstantTime time;
	const Timeline *planned_on;
} Saving;

/* A clean that was not complete when the files were found may yet remove them. */
static void
require_undisturbed(const LockedTable *table, const Saving *saving)
{
	const Timeline *timeline = &table->timeline;
	const Instant *commit = timeline_find(timeline, saving->time, NULL);
	bool is_sound = commit != NULL && commit->state == INSTANT_COMPLETED;

	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
	{
		const Instant *known = timeline_find(saving->planned_on, at->time, at->action);

		if (known != NULL && known->state == INSTANT_COMPLETED)
			continue;
		is_sound &= !instant_has_action(at, ACTION_RESTORE);
		if (instant_has_action(at, ACTION_CLEAN))
			is_sound &= instant_compare(clean_last_earliest(table->pool, table->config, timeline),
										saving->time) <= 0;
	}
	if (!is_sound)
		fail_with_hint(SQLSTATE_WRONG_STATE, "Save a later commit, or retry when that has ended.",
					   "cannot save commit %s of Hudi table \"%s\" while it is being cleaned, "
					   "archived or restored",
					   saving->time.text, table->config->location);
}

/* The completed file comes first and goes last, so that no crash leaves half a savepoint. */
static void
publish_savepoint(const LockedTable *table, void *arg)
{
	const Saving *saving = arg;
	Instant instant = {saving->time, ACTION_SAVEPOINT, INSTANT_COMPLETED, {""}};

	require_undisturbed(table, saving);
	instant.completion = service_draw_completion(table);
	storage_rename(service_draft_path(table->pool, table->service),
				   instant_path(table->pool, table->config, &instant));
	instant.state = INSTANT_INFLIGHT;

	const char *inflight = instant_path(table->pool, table->config, &instant);

	if (!storage_exists(inflight))
		storage_write_file(inflight, slice_of_text(""));
}

bool
savepoint_create(MemPool *pool, const Service *service, const CommitOrder *order, InstantTime time,
				 const char *user)
{
	const Instant *found = timeline_find(&order->history.timeline, time, ACTION_SAVEPOINT);

	if (found != NULL && found->state == INSTANT_COMPLETED)
		return false;

	CommittedWrites version = savepoint_version(pool, order, time);

	bound_require_settled(order, (Bound){BOUND_INSTANT, time});
	bound_require_known(pool, order, (Bound){BOUND_INSTANT, time}, true);
	service_write_draft(pool, service,
						savepoint_encode(pool, user, files_to_save(pool, order, &version)));
	service_under_lock(pool, service, publish_savepoint, &(Saving){time, &order->history.timeline});
	return true;
}

static _Noreturn void
fail_no_savepoint(const TableConfig *config, InstantTime time)
{
	fail_with_hint(SQLSTATE_INVALID_PARAMETER, TIMELINE_HINT,
				   "Hudi table \"%s\" has no savepoint at %s", config->location, time.text);
}

void
savepoint_require(const TableConfig *config, const Timeline *timeline, InstantTime time)
{
	const Instant *found = timeline_find(timeline, time, ACTION_SAVEPOINT);

	if (found == NULL || found->state != INSTANT_COMPLETED)
		fail_no_savepoint(config, time);
}

static void
remove_savepoint(const LockedTable *table, void *arg)
{
	InstantTime time = *(const InstantTime *) arg;
	const Instant *found = timeline_find(&table->timeline, time, ACTION_SAVEPOINT);

	if (found == NULL)
		fail_no_savepoint(table->config, time);
	for (InstantState state = INSTANT_REQUESTED; state <= INSTANT_COMPLETED; state++)
		instant_remove_state(table->pool, table->config, found, state);
}

void
savepoint_drop(MemPool *pool, const Service *service, InstantTime time)
{
	service_under_lock(pool, service, remove_savepoint, &time);
}

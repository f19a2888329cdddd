/* How far back a table's history must stay readable. */
#include "engine/services/clean_horizon.h"

#include "storage/storage.h"

void
horizon_keep_before(CleanHorizon *horizon, InstantTime time)
{
	horizon->passed =
		instant_search(horizon->order.history.commits, horizon->passed, sizeof(Commit), time);
}

void
horizon_keep_through(CleanHorizon *horizon, InstantTime time)
{
	while (horizon->passed > 0 && instant_compare(horizon_earliest(horizon), time) > 0)
		horizon->passed--;
}

/* Version 6 has no times of completion, so the files' ages stand in for them. */
static bool
completed_before_start(const CleanHorizon *horizon, const Commit *commit, const Instant *write)
{
	if (instant_is_set(commit->completion))
		return instant_compare(commit->completion, write->time) < 0;

	const TableConfig *config = horizon->order.config;
	Instant completed = {commit->time, commit->action, INSTANT_COMPLETED, commit->completion};
	Instant requested = {.time = write->time, .action = write->action, .state = INSTANT_REQUESTED};
	int64_t started;
	int64_t ended;

	return !storage_age(instant_path(horizon->pool, config, &requested), &started) ||
		   !storage_age(instant_path(horizon->pool, config, &completed), &ended) ||
		   ended >= started;
}

/* A write, compaction or clustering reads the files that were newest when it began. */
static void
keep_for_write(CleanHorizon *horizon, const Instant *write)
{
	horizon_keep_before(horizon, write->time);
	for (size_t i = 0; i < horizon->passed; i++)
		if (!completed_before_start(horizon, &horizon->order.history.commits[i], write))
			horizon->passed = i;
}

CleanHorizon
horizon_begin(MemPool *pool, const TableConfig *config)
{
	History history = history_read(pool, config, &published_commits);
	CleanHorizon horizon = {pool, commit_order_of(pool, config, history), history.count};
	bool has_met_write = false;

	for (size_t i = 0; i < history.timeline.count; i++)
	{
		const Instant *instant = &history.timeline.instants[i];

		if (instant->state == INSTANT_COMPLETED)
			continue;
		if (instant_has_action(instant, ACTION_RESTORE))
			horizon.passed = 0;
		else if (instant_writes_data(instant) && !has_met_write)
		{
			keep_for_write(&horizon, instant);
			has_met_write = true;
		}
	}
	return horizon;
}

/* A version lasts until the next commit, so that commit's age is the one that counts. */
static void
keep_recent(CleanHorizon *horizon, int64_t milliseconds, const CommittedWrites *except)
{
	if (milliseconds == 0)
		return;

	InstantTime since = timeline_time_ago(horizon->order.config, milliseconds);

	for (size_t i = 0; i < horizon->passed; i++)
	{
		const Commit *commit = &horizon->order.history.commits[i];

		if (instant_compare(commit_position(commit), since) >= 0 &&
			(except == NULL || !write_is_committed(except, commit->time)))
			horizon->passed = i;
	}
}

void
horizon_keep_retained(CleanHorizon *horizon, Retention retention)
{
	size_t count = horizon->order.history.count;

	for (size_t i = 1; i < retention.commits && i <= count; i++)
		horizon_keep_before(horizon, horizon->order.commits[count - i]->time);
	keep_recent(horizon, retention.milliseconds, NULL);
}

void
horizon_keep_for_savepoints(CleanHorizon *horizon)
{
	const Timeline *timeline = &horizon->order.history.timeline;

	for (size_t i = 0; i < timeline->count; i++)
		if (instant_has_action(&timeline->instants[i], ACTION_SAVEPOINT))
			horizon_keep_before(horizon, timeline->instants[i].time);
}

void
horizon_keep_for_consumer(CleanHorizon *horizon, const CommittedWrites *cursor, Retention retention)
{
	keep_recent(horizon, retention.consumer_milliseconds, cursor);
}

void
horizon_keep_for_snapshots(CleanHorizon *horizon, uint64_t cluster, uint64_t oldest, uint64_t next)
{
	const History *history = &horizon->order.history;

	for (const Commit *at = history->commits; at < history->commits + history->count; at++)
	{
		CommitOwner owner;

		if (!extra_owner(at->metadata, &owner) || owner.cluster != cluster ||
			owner.transaction < oldest || owner.transaction >= next)
			continue;

		/* A snapshot that does not see this commit sees none that completed after it. */
		horizon_keep_before(horizon, at->time);
		for (size_t i = 0; i < horizon->passed; i++)
			if (!completed_before(history->commits[i].time, at->time, at->metadata))
				horizon->passed = i;
		return;
	}
}

InstantTime
horizon_earliest(const CleanHorizon *horizon)
{
	return horizon->passed > 0 ? horizon->order.history.commits[horizon->passed - 1].time
							   : (InstantTime){0};
}

bool
horizon_is_reached(const CleanHorizon *horizon, const CommittedWrites *version, InstantTime time)
{
	const History *history = &horizon->order.history;

	for (size_t i = 0; i < history->count && instant_compare(history->commits[i].time, time) <= 0;
		 i++)
		if (!write_is_committed(version, history->commits[i].time) &&
			!commit_is_service(&history->commits[i]))
			return false;
	return !instant_is_set(time) || !history->has_archive ||
		   instant_compare(committed_writes_last(version), history->committed.archived_before) >= 0;
}

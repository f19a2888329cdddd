/* The changes between two versions of a table: which file slices to compare, and whose they are. */
#include "engine/feed/feed.h"

#include "engine/feed/replay.h"
#include "engine/feed/retained.h"
#include "engine/settings.h"
#include "hudi/timeline/archive.h"
#include "index/key_map.h"

typedef struct Feed
{
	MemPool *pool;
	const FeedRequest *request;
	FeedSink sink;
	void *arg;
	const ReplayStep *step;
	Archive *archive;

	/* The last commit that was looked up by its time. */
	FeedChange stamp;

	/* The commits that may have deleted rows; if there are several, which of them deleted a key. */
	const Commit *last_deleter;
	size_t deleter_count;
	KeyMap *deleters; /* positions in the history; NULL until needed */
} Feed;

static FeedChange
change_by(const Commit *commit, const RowDiff *rows)
{
	return (FeedChange){rows, commit->time, commit_position(commit)};
}

static void
emit_commit_change(void *arg, const RowDiff *rows)
{
	Feed *feed = arg;
	FeedChange change = change_by(feed->step->last_writers[rows->pair], rows);

	feed->sink(feed->arg, &change);
}

static void
note_deleter(void *arg, const RowDiff *rows)
{
	Feed *feed = arg;

	if (rows->after == NULL)
		key_map_put(feed->deleters, rows->identity,
					(uint64_t) (feed->step->last_writers[rows->pair] -
								feed->request->window.order->history.commits));
}

static bool
may_delete(const CommitOrder *order, const Commit *commit)
{
	const CommitMetadata *metadata = commit->metadata;
	bool deletes = metadata->replaced_count > 0;

	/* A log's statistics do not count the records that are deletes by their values. */
	for (size_t i = 0; i < metadata->stat_count; i++)
		deletes |= metadata->stats[i].deletes > 0 || write_stat_is_log(&metadata->stats[i]);
	return deletes && commit_may_change_rows(order, commit);
}

typedef bool (*CommitFilter)(const CommitOrder *order, const Commit *commit);

/* Compares the versions before and after each commit that is wanted. */
static void
diff_commits(Feed *feed, ColumnList columns, CommitFilter is_wanted, DiffSink sink)
{
	MemPool *pool = pool_create(feed->pool);
	MemPool *step_pool = pool_create(pool);
	Replay *replay = replay_begin(pool, &feed->request->window, feed->request->table);

	while (replay_commits_left(replay) > 0)
	{
		pool_reset(step_pool);
		if (!is_wanted(feed->request->window.order, replay_commit(replay, 0)))
		{
			replay_skip(replay);
			continue;
		}

		ReplayStep step = replay_step(step_pool, replay, 1);

		step.diff.columns = columns;
		step.diff.deletes_replaced_rows = true;
		feed->step = &step;
		slices_diff(step_pool, &step.diff, sink, feed);
	}
	feed->step = NULL;
	pool_destroy(pool);
}

/* Two versions do not show when a row went, so the commits between them are asked. */
static const Commit *
deleter_of(Feed *feed, const RowDiff *rows)
{
	const FeedRequest *request = feed->request;
	const ReplayStep *step = feed->step;
	uint64_t position;

	if (feed->deleter_count == 1)
		return feed->last_deleter;
	if (feed->deleters == NULL)
	{
		feed->deleters = key_map_create(feed->pool, engine_settings.work_memory);
		diff_commits(feed, rows->record_key.is_null ? request->columns : (ColumnList){0},
					 may_delete, note_deleter);
		feed->step = step;
	}
	return key_map_get(feed->deleters, rows->identity, &position)
			   ? &request->window.order->history.commits[position]
			   : step->last_writers[rows->pair];
}

/* False unless the row's own commit time is that of a commit in the window. */
static bool
find_stamp(Feed *feed, const Cell *row)
{
	const FeedWindow *window = &feed->request->window;
	const History *history = &window->order->history;
	InstantTime time;

	if (!instant_parse(row[META_COMMIT_TIME].bytes, &time))
		return false;
	if (instant_compare(time, feed->stamp.instant) == 0)
		return true;
	if (write_is_committed(&window->start, time))
		return false;

	const Commit *commit = history_find(history, time);

	if (commit != NULL)
		feed->stamp = change_by(commit, NULL);
	else
		feed->stamp = (FeedChange){.instant = time,
								   .position = timeline_has_completion_times(window->order->config)
												   ? archive_completion(feed->archive, time)
												   : time};
	return true;
}

static void
emit_net_change(void *arg, const RowDiff *rows)
{
	Feed *feed = arg;
	const Commit *writer = feed->step->last_writers[rows->pair];
	FeedChange change;

	if (rows->after == NULL && feed->request->omits_deletes)
		return;
	if (rows->after == NULL)
		change = change_by(deleter_of(feed, rows), NULL);
	else if (find_stamp(feed, rows->after))
		change = feed->stamp;
	else if (writer != NULL)
		change = change_by(writer, NULL);
	else
		change.instant = change.position = feed->step->diff.pairs[rows->pair].after->time;
	change.rows = rows;
	feed->sink(feed->arg, &change);
}

/* Compares the versions at the window's ends, without the services that lie there. */
static void
diff_window(Feed *feed)
{
	const FeedRequest *request = feed->request;
	Replay *replay = replay_begin(feed->pool, &request->window, request->table);
	const CommitOrder *order = request->window.order;
	bool is_from_nothing = request->window.start.count == 0;

	while (!is_from_nothing && replay_commits_left(replay) > 0 &&
		   !commit_may_change_rows(order, replay_commit(replay, 0)))
		replay_skip(replay);

	size_t count = replay_commits_left(replay);

	while (!is_from_nothing && count > 0 &&
		   !commit_may_change_rows(order, replay_commit(replay, count - 1)))
		count--;
	if (count == 0)
		return;
	for (size_t i = 0; i < count; i++)
		if (may_delete(order, replay_commit(replay, i)))
		{
			feed->last_deleter = replay_commit(replay, i);
			feed->deleter_count++;
		}

	ReplayStep step = is_from_nothing ? replay_from_nothing(feed->pool, replay)
									  : replay_step(feed->pool, replay, count);

	step.diff.columns = request->columns;
	if (request->mode == FEED_DIFFERENCES)
		step.diff.stamp_count = 0;
	feed->step = &step;
	slices_diff(feed->pool, &step.diff, emit_net_change, feed);
	feed->step = NULL;
}

void
feed_read(MemPool *pool, const FeedRequest *request, FeedSink sink, void *arg)
{
	const FeedWindow *window = &request->window;
	Feed feed = {.pool = pool_create(pool), .request = request, .sink = sink, .arg = arg};

	feed.archive = archive_open(feed.pool, window->order->config);
	if (request->mode != FEED_CDC)
		diff_window(&feed);
	else if (window->start.count > 0 || window->end.count == 0 ||
			 commit_order_is_whole(feed.pool, window->order))
		diff_commits(&feed, request->columns, commit_may_change_rows, emit_commit_change);
	else
		fail_history_gone(feed.pool, window->order, "archived");
	pool_destroy(feed.pool);
}

void
feed_require_resumable(const CommitOrder *order, const CommittedWrites *start)
{
	const History *history = &order->history;
	InstantTime boundary = history->committed.archived_before;
	bool is_archived =
		start->count > 0 && instant_compare(committed_writes_last(start), boundary) < 0;

	for (size_t i = 0; i < start->pending_count; i++)
		is_archived |= instant_compare(start->pending[i], boundary) < 0 &&
					   timeline_find(&history->timeline, start->pending[i], NULL) == NULL;
	if (is_archived && history->has_archive)
		fail_history_gone(order->pool, order, "archived");
	for (size_t i = 0; i < start->count; i++)
	{
		const Instant *found = timeline_find(&history->timeline, start->times[i], NULL);

		if (found != NULL
				? found->state != INSTANT_COMPLETED
				: !history->has_archive || instant_compare(start->times[i], boundary) >= 0)
			fail(SQLSTATE_WRONG_STATE,
				 "Hudi table \"%s\" no longer has commit %s: it has been restored or replaced",
				 order->config->location, start->times[i].text);
	}
}

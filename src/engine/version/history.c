/* The commits of a table that one reader sees. */
#include "engine/version/history.h"

#include "base/hash.h"
#include "engine/version/timeline_start.h"
#include "hudi/timeline/restore_instant.h"
#include "storage/storage.h"

/* A listing is not atomic, so one that does not add up is made again before it counts as damage. */
#define MOST_LISTINGS 20

typedef struct Reading
{
	MemPool *pool;
	const TableConfig *config;
	const Visibility *visibility;
	PendingCommits pending;
	History history;
	InstantTime *times;
	InstantTime *others;
	size_t other_count;
	size_t cache_position;
	Commit barrier; /* the first commit of ours that is not seen, once it has been met */

	/* Why the listing does not add up. */
	const char *bad_path;
	const char *bad_cause;
} Reading;

static bool
sees_published(void *arg, const CommitOwner *owner, InstantTime time, bool published)
{
	return published;
}

const Visibility published_commits = {.sees = sees_published};

static void
doubt(Reading *reading, const Instant *instant, const char *cause)
{
	Instant completed = *instant;

	completed.state = INSTANT_COMPLETED;
	reading->bad_path = instant_path(reading->pool, reading->config, &completed);
	reading->bad_cause = cause;
}

/* Other commits can build on the barrier only if they completed after it. */
static bool
may_be_seen(const Reading *reading, InstantTime time)
{
	const Visibility *visibility = reading->visibility;
	const Commit *barrier = &reading->barrier;

	return (visibility->pinned == NULL || write_is_committed(visibility->pinned, time)) &&
		   (barrier->metadata == NULL || completed_before(time, barrier->time, barrier->metadata));
}

/* The metadata of an inflight instant whose transaction has committed, or else NULL. */
static const CommitMetadata *
unpublished_commit(const Reading *reading, InstantTime time)
{
	const Visibility *visibility = reading->visibility;

	for (size_t i = 0; i < reading->pending.count; i++)
	{
		const PendingCommit *commit = &reading->pending.commits[i];

		if (instant_compare(commit->time, time) == 0 && may_be_seen(reading, time) &&
			visibility->sees(visibility->arg, &commit->owner, time, false))
			return pending_read(reading->pool, commit);
	}
	return NULL;
}

/* NULL unless the reader sees the completed commit. */
static const CommitMetadata *
published_commit(Reading *reading, const Instant *instant, CommitTraits *traits)
{
	const Visibility *visibility = reading->visibility;
	History *history = &reading->history;
	CachedCommit cached;

	if (!table_cache_commit(history->cache, reading->pool, reading->config, instant,
							&reading->cache_position, &cached))
	{
		doubt(reading, instant, "it has vanished from the timeline");
		return NULL;
	}

	if (!may_be_seen(reading, instant->time))
		return NULL;
	*traits = cached.traits;
	if (!cached.is_ours || visibility->sees(visibility->arg, &cached.owner, instant->time, true))
		return cached.metadata;
	if (reading->barrier.metadata == NULL)
		reading->barrier = (Commit){.time = instant->time, .metadata = cached.metadata};
	return NULL;
}

/* Leaving out a commit whose completed file is lost would show old rows. */
static void
check_previous(Reading *reading, InstantTime time)
{
	size_t count = reading->history.count;

	if (count > 0 && instant_compare(time, reading->times[count - 1]) == 0)
		return;

	const Instant *previous = timeline_find(&reading->history.timeline, time, NULL);

	if (previous != NULL && previous->state != INSTANT_COMPLETED)
		doubt(reading, previous, "it is missing, although a later commit builds on it");
}

static void
read_write(Reading *reading, Instant *instant)
{
	History *history = &reading->history;
	const CommitMetadata *metadata = NULL;
	CommitTraits traits = {0};

	if (instant_is_commit(instant) && instant->state == INSTANT_COMPLETED)
		metadata = published_commit(reading, instant, &traits);
	else if (instant_is_commit(instant) &&
			 (metadata = unpublished_commit(reading, instant->time)) != NULL)
		traits = commit_traits_of(metadata);
	if (metadata == NULL)
	{
		*POOL_PUSH(reading->pool, reading->others, reading->other_count) = instant->time;
		return;
	}
	if (reading->other_count > 0)
		check_previous(reading, traits.previous);
	instant->state = INSTANT_COMPLETED;
	reading->times[history->count] = instant->time;
	history->commits[history->count++] =
		(Commit){instant->time, instant->completion, instant->action, metadata, traits};
}

/*
 * Archiving removes the oldest commit first, and its completed file last. So while the first writes
 * are as they were listed, the listing has no gap, and takes no archived commit for a pending one.
 */
static void
check_for_archiving(Reading *reading)
{
	const Timeline *timeline = &reading->history.timeline;
	const Instant *oldest = oldest_unarchived(timeline);

	for (const Instant *at = timeline->instants; oldest != NULL && at <= oldest; at++)
		if (instant_writes_data(at) &&
			!storage_exists(instant_path(reading->pool, reading->config, at)))
			doubt(reading, at, "it has vanished from the timeline");
}

/*
 * In an object store that check is a request, and cannot rest on a survey. But a listing that is
 * the same as one that has passed needs none. Only then has a survey surely found, in the folders
 * that it met first, all that the timeline leads to.
 */
static void
check_remote_listing(Reading *reading)
{
	const Timeline *timeline = &reading->history.timeline;
	uint64_t *whole = table_cache_whole_listing(reading->history.cache);
	uint64_t hash = 1;

	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
		hash = hash_slice(slice_of_text(at->time.text), hash + at->state);
	if (hash != *whole || reading->pending.count > 0)
		storage_end_survey();
	if (hash != *whole)
		check_for_archiving(reading);
	if (reading->bad_path == NULL)
		*whole = hash;
}

/* Hudi never reads the archive to find files, so people delete it, or copy tables without it. */
static bool
may_have_archive(const Reading *reading, InstantTime oldest)
{
	const History *history = &reading->history;

	if (history->archive_has_files || !reading->config->created_by_us ||
		instant_compare(history->commits[0].time, oldest) != 0)
		return true;

	const char *previous = commit_extra(history->commits[0].metadata, EXTRA_PREVIOUS);

	return previous == NULL || previous[0] != '\0';
}

/* A commit that PostgreSQL has made must not go unnoticed if another engine rolls it back. */
static void
require_unpublished_found(const Reading *reading)
{
	const Visibility *visibility = reading->visibility;

	for (size_t i = 0; i < reading->pending.count; i++)
	{
		const PendingCommit *commit = &reading->pending.commits[i];

		if (timeline_find(&reading->history.timeline, commit->time, NULL) == NULL &&
			visibility->sees(visibility->arg, &commit->owner, commit->time, false) &&
			pending_is_prepared(reading->pool, commit))
			pending_fail_overtaken(commit, "another engine has rolled it back");
	}
}

/*
 * Those that began before the barrier and completed after it. A service has built on its index, and
 * the position of a write would put the barrier into windows of changes that do not show it.
 */
static void
hide_late_commits(Reading *reading)
{
	History *history = &reading->history;
	size_t kept = 0;

	for (const Commit *at = history->commits; at < history->commits + history->count; at++)
		if ((commit_is_own_service(at) || instant_is_set(at->completion)) &&
			!may_be_seen(reading, at->time))
			*POOL_PUSH(reading->pool, reading->others, reading->other_count) = at->time;
		else
		{
			reading->times[kept] = at->time;
			history->commits[kept++] = *at;
		}
	history->count = kept;
	instants_sort(reading->others, reading->other_count, sizeof(InstantTime));
}

static void
read_listing(Reading *reading)
{
	MemPool *pool = reading->pool;
	History *history = &reading->history;

	/* In this order, a commit that is published meanwhile shows in one list or the other. */
	reading->pending = pending_list(pool, reading->config);
	history->timeline = timeline_read(pool, reading->config);
	history->cache = table_cache_use(pool, reading->config->location, &history->timeline);
	(storage_is_remote(reading->config->location) ? check_remote_listing
												  : check_for_archiving)(reading);
	restores_withdraw_commits(pool, reading->config, &history->timeline);

	history->commits = POOL_ARRAY(pool, Commit, history->timeline.count);
	reading->times = POOL_ARRAY(pool, InstantTime, history->timeline.count);
	for (size_t i = 0; i < history->timeline.count && reading->bad_path == NULL; i++)
	{
		check_cancel();
		if (instant_writes_data(&history->timeline.instants[i]))
			read_write(reading, &history->timeline.instants[i]);
	}
	if (reading->barrier.metadata != NULL)
		hide_late_commits(reading);
	history->committed = (CommittedWrites){.times = reading->times,
										   .count = history->count,
										   .pending = reading->others,
										   .pending_count = reading->other_count};

	const Instant *oldest = oldest_unarchived(&history->timeline);

	if (reading->bad_path != NULL || oldest == NULL)
		return;
	history->archive_has_files =
		storage_list_unsorted(pool, reading->config->history_folder).count > 0;
	oldest = first_without_gap(pool, reading->config, history, oldest);
	history->whole_from = oldest->time;
	history->has_archive = history->count > 0 && may_have_archive(reading, oldest->time);
	if (history->count > 0)
		history->committed.archived_before = oldest->time;
	else if (reading->barrier.metadata != NULL &&
			 instant_is_set(extra_instant(reading->barrier.metadata, EXTRA_PREVIOUS)))
		fail_version_gone(reading->config, "another engine has archived its commits");
}

static void
require_reaches(const History *history, const TableConfig *config, const CommittedWrites *earlier,
				PendingCommits unpublished)
{
	const Timeline *timeline = &history->timeline;
	InstantTime boundary = history->whole_from;
	InstantTime last = committed_writes_last(earlier);
	bool lost_track =
		earlier->count > 0 ? instant_compare(last, boundary) < 0 : history->archive_has_files;

	for (size_t i = 0; i < earlier->pending_count; i++)
		lost_track |= instant_compare(earlier->pending[i], boundary) < 0 &&
					  timeline_find(timeline, earlier->pending[i], NULL) == NULL;
	if (lost_track)
		fail_version_gone(config, "another engine has archived the commits that followed it");

	/* A commit is seen once its transaction has committed, which is before it has completed. */
	if (pending_find(unpublished, last) != NULL)
		return;

	const Instant *found = timeline_find(timeline, last, NULL);

	/* Commits are undone newest first. */
	if (earlier->count > 0 && (found == NULL || found->state != INSTANT_COMPLETED))
		fail_version_gone(config, "another engine has restored an earlier one");
}

History
history_read(MemPool *pool, const TableConfig *config, const Visibility *visibility)
{
	InstantTime begins_at = {0};

	for (int listings = 1;; listings++)
	{
		Reading reading = {.pool = pool_create(pool), .config = config, .visibility = visibility};

		read_listing(&reading);
		if (reading.bad_path == NULL)
		{
			require_unpublished_found(&reading);
			if (visibility->pinned != NULL && visibility->pinned->count > 0)
				require_reaches(&reading.history, config, visibility->pinned, reading.pending);
			return reading.history;
		}

		const Instant *oldest = oldest_unarchived(&reading.history.timeline);

		/* Archiving is under way, and comes to an end. */
		if (oldest != NULL && instant_compare(oldest->time, begins_at) > 0)
		{
			begins_at = oldest->time;
			listings = 1;
		}
		if (listings == MOST_LISTINGS)
			fail_damaged(reading.bad_path, "%s", reading.bad_cause);
		pool_destroy(reading.pool);
		storage_end_survey();
	}
}

void
history_require_reaches(const History *history, const TableConfig *config,
						const CommittedWrites *earlier)
{
	require_reaches(history, config, earlier, (PendingCommits){0});
}

const Commit *
history_find(const History *history, InstantTime time)
{
	size_t at = instant_search(history->commits, history->count, sizeof(Commit), time);

	return at < history->count && instant_compare(history->commits[at].time, time) == 0
			   ? &history->commits[at]
			   : NULL;
}

FileSlices
history_slices(MemPool *pool, const TableConfig *config, const History *history)
{
	if (history->count == 0)
		return (FileSlices){0};
	return table_cache_slices(history->cache, pool, config,
							  (SliceRequest){.commits = history->commits,
											 .count = history->count,
											 .committed = &history->committed,
											 .has_archive = history->has_archive});
}

InstantTime
last_undo_on(const Timeline *timeline)
{
	for (size_t i = timeline->count; i-- > 0;)
	{
		const Instant *instant = &timeline->instants[i];

		if (instant_has_action(instant, ACTION_RESTORE) ||
			instant_has_action(instant, ACTION_ROLLBACK))
			return instant->time;
	}
	return (InstantTime){0};
}

const Instant *
unfinished_restore_on(const Timeline *timeline)
{
	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
		if (at->state != INSTANT_COMPLETED && instant_has_action(at, ACTION_RESTORE))
			return at;
	return NULL;
}

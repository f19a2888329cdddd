/* Where the archive ends and the timeline begins. */
#include "engine/version/timeline_start.h"

#include "hudi/timeline/archive_format.h"

const Instant *
oldest_unarchived(const Timeline *timeline)
{
	const Instant *found = NULL;

	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
		if (at->state == INSTANT_COMPLETED && instant_is_commit(at))
		{
			found = at;
			if (timeline_find(timeline, at->time, ACTION_SAVEPOINT) == NULL)
				break;
		}
	return found;
}

/* Of a completed commit, whether the reader sees it or not. NULL if it has gone. */
static const CommitMetadata *
metadata_of(MemPool *pool, const TableConfig *config, const History *history,
			const Instant *instant)
{
	const Commit *seen = history_find(history, instant->time);
	size_t position = 0;
	CachedCommit cached;

	if (seen != NULL)
		return seen->metadata;
	return table_cache_commit(history->cache, pool, config, instant, &position, &cached)
			   ? cached.metadata
			   : NULL;
}

/* Whether it is sure that no commit between the two has been archived. */
static bool
follows_at_once(MemPool *pool, const TableConfig *config, const History *history,
				const Instant *saved, const Instant *next)
{
	const CommitMetadata *metadata = metadata_of(pool, config, history, next);

	if (metadata == NULL)
		return false;

	const char *previous = commit_extra(metadata, EXTRA_PREVIOUS);

	if (previous != NULL && strcmp(previous, saved->time.text) == 0)
		return true;
	if (!history->archive_has_files)
		return commit_extra(metadata, EXTRA_SERVICE) != NULL;

	InstantTime last = archive_format(config)->last_instant(pool, config);

	return instant_is_set(last) && instant_compare(last, saved->time) < 0;
}

const Instant *
first_without_gap(MemPool *pool, const TableConfig *config, const History *history,
				  const Instant *oldest)
{
	for (const Instant *at = oldest; at-- > history->timeline.instants;)
		if (at->state == INSTANT_COMPLETED && instant_is_commit(at))
		{
			if (!follows_at_once(pool, config, history, at, oldest))
				break;
			oldest = at;
		}
	return oldest;
}

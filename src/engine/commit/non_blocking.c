/* Hudi's non-blocking concurrency control. */
#include "engine/commit/non_blocking.h"

#include <stdlib.h>

#include "engine/commit/commit_summary.h"
#include "hudi/timeline/heartbeat.h"

const char *
non_blocking_obstacle(const TableConfig *config)
{
	if (!config->merge_on_read)
		return "it is copy-on-write";
	if (!timeline_has_completion_times(config))
		return "its table version is 6";
	if (config->index.type != INDEX_BUCKET)
		return "it has no bucket index";

	/*
	 * Hudi's change query fails on a group of logs alone, and takes overlapping logs for a chain.
	 */
	return config->has_cdc ? "it keeps change logs" : NULL;
}

void
non_blocking_require_possible(const CommitRequest *request)
{
	if (!request->options.is_non_blocking)
		return;

	const TableConfig *config = changes_base(request->changes)->config;
	const char *obstacle = non_blocking_obstacle(config);

	if (obstacle != NULL)
		fail_with_hint(
			SQLSTATE_NOT_SUPPORTED, NON_BLOCKING_HINT,
			"cannot write to Hudi table \"%s\" with concurrency 'non_blocking', because %s",
			config->location, obstacle);
	if (request->truncated != NULL)
		fail_with_hint(SQLSTATE_NOT_SUPPORTED, "Use DELETE.",
					   "cannot truncate Hudi table \"%s\", which has concurrency 'non_blocking'",
					   config->location);
	if (commit_replace_operation(request) != NULL)
		fail_with_hint(SQLSTATE_NOT_SUPPORTED,
					   "Add a condition on a column that is no partition's.",
					   "cannot drop whole partitions of Hudi table \"%s\", which has concurrency "
					   "'non_blocking'",
					   config->location);
}

/* Within one server, writers of a key behave as they do on a heap table. */
bool
logs_may_overlap(const CommitMetadata *ours, const CommitMetadata *theirs)
{
	CommitOwner we;
	CommitOwner they;

	if (commit_extra(ours, EXTRA_NON_BLOCKING) == NULL)
		return false;
	return commit_extra(theirs, EXTRA_OWNER) == NULL ||
		   (extra_owner(ours, &we) && extra_owner(theirs, &they) && we.cluster != they.cluster);
}

/* Its files are removed before the commit that replaced it is archived, and the id is then free. */
void
non_blocking_require_live_groups(MemPool *pool, const PendingCommit *ours, const History *history)
{
	size_t count = ours->metadata->stat_count;
	FileGroupName *written = POOL_ARRAY(pool, FileGroupName, count + 1);

	for (size_t i = 0; i < count; i++)
		written[i] =
			(FileGroupName){ours->metadata->stats[i].partition, ours->metadata->stats[i].file_id};
	qsort(written, count, sizeof(FileGroupName), file_group_compare);
	for (const Commit *at = history->commits; at < history->commits + history->count; at++)
		for (size_t i = 0; i < at->metadata->replaced_count; i++)
			if (bsearch(&at->metadata->replaced[i], written, count, sizeof(FileGroupName),
						file_group_compare) != NULL)
				fail_with_hint(
					SQLSTATE_WRONG_STATE,
					"Write with concurrency 'optimistic', in every engine, until that commit has "
					"been cleaned and archived.",
					"cannot write to file group \"%s\" of Hudi table \"%s\", which commit %s has "
					"replaced",
					at->metadata->replaced[i].file_id, ours->config->location, at->time.text);
}

const Instant *
non_blocking_find_writer(MemPool *pool, const PendingCommit *ours, const Timeline *timeline)
{
	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
		if (at->state != INSTANT_COMPLETED && instant_has_action(at, ACTION_DELTA_COMMIT) &&
			instant_compare(at->time, ours->time) != 0 &&
			heartbeat_is_alive(pool, ours->config, at->time))
			return at;
	return NULL;
}

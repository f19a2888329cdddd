/* A table's commits in an order that later commits only extend. */
#include "engine/feed/commit_order.h"

#include <stdlib.h>

#include "engine/feed/erasure.h"
#include "engine/version/service_notes.h"
#include "hudi/timeline/archive.h"
#include "hudi/timeline/operations.h"
#include "hudi/timeline/plans.h"
#include "storage/storage.h"

/* An erasure stands for the commits before its time, so no other may come before it. */
InstantTime
commit_position(const Commit *commit)
{
	return instant_is_set(commit->completion) && !commit_is_erasure(commit) ? commit->completion
																			: commit->time;
}

bool
commit_is_service(const Commit *commit)
{
	return commit_has_operation(commit->metadata, OPERATION_COMPACT) ||
		   commit_has_operation(commit->metadata, OPERATION_LOG_COMPACT) ||
		   commit_has_operation(commit->metadata, OPERATION_CLUSTER) || commit_is_erasure(commit);
}

bool
commit_may_change_rows(const CommitOrder *order, const Commit *commit)
{
	return !commit_is_service(commit) ||
		   (order->began_amid_write != NULL &&
			order->began_amid_write[commit - order->history.commits] &&
			commit_has_operation(commit->metadata, OPERATION_COMPACT) &&
			!commit_is_erasure(commit));
}

static bool *
find_overlaps(MemPool *pool, const History *history)
{
	bool *began_amid_write = POOL_ARRAY(pool, bool, history->count + 1);
	InstantTime busy_until = {0};

	for (size_t i = 0; i < history->count; i++)
	{
		const Commit *commit = &history->commits[i];

		began_amid_write[i] = instant_compare(busy_until, commit->time) >= 0;
		if (!commit_is_service(commit))
			busy_until = instant_later(busy_until, commit->completion);
	}
	return began_amid_write;
}

/* A commit without a completion time awaits its publication, and has kept Hudi's lock. */
static int
compare_completions(const void *left, const void *right)
{
	const Commit *a = *(const Commit *const *) left;
	const Commit *b = *(const Commit *const *) right;
	int order = instant_is_set(b->completion) - instant_is_set(a->completion);

	if (order == 0)
		order = instant_compare(commit_position(a), commit_position(b));
	return order != 0 ? order : instant_compare(a->time, b->time);
}

static InstantTime
first_prepared_commit(MemPool *pool, const TableConfig *config)
{
	PendingCommits pending = pending_list(pool, config);

	for (size_t i = 0; i < pending.count; i++)
		if (pending_is_prepared(pool, &pending.commits[i]))
			return pending.commits[i].time;
	return (InstantTime){0};
}

/* A service may have completed where the snapshot does not see it, or have been undone just now. */
static bool
may_change_rows(MemPool *pool, const TableConfig *config, const Instant *write)
{
	if (plans_is_service(pool, config, write) ||
		service_commit_is_noted(pool, config->location, write->time))
		return false;

	const char *path = instant_path(pool, config, write);

	if (write->state != INSTANT_COMPLETED)
		return storage_exists(path);

	Commit commit = {.metadata = commit_metadata_read(pool, path)};

	return commit.metadata == NULL || !commit_is_service(&commit);
}

static InstantTime
first_unseen_write(MemPool *pool, const TableConfig *config, const History *history)
{
	for (size_t i = 0; i < history->committed.pending_count; i++)
	{
		const Instant *write =
			timeline_find(&history->timeline, history->committed.pending[i], NULL);

		if (may_change_rows(pool, config, write))
			return write->time;
	}
	return (InstantTime){0};
}

CommitOrder
commit_order_of(MemPool *pool, const TableConfig *config, History history)
{
	CommitOrder order = {.pool = pool,
						 .config = config,
						 .history = history,
						 .commits = POOL_ARRAY(pool, const Commit *, history.count + 1),
						 .settled = history.count};

	for (size_t i = 0; i < history.count; i++)
		order.commits[i] = &history.commits[i];
	if (timeline_has_completion_times(config))
	{
		qsort(order.commits, history.count, sizeof(const Commit *), compare_completions);
		order.began_amid_write = find_overlaps(pool, &history);
		order.unfinished = first_prepared_commit(pool, config);
		return order;
	}
	order.unfinished = first_unseen_write(pool, config, &history);
	if (instant_is_set(order.unfinished))
		order.settled =
			instant_search(history.commits, history.count, sizeof(Commit), order.unfinished);
	return order;
}

/* `chosen` is by the history's commits. */
static CommittedWrites
writes_of(MemPool *pool, const History *history, const bool *chosen)
{
	const CommittedWrites *all = &history->committed;
	InstantTime *times = POOL_ARRAY(pool, InstantTime, all->count + 1);
	InstantTime *others = POOL_ARRAY(pool, InstantTime, all->count + all->pending_count + 1);
	CommittedWrites writes = {
		.times = times, .pending = others, .pending_count = all->pending_count};

	copy_bytes(others, all->pending, all->pending_count * sizeof(InstantTime));
	for (size_t i = 0; i < all->count; i++)
		*(chosen[i] ? &times[writes.count++] : &others[writes.pending_count++]) = all->times[i];
	if (writes.count == 0)
		return (CommittedWrites){0};
	instants_sort(others, writes.pending_count, sizeof(InstantTime));

	/* Archiving steps over a savepoint, whose version has only the archived commits before it. */
	writes.archived_before = instant_compare(times[writes.count - 1], all->archived_before) < 0
								 ? times[writes.count - 1]
								 : all->archived_before;
	return writes;
}

CommittedWrites
commit_order_prefix(MemPool *pool, const CommitOrder *order, size_t count)
{
	bool *chosen = POOL_ARRAY(pool, bool, order->history.count + 1);

	for (size_t i = 0; i < count; i++)
		chosen[order->commits[i] - order->history.commits] = true;
	return writes_of(pool, &order->history, chosen);
}

CommittedWrites
commit_order_subset(MemPool *pool, const CommitOrder *order, const CommittedWrites *writes)
{
	bool *chosen = POOL_ARRAY(pool, bool, order->history.count + 1);

	for (size_t i = 0; i < order->history.count; i++)
		chosen[i] = write_is_committed(writes, order->history.commits[i].time);
	return writes_of(pool, &order->history, chosen);
}

size_t
commit_order_past_archive(MemPool *pool, const CommitOrder *order)
{
	const History *history = &order->history;
	InstantTime last_archived = {0};
	size_t count = 0;

	if (!history->has_archive)
		return 0;
	if (timeline_has_completion_times(order->config) && history->archive_has_files)
		last_archived = archive_last_completion(archive_open(pool, order->config));
	while (count < history->count)
	{
		const Commit *commit = order->commits[count++];

		if (instant_compare(commit->time, history->committed.archived_before) >= 0 &&
			instant_compare(commit_position(commit), last_archived) >= 0)
			break;
	}
	return count;
}

/* People delete the archive, so the files have a say too. */
bool
commit_order_is_whole(MemPool *pool, const CommitOrder *order)
{
	const History *history = &order->history;

	if (!history->has_archive)
		return true;
	if (history->archive_has_files || commit_is_erasure(&history->commits[0]))
		return false;

	MemPool *scratch = pool_create(pool);
	FileGroups *archived =
		file_groups_after(scratch, order->config,
						  &(SliceRequest){.committed = &history->committed, .has_archive = true});
	bool is_whole = file_groups_count(archived) == 0;

	for (size_t i = 0; is_whole && i < history->count; i++)
		is_whole =
			!file_groups_lost_files_to(archived, &history->committed, history->commits[i].metadata);
	pool_destroy(scratch);
	return is_whole;
}

/* How far back a table's history can be read. */
#include "engine/feed/retained.h"

#include "storage/storage.h"

FileGroups *
version_groups(MemPool *pool, const CommitOrder *order, const CommittedWrites *writes)
{
	const History *history = &order->history;
	FileGroups *groups = file_groups_after(
		pool, order->config,
		&(SliceRequest){.committed = writes,
						.has_archive = history->has_archive && writes->count > 0});

	for (size_t i = 0; i < history->count; i++)
		if (write_is_committed(writes, history->commits[i].time))
			file_groups_apply(groups, &history->commits[i]);
	return groups;
}

bool
slice_has_files(const FileSlice *slice)
{
	if (slice == NULL)
		return true;
	for (size_t i = 0; i < slice->log_count; i++)
		if (!storage_exists(slice->logs[i].path))
			return false;
	return slice->path == NULL || storage_exists(slice->path);
}

static bool
lacks_slice(MemPool *scratch, FileGroups *groups, FileGroupName name)
{
	pool_reset(scratch);
	return !slice_has_files(file_groups_slice(scratch, groups, file_groups_number(groups, name)));
}

/* A missing file that nothing has superseded is damage, and not cleaning. */
static bool
superseded_files_are_gone(MemPool *scratch, FileGroups *groups, const CommitMetadata *metadata)
{
	for (const WriteStat *stat = metadata->stats; stat < metadata->stats + metadata->stat_count;
		 stat++)
		if (!write_stat_is_log(stat) &&
			lacks_slice(scratch, groups, (FileGroupName){stat->partition, stat->file_id}))
			return true;
	for (size_t i = 0; i < metadata->replaced_count; i++)
		if (lacks_slice(scratch, groups, metadata->replaced[i]))
			return true;
	return false;
}

size_t
earliest_retained(MemPool *parent, const CommitOrder *order)
{
	MemPool *pool = pool_create(parent);
	MemPool *scratch = pool_create(pool);
	size_t first = commit_order_is_whole(pool, order) ? 0 : commit_order_past_archive(pool, order);
	CommittedWrites writes = commit_order_prefix(pool, order, first);
	FileGroups *groups = version_groups(pool, order, &writes);
	size_t earliest = first;

	for (size_t i = first; i < order->history.count; i++)
	{
		const Commit *commit = order->commits[i];

		check_cancel();
		if (superseded_files_are_gone(scratch, groups, commit->metadata) ||
			(first > 0 && file_groups_lost_files_to(groups, &writes, commit->metadata)))
			earliest = i + 1;
		file_groups_apply(groups, commit);
	}
	pool_destroy(pool);
	return earliest;
}

void
fail_history_gone(MemPool *pool, const CommitOrder *order, const char *cause)
{
	size_t count = earliest_retained(pool, order);

	fail_with_hint(
		SQLSTATE_WRONG_STATE,
		"Mode latest_state from 'earliest' gives the whole table. The options "
		"retain_commits and retain_for keep more history.",
		"the history of Hudi table \"%s\" that this needs has been %s: the earliest usable "
		"instant is %s",
		order->config->location, cause,
		count > 0 ? order->commits[count - 1]->time.text : "'earliest'");
}

/* What may leave the timeline, and what then stands in for it. */
#include "engine/services/archival_plan.h"

#include <stdlib.h>

#include "engine/services/clean.h"
#include "engine/version/authorship.h"
#include "hudi/log/log_file.h"
#include "hudi/timeline/data_folders.h"

/* Services do not carry the schema, nor all that our commits pass on to each other. */
static size_t
commits_before_last_write(const History *history)
{
	size_t count = history->count;

	while (count > 0 && commit_is_service(&history->commits[count - 1]))
		count--;
	return count > 0 ? count - 1 : 0;
}

static bool
partition_has_any_of(MemPool *pool, const TableConfig *config, const FileGroupName *groups,
					 size_t count)
{
	FolderListing listing =
		storage_list_unsorted(pool, partition_folder(pool, config, groups->partition));

	for (size_t i = 0; i < listing.count; i++)
	{
		DataFile file;

		if (!data_file_parse(listing.entries[i].name, &file) || file.kind == DATA_CHANGE_LOG)
			continue;

		FileGroupName name = {groups->partition,
							  pool_strndup(pool, file.file_id.data, file.file_id.size)};

		if (bsearch(&name, groups, count, sizeof(name), file_group_compare) != NULL)
			return true;
	}
	return false;
}

/* Without its commit they would be live again, so the cleaner's word is not enough. */
static bool
has_replaced_files(MemPool *pool, const TableConfig *config, const CommitMetadata *metadata)
{
	size_t count = metadata->replaced_count;
	FileGroupName *groups = POOL_ARRAY(pool, FileGroupName, count + 1);

	copy_bytes(groups, metadata->replaced, count * sizeof(FileGroupName));
	qsort(groups, count, sizeof(FileGroupName), file_group_compare);
	for (size_t first = 0, end = 0; first < count; first = end)
	{
		check_cancel();
		while (end < count && strcmp(groups[end].partition, groups[first].partition) == 0)
			end++;
		if (partition_has_any_of(pool, config, &groups[first], end - first))
			return true;
	}
	return false;
}

static size_t
commits_before_replaced_files(MemPool *pool, const CommitOrder *order, size_t most)
{
	MemPool *scratch = pool_create(pool);
	size_t count = 0;

	for (; count < most; count++, pool_reset(scratch))
		if (has_replaced_files(scratch, order->config, order->history.commits[count].metadata))
			break;
	pool_destroy(scratch);
	return count;
}

ArchivalPlan
archival_plan(MemPool *pool, CleanHorizon horizon, ArchivalLimits limits)
{
	const History *history = &horizon.order.history;
	ArchivalPlan plan = {0};

	horizon_keep_for_savepoints(&horizon);
	horizon_keep_through(&horizon, clean_reached(pool, &horizon));
	if (horizon.passed == 0 || history->count <= limits.kept_commits)
		return plan;

	size_t most = LESSER(LESSER(horizon.passed - 1, history->count - limits.kept_commits),
						 commits_before_last_write(history));

	/* The oldest version to keep is known by the commit of it that completed last. */
	for (size_t i = 0; i < horizon.passed; i++)
		plan.completed_before =
			instant_later(plan.completed_before, commit_position(&history->commits[i]));
	while (plan.commits < most && instant_compare(commit_position(&history->commits[plan.commits]),
												  plan.completed_before) < 0)
		plan.commits++;
	if (plan.commits >= limits.fewest_commits)
		plan.commits = commits_before_replaced_files(pool, &horizon.order, plan.commits);
	if (plan.commits < limits.fewest_commits)
		plan.commits = 0;
	return plan;
}

/* A log that only a listing has shown may be a later write's: version 6 names it for its slice. */
static bool
settle_listed_log(MemPool *pool, const TableConfig *config, InstantTime before, WriteStat *stat)
{
	LogFile file = {.path = pool_printf(pool, "%s/%s", config->location, stat->path)};
	LogBlocks list = {0};
	bool is_archived = false;

	log_file_list_blocks(pool, &file, &list);
	for (const LogBlock *block = list.blocks; block < list.blocks + list.count; block++)
	{
		InstantTime write = block->type == LOG_COMMAND ? block->rolls_back : block->time;

		if (!instant_is_set(write) || instant_compare(write, before) >= 0)
			continue;
		is_archived = true;
		if (block->type != LOG_COMMAND)
			stat->bytes = block->end;
	}
	return is_archived;
}

static void
settle_listed_logs(MemPool *pool, const TableConfig *config, ArchivedFiles *list)
{
	MemPool *scratch = pool_create(pool);
	size_t kept = 0;

	for (ArchivedFile *file = list->files; file < list->files + list->count; file++)
	{
		check_cancel();
		pool_reset(scratch);
		if (file->stat.bytes > 0 || !write_stat_is_log(&file->stat) ||
			settle_listed_log(scratch, config, list->before, &file->stat))
			list->files[kept++] = *file;
	}
	list->count = kept;
	pool_destroy(scratch);
}

ArchivedFiles
archival_list_files(MemPool *pool, const CommitOrder *order, size_t count)
{
	const TableConfig *config = order->config;
	const History *history = &order->history;
	const CommittedWrites *committed = &history->committed;
	bool has_archived =
		history->has_archive && (history->archive_has_files || config->created_by_us);

	/* Where Hudi could append to a log, it voids a failed write's blocks in a file of no commit. */
	if (config->merge_on_read && !config->created_by_us && !timeline_has_completion_times(config))
		return (ArchivedFiles){0};
	if (count == 0 && !has_archived)
		return (ArchivedFiles){0};

	ArchivedFiles list = {.before = history->commits[count].time};

	if (!archived_files_serve(list.before, committed) ||
		instant_compare(archived_files_read(pool, config, committed).before, list.before) >= 0)
		return (ArchivedFiles){0};
	list.are_own = history_is_wholly_own(pool, config, history);
	file_groups_list(file_groups_after(pool, config,
									   &(SliceRequest){.commits = history->commits,
													   .count = count,
													   .committed = committed,
													   .has_archive = history->has_archive}),
					 EXTRA_INDEX, &list);
	settle_listed_logs(pool, config, &list);
	return list;
}

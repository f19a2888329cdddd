/* Finding the data files that no version from the horizon on reads, and no savepoint. */
#include "engine/services/clean_planner.h"

#include <stdlib.h>

#include "engine/services/checked_texts.h"
#include "hudi/timeline/archive.h"
#include "hudi/timeline/data_folders.h"
#include "hudi/timeline/instant_file.h"
#include "storage/storage.h"

typedef struct ReplacedGroup
{
	FileGroupName name;
	InstantTime time;
} ReplacedGroup;

struct CleanPlanner
{
	MemPool *pool;
	const TableConfig *config;
	const History *history;
	Archive *archive;
	InstantTime earliest;
	Texts partitions;
	size_t next_partition;
	ReplacedGroup *replaced; /* sorted by name */
	size_t replaced_count;
	InstantTime *savepoints; /* rising */
	size_t savepoint_count;
	Texts saved_names; /* of the files that the savepoints list */
};

/* A data file, and the time of its slice's base file, which is empty if there is none. */
typedef struct SlicedFile
{
	DataFile file;
	InstantTime slice;
} SlicedFile;

static int
compare_texts(const void *left, const void *right)
{
	return strcmp(*(const char *const *) left, *(const char *const *) right);
}

static void
add_text(MemPool *pool, Texts *list, const char *text)
{
	*POOL_PUSH(pool, list->texts, list->count) = text;
}

static void
sort_distinct(Texts *list)
{
	size_t kept = 0;

	if (list->count > 1)
		qsort((void *) list->texts, list->count, sizeof(char *), compare_texts);
	for (size_t i = 0; i < list->count; i++)
		if (kept == 0 || strcmp(list->texts[kept - 1], list->texts[i]) != 0)
			list->texts[kept++] = list->texts[i];
	list->count = kept;
}

static void
add_savepoint(CleanPlanner *planner, const Instant *savepoint)
{
	MemPool *pool = planner->pool;

	*POOL_PUSH(pool, planner->savepoints, planner->savepoint_count) = savepoint->time;
	if (savepoint->state != INSTANT_COMPLETED)
		return;

	const char *path = instant_path(pool, planner->config, savepoint);
	struct json_object *partitions = jsonc_member(instant_file_read(pool, path, true),
												  "partitionMetadata", json_type_object, path);

	if (partitions == NULL)
		return;
	json_object_object_foreach(partitions, partition, saved)
	{
		struct json_object *names = jsonc_member(saved, "savepointDataFile", json_type_array, path);

		for (size_t i = 0; names != NULL && i < json_object_array_length(names); i++)
			add_text(pool, &planner->saved_names,
					 jsonc_text(json_object_array_get_idx(names, i), partition, path));
	}
}

/* A log supersedes nothing, and neither does a group's first base file unless logs came first. */
static void
add_partitions(CleanPlanner *planner, const CommitMetadata *metadata)
{
	for (const WriteStat *at = metadata->stats; at < metadata->stats + metadata->stat_count; at++)
		if (!write_stat_is_log(at) &&
			(instant_is_set(at->previous) || planner->config->merge_on_read))
			add_text(planner->pool, &planner->partitions, at->partition);
	for (size_t i = 0; i < metadata->replaced_count; i++)
		add_text(planner->pool, &planner->partitions, metadata->replaced[i].partition);
}

/* Those that an earlier clean has passed count too: a compaction may have ended on one since. */
static void
add_replaced_groups(CleanPlanner *planner, const Commit *commit)
{
	for (size_t i = 0; i < commit->metadata->replaced_count; i++)
		*POOL_PUSH(planner->pool, planner->replaced, planner->replaced_count) =
			(ReplacedGroup){commit->metadata->replaced[i], commit->time};
}

CleanPlanner *
planner_create(MemPool *pool, const CleanHorizon *horizon, InstantTime since)
{
	const History *history = &horizon->order.history;
	CleanPlanner *planner = POOL_NEW(pool, CleanPlanner);

	*planner = (CleanPlanner){.pool = pool,
							  .config = horizon->order.config,
							  .history = history,
							  .archive = archive_open(pool, horizon->order.config),
							  .earliest = horizon_earliest(horizon)};
	for (size_t i = 0; i < history->timeline.count; i++)
		if (instant_has_action(&history->timeline.instants[i], ACTION_SAVEPOINT))
			add_savepoint(planner, &history->timeline.instants[i]);
	for (size_t i = 0; i < horizon->passed; i++)
	{
		add_replaced_groups(planner, &history->commits[i]);
		if (instant_compare(history->commits[i].time, since) > 0)
			add_partitions(planner, history->commits[i].metadata);
	}

	/* Nothing tells where archived commits wrote. */
	if (history->has_archive && instant_compare(since, history->committed.archived_before) < 0)
		planner->partitions.texts =
			data_folders_partitions(pool, planner->config, &planner->partitions.count);
	sort_distinct(&planner->partitions);
	sort_distinct(&planner->saved_names);
	if (planner->replaced_count > 1)
		qsort(planner->replaced, planner->replaced_count, sizeof(ReplacedGroup),
			  file_group_compare);
	return planner;
}

const char *
planner_next_partition(CleanPlanner *planner)
{
	while (planner->next_partition < planner->partitions.count)
	{
		const char *partition = planner->partitions.texts[planner->next_partition++];

		if (path_is_inside_table(partition))
			return partition;
	}
	return NULL;
}

/*
 * From version 8 a log is named for its write, and follows the newest base file that was begun
 * before that write completed. An older log is named for its base file, and gets the same answer.
 */
static InstantTime
placement_of(const CleanPlanner *planner, const DataFile *file)
{
	if (file->kind != DATA_LOG || !timeline_has_completion_times(planner->config))
		return file->time;

	const Instant *write = timeline_find(&planner->history->timeline, file->time, NULL);

	return instant_later(file->time, write != NULL
										 ? write->completion
										 : archive_completion(planner->archive, file->time));
}

static int
compare_files(const void *left, const void *right)
{
	const SlicedFile *a = left;
	const SlicedFile *b = right;
	int order = slice_compare(a->file.file_id, b->file.file_id);

	if (order == 0)
		order = instant_compare(a->slice, b->slice);
	return order != 0 ? order : (int) a->file.kind - (int) b->file.kind;
}

/* The files of the commits up to the horizon: by group, then by slice, with the base file first. */
static SlicedFile *
list_slices(const CleanPlanner *planner, MemPool *pool, const char *partition, size_t *count,
			size_t *others)
{
	FolderListing listing =
		storage_list_unsorted(pool, partition_folder(pool, planner->config, partition));
	SlicedFile *files = POOL_ARRAY(pool, SlicedFile, listing.count + 1);

	for (size_t i = 0; i < listing.count; i++)
	{
		DataFile file;

		if (listing.entries[i].is_folder || !data_file_parse(listing.entries[i].name, &file))
			continue;
		if (instant_compare(file.time, planner->earliest) > 0 ||
			(file.kind == DATA_BASE &&
			 !write_is_committed(&planner->history->committed, file.time)))
			++*others;
		else
			files[(*count)++] = (SlicedFile){file, placement_of(planner, &file)};
	}
	qsort(files, *count, sizeof(SlicedFile), compare_files);
	for (size_t i = 0; i < *count; i++)
		if (files[i].file.kind != DATA_BASE)
			files[i].slice = i > 0 && slice_equal(files[i].file.file_id, files[i - 1].file.file_id)
								 ? files[i - 1].slice
								 : (InstantTime){0};
	return files;
}

/* Empty unless a commit up to the horizon has replaced the group. */
static InstantTime
replaced_at(const CleanPlanner *planner, MemPool *pool, const char *partition, Slice file_id)
{
	if (planner->replaced_count == 0)
		return (InstantTime){0};

	FileGroupName name = {partition, pool_strndup(pool, file_id.data, file_id.size)};
	const ReplacedGroup *found = bsearch(&name, planner->replaced, planner->replaced_count,
										 sizeof(ReplacedGroup), file_group_compare);

	return found != NULL ? found->time : (InstantTime){0};
}

/* A savepoint's list can differ from its time's slices, where commits completed out of order. */
static bool
is_saved(const CleanPlanner *planner, const SlicedFile *first, const SlicedFile *end,
		 InstantTime superseded)
{
	const Texts *saved = &planner->saved_names;
	size_t at = instant_search(planner->savepoints, planner->savepoint_count, sizeof(InstantTime),
							   first->slice);

	if (at < planner->savepoint_count && instant_compare(planner->savepoints[at], superseded) < 0)
		return true;
	for (; saved->count > 0 && first < end; first++)
		if (bsearch((const void *) &first->file.name, (const void *) saved->texts, saved->count,
					sizeof(char *), compare_texts) != NULL)
			return true;
	return false;
}

bool
planner_add_partition(CleanPlanner *planner, MemPool *pool, const char *partition, CleanPlan *plan)
{
	MemPool *scratch = pool_create(pool);
	size_t count = 0;
	size_t left = 0;
	const SlicedFile *files = list_slices(planner, scratch, partition, &count, &left);

	for (const SlicedFile *first = files, *end = files; first < files + count; first = end)
	{
		InstantTime superseded = {0};

		while (end < files + count && slice_equal(end->file.file_id, first->file.file_id) &&
			   !instant_is_set(superseded))
			if (instant_compare(end->slice, first->slice) == 0)
				end++;
			else
				superseded = end->slice;
		if (!instant_is_set(superseded))
			superseded = replaced_at(planner, scratch, partition, first->file.file_id);
		if (!instant_is_set(superseded) || is_saved(planner, first, end, superseded))
		{
			left++;
			continue;
		}
		for (const SlicedFile *at = first; at < end; at++)
			*POOL_PUSH(pool, plan->files, plan->count) =
				(PlannedFile){partition, pool_strdup(pool, at->file.name)};
	}
	pool_destroy(scratch);
	return left == 0;
}

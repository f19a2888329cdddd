/* Giving file groups their next base files under a service's commit. */
#include "engine/services/rewrite_commit.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "engine/commit/apply_index.h"
#include "engine/services/progress.h"
#include "engine/settings.h"
#include "engine/version/group_names.h"
#include "hudi/timeline/markers.h"

typedef struct Writing
{
	MemPool *pool;
	const ChangeSet *changes;
	InstantTime time;
	WriteOptions options;
	WrittenFile **files;
} Writing;

TableVersion *
version_of_slices(MemPool *pool, TableVersion *version, FileSlices slices)
{
	TableVersion *part = version_create(pool);

	version_retain(part->pool, version);
	part->config = version->config;
	part->schema = version->schema;
	part->keys = version->keys;
	part->time = version->time;
	part->committed = version->committed;
	part->groups = slices.slices;
	part->group_count = (uint32_t) slices.count;
	part->index = version_blank_index(part->pool, part, 0);
	return part;
}

/* A group's number is also its task's, so that its file's name is known beforehand. */
static void
write_one_group(void *arg, size_t group)
{
	const Writing *writing = arg;
	WriteJob job = {.changes = writing->changes,
					.time = writing->time,
					.options = writing->options,
					.writes_every_group = true,
					.next_task = (unsigned) group};

	writing->files[group] = write_group(pool_create(writing->pool), &job, (uint32_t) group, NULL);
	progress_advance(1);
}

/* Hudi's rollback removes no file that lacks one, and its own run would then meet ours. */
static void
write_markers(MemPool *parent, const TableVersion *source, InstantTime time)
{
	MemPool *pool = pool_create(parent);

	for (uint32_t group = 0; group < source->group_count; group++)
	{
		const FileSlice *slice = &source->groups[group];
		const char *folder = marker_write(pool, source->config, time, slice->partition,
										  base_file_name(pool, slice->file_id, group, time));

		if (group + 1 == source->group_count || strcmp(slice[1].partition, slice->partition) != 0)
			storage_sync_folder(folder);
		check_cancel();
		pool_reset(pool);
	}
	pool_destroy(pool);
}

static int
compare_partitions(const void *a, const void *b)
{
	return strcmp((*(WrittenFile *const *) a)->stat.partition,
				  (*(WrittenFile *const *) b)->stat.partition);
}

Rewrite
rewrite_groups(const ServiceCommit *commit, TableVersion *source, WriteOptions options)
{
	MemPool *pool = commit->pool;
	Writing writing = {pool, change_set_create(pool, source), commit->time, options,
					   POOL_ARRAY(pool, WrittenFile *, source->group_count + 1)};
	Rewrite rewrite = {source, writing.files, source->group_count};

	storage_pace_writes(pool);
	progress_begin_phase("rewriting files", source->group_count);
	write_markers(pool, source, commit->time);
	parallel_for(source->group_count, write_one_group, &writing);

	qsort((void *) rewrite.files, rewrite.count, sizeof(WrittenFile *), compare_partitions);
	for (size_t i = 0; i < rewrite.count; i++)
	{
		check_cancel();
		if (i == 0 ||
			compare_partitions((void *) &rewrite.files[i - 1], (void *) &rewrite.files[i]) != 0)
			storage_sync_folder(
				partition_folder(pool, source->config, rewrite.files[i]->stat.partition));
	}
	return rewrite;
}

CommitMetadata
rewrite_describe(MemPool *pool, const Rewrite *rewrite, const char *operation)
{
	CommitMetadata metadata = {.operation = operation};
	WriterStats total = {0};

	for (size_t i = 0; i < rewrite->count; i++)
	{
		const WrittenFile *file = rewrite->files[i];
		WriteStat *stat = POOL_PUSH(pool, metadata.stats, metadata.stat_count);

		*stat = file->stat;
		stat->updates = file->rows_edited;
		stat->deletes = file->rows_removed;
		stat->inserts = file->log_only_rows;
		total.pages_copied += file->pages.pages_copied;
		total.pages_rewritten += file->pages.pages_rewritten;
	}
	extra_add_count(pool, &metadata, EXTRA_PAGES_COPIED, total.pages_copied);
	extra_add_count(pool, &metadata, EXTRA_PAGES_REWRITTEN, total.pages_rewritten);
	return metadata;
}

InstantTime
rewrite_store_index(const ServiceCommit *commit, const Rewrite *rewrite, const TableVersion *head)
{
	const IndexState *stored = record_index_info(head->index);

	if (!instant_is_set(stored->time))
		return (InstantTime){0};

	MemPool *pool = pool_create(commit->pool);
	InstantTime name = service_state_name(commit, head);
	IndexUpdate *update = index_update_begin(pool, head->index, name);
	GroupNames *names = group_names_of(pool, head);
	bool has_keys = stored->key_format[0] != '\0' &&
					strcmp(stored->key_format, index_key_format(pool, head->keys)) == 0;
	KeySorter *keys = NULL;

	index_note_file_times(update, head);
	for (size_t i = 0; i < rewrite->count; i++)
	{
		WrittenFile *file = rewrite->files[i];
		uint32_t group = group_names_find(names, file->stat.partition, file->stat.file_id);

		if (group == NO_GROUP ||
			!slices_share_base_file(&head->groups[group], &rewrite->source->groups[file->group]))
			continue;
		index_follow_file(update, head->index, group, file, commit->time);
		if (!has_keys || file->log_only_rows == 0)
			continue;
		if (keys == NULL)
			keys = key_sorter_create(pool, engine_settings.work_memory);
		index_add_log_only_keys(pool, head, file, group, keys);
	}
	if (keys != NULL)
		index_update_finish_anew(update, keys);
	else
		index_update_finish(update, NULL, NULL, NULL);
	pool_destroy(pool);
	return name;
}

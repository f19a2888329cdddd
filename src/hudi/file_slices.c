/* Which base files make up a table after a given run of commits. */
#include "hudi/file_slices.h"

#include <stdlib.h>

#include "base/hash.h"
#include "hudi/data_folders.h"
#include "parquet/reader.h"

typedef struct FileGroup
{
	FileGroupName name;
	size_t birth;          /* how many groups were met before it */
	InstantTime time;      /* of its newest file */
	const char *path;      /* of that file, relative to the table */
	const WriteStat *stat; /* NULL if the file's commit is archived */
	bool replaced;
} FileGroup;

typedef struct FileGroups
{
	MemPool *pool;
	FileGroup *groups;
	size_t count;
	size_t *slots; /* a hash table of positions in `groups`, plus one */
	size_t slot_count;
} FileGroups;

static size_t *
find_slot(const FileGroups *all, FileGroupName name)
{
	uint64_t hash =
		hash_slice(slice_of_text(name.file_id), 0) ^ hash_slice(slice_of_text(name.partition), 0);

	for (;; hash++)
	{
		size_t *slot = &all->slots[hash & (all->slot_count - 1)];

		if (*slot == 0 || (strcmp(all->groups[*slot - 1].name.file_id, name.file_id) == 0 &&
						   strcmp(all->groups[*slot - 1].name.partition, name.partition) == 0))
			return slot;
	}
}

static FileGroup *
group_named(FileGroups *all, FileGroupName name)
{
	if (all->count * 2 >= all->slot_count)
	{
		all->slot_count = GREATER(all->slot_count * 4, 64);
		all->slots = POOL_ARRAY(all->pool, size_t, all->slot_count);
		for (size_t i = 0; i < all->count; i++)
			*find_slot(all, all->groups[i].name) = i + 1;
	}

	size_t *slot = find_slot(all, name);

	if (*slot == 0)
	{
		FileGroup group = {.name = name, .birth = all->count};

		*POOL_PUSH(all->pool, all->groups, all->count) = group;
		*slot = all->count;
	}
	return &all->groups[*slot - 1];
}

static void
offer_file(FileGroup *group, InstantTime time, const char *path, const WriteStat *stat)
{
	if (instant_compare(time, group->time) < 0)
		return;
	group->time = time;
	group->path = path;
	group->stat = stat;
}

/* The position of the first instant at or after the time. */
static size_t
find_instant(const Timeline *timeline, InstantTime time)
{
	size_t low = 0;

	for (size_t high = timeline->count; low < high;)
	{
		size_t middle = low + (high - low) / 2;

		if (instant_compare(timeline->instants[middle].time, time) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* A NULL action stands for any. */
static bool
timeline_has(const Timeline *timeline, InstantTime time, const char *action)
{
	for (size_t i = find_instant(timeline, time);
		 i < timeline->count && instant_compare(timeline->instants[i].time, time) == 0; i++)
		if (action == NULL || strcmp(timeline->instants[i].action, action) == 0)
			return true;
	return false;
}

/* Every archived commit precedes this time. Archiving may have stepped over savepoints. */
static InstantTime
archive_boundary(const Timeline *timeline, const Commit *commits, size_t commit_count)
{
	size_t first = 0;

	while (first + 1 < commit_count &&
		   timeline_has(timeline, commits[first].time, ACTION_SAVEPOINT))
		first++;
	return commits[first].time;
}

/* Hudi never reads the archive to find files, so people delete it, or copy tables without it. */
static bool
may_have_archived_commits(MemPool *pool, const TableConfig *config)
{
	const char *archive = pool_printf(pool, "%s/" ARCHIVE_FOLDER, config->location);

	return !config->created_by_us || storage_list_unsorted(pool, archive).count > 0;
}

static void
add_archived_files(FileGroups *all, const TableConfig *config, const Timeline *timeline,
				   InstantTime boundary)
{
	ListedFiles listed = data_folders_list(all->pool, config);

	for (size_t i = 0; i < listed.count; i++)
	{
		const ListedFile *file = &listed.files[i];

		if (instant_compare(file->time, boundary) < 0 && !timeline_has(timeline, file->time, NULL))
			offer_file(group_named(all, (FileGroupName){file->partition, file->file_id}),
					   file->time, file->path, NULL);
	}
}

static void
apply_commit(FileGroups *all, const Commit *commit)
{
	for (size_t i = 0; i < commit->metadata->stat_count; i++)
	{
		const WriteStat *stat = &commit->metadata->stats[i];

		offer_file(group_named(all, (FileGroupName){stat->partition, stat->file_id}), commit->time,
				   stat->path, stat);
	}
	for (size_t i = 0; i < commit->metadata->replaced_count; i++)
		group_named(all, commit->metadata->replaced[i])->replaced = true;
}

static int
compare_groups(const void *left, const void *right)
{
	const FileGroup *a = left;
	const FileGroup *b = right;
	int order = strcmp(a->name.partition, b->name.partition);

	return order != 0 ? order : (a->birth > b->birth) - (a->birth < b->birth);
}

static FileSlice
slice_of_group(MemPool *pool, const TableConfig *config, const FileGroup *group)
{
	FileSlice slice = {.partition = pool_strdup(pool, group->name.partition),
					   .file_id = pool_strdup(pool, group->name.file_id),
					   .path = pool_printf(pool, "%s/%s", config->location, group->path),
					   .time = group->time};

	if (group->stat != NULL)
	{
		slice.rows = group->stat->rows;
		slice.bytes = group->stat->bytes;
		return slice;
	}

	MemPool *scratch = pool_create(pool);
	InputFile *file = storage_open(scratch, slice.path);

	check_cancel();
	slice.rows = parquet_row_count(parquet_open(scratch, file));
	slice.bytes = input_size(file);
	pool_destroy(scratch);
	return slice;
}

FileSlices
file_slices_after(MemPool *pool, const TableConfig *config, const Timeline *timeline,
				  const Commit *commits, size_t commit_count)
{
	FileGroups all = {.pool = pool_create(pool)};
	size_t live = 0;

	if (commit_count > 0 && may_have_archived_commits(all.pool, config))
		add_archived_files(&all, config, timeline,
						   archive_boundary(timeline, commits, commit_count));
	for (size_t i = 0; i < commit_count; i++)
		apply_commit(&all, &commits[i]);
	for (size_t i = 0; i < all.count; i++)
		if (!all.groups[i].replaced)
			all.groups[live++] = all.groups[i];
	if (live > 1)
		qsort(all.groups, live, sizeof(FileGroup), compare_groups);

	FileSlices result = {.slices = POOL_ARRAY(pool, FileSlice, live), .count = live};

	for (size_t i = 0; i < live; i++)
		result.slices[i] = slice_of_group(pool, config, &all.groups[i]);
	pool_destroy(all.pool);
	return result;
}

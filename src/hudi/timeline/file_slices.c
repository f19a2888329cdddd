/* Which files make up a table after a given run of commits. */
#include "hudi/timeline/file_slices.h"

#include <stdlib.h>

#include "base/hash.h"
#include "hudi/metadata/listing.h"
#include "hudi/timeline/archived_files.h"
#include "hudi/timeline/data_folders.h"
#include "hudi/timeline/slice_logs.h"
#include "parquet/reader.h"

typedef struct FileGroup
{
	FileGroupName name;
	size_t birth;                 /* how many groups were met before it */
	InstantTime time;             /* of its newest base file */
	const char *path;             /* of that file, relative to the table; NULL if there is none */
	const WriteStat *stat;        /* NULL if only a listing has shown the file */
	const CommitMetadata *commit; /* NULL if that is archived */
	InstantTime archived_state;
	const FileSlice *earlier; /* what an earlier answer had for the group, or NULL */
	GroupLog *logs;
	size_t log_count;
	bool replaced;
	bool has_hidden_write;
} FileGroup;

struct FileGroups
{
	MemPool *pool;
	const TableConfig *config;
	Archive *archive;
	InstantTime listed_before; /* the stored list stands in for the commits before this */
	FileGroup *groups;
	size_t count;
	size_t *slots; /* a hash table of positions in `groups`, plus one */
	size_t slot_count;
};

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
offer_file(FileGroup *group, InstantTime time, const char *path, const WriteStat *stat,
		   const CommitMetadata *commit)
{
	if (instant_compare(time, group->time) < 0)
		return;
	group->commit = commit;
	group->archived_state = (InstantTime){0};
	group->time = time;
	group->path = path;
	group->stat = stat;
}

static void
add_log(FileGroups *all, const char *partition, const GroupLog *log)
{
	const char *file_id = pool_strndup(all->pool, log->file_id.data, log->file_id.size);
	FileGroup *group = group_named(all, (FileGroupName){partition, file_id});

	*POOL_PUSH(all->pool, group->logs, group->log_count) = *log;
}

static bool
is_archived(const CommittedWrites *committed, InstantTime time)
{
	return instant_compare(time, committed->archived_before) < 0 &&
		   write_is_committed(committed, time);
}

typedef struct Listing
{
	const TableConfig *config;
	ListedFiles files;
} Listing;

static void
list_by_metadata_table(MemPool *pool, void *arg)
{
	Listing *listing = arg;

	listing->files = metadata_list_files(pool, listing->config);
}

static ListedFiles
list_files(MemPool *pool, const TableConfig *config)
{
	Listing listing = {.config = config};

	return config->has_part[PART_FILES] && metadata_try(pool, list_by_metadata_table, &listing)
			   ? listing.files
			   : data_folders_list(pool, config);
}

/*
 * At version 6 a log is named for its base file, so one that is named for an archived commit can
 * hold archived writes, and the commands that rolled others back. Ours name their writer.
 */
static void
add_archived_files(FileGroups *all, const TableConfig *config, const CommittedWrites *committed)
{
	ListedFiles listed = list_files(all->pool, config);

	for (size_t i = 0; i < listed.count; i++)
	{
		const ListedFile *file = &listed.files[i];

		if (is_archived(committed, file->time))
			offer_file(group_named(all, (FileGroupName){file->partition, file->file_id}),
					   file->time, file->path, NULL, NULL);
	}
	for (size_t i = 0; i < listed.other_count; i++)
	{
		GroupLog log;

		if (!group_log_parse(listed.others[i].path, &log) ||
			instant_compare(log.file.time, committed->archived_before) >= 0 ||
			(instant_is_set(log.file.writer) && !is_archived(committed, log.file.writer)))
			continue;
		if (!timeline_has_completion_times(config))
			log.placed_at = log.file.time;
		else if (!write_is_committed(committed, log.file.time))
			continue;
		add_log(all, listed.others[i].partition, &log);
	}
}

bool
write_stat_is_log(const WriteStat *stat)
{
	GroupLog log;

	return group_log_parse(stat->path, &log);
}

static void
add_recorded_log(FileGroups *all, const WriteStat *stat, GroupLog *log)
{
	log_file_measure(&log->file, stat);
	add_log(all, stat->partition, log);
}

static void
add_stored_list(FileGroups *all, ArchivedFiles list)
{
	all->listed_before = list.before;
	for (const ArchivedFile *file = list.files; file < list.files + list.count; file++)
	{
		const WriteStat *stat = &file->stat;
		GroupLog log;

		if (group_log_parse(stat->path, &log))
		{
			log.placed_at = file->time;
			add_recorded_log(all, stat, &log);
			continue;
		}

		FileGroup *group = group_named(all, (FileGroupName){stat->partition, stat->file_id});

		offer_file(group, file->time, stat->path, stat, NULL);
		group->archived_state = file->state;
	}
}

static void
apply_stat(FileGroups *all, const Commit *commit, const WriteStat *stat)
{
	GroupLog log;

	if (!group_log_parse(stat->path, &log))
	{
		offer_file(group_named(all, (FileGroupName){stat->partition, stat->file_id}), commit->time,
				   stat->path, stat, commit->metadata);
		return;
	}

	/* A log not named for its commit was written at version 6, whatever the table is now. */
	log.placed_at = instant_compare(log.file.time, commit->time) == 0
						? instant_later(commit->time, commit->completion)
						: log.file.time;
	add_recorded_log(all, stat, &log);
}

void
file_groups_apply(FileGroups *all, const Commit *commit)
{
	if (instant_compare(commit->time, all->listed_before) < 0)
		return;
	for (size_t i = 0; i < commit->metadata->stat_count; i++)
		apply_stat(all, commit, &commit->metadata->stats[i]);
	for (size_t i = 0; i < commit->metadata->replaced_count; i++)
		group_named(all, commit->metadata->replaced[i])->replaced = true;
}

static bool
has_files(const FileGroup *group)
{
	return group->path != NULL || group->log_count > 0;
}

void
fail_version_gone(const TableConfig *config, const char *cause)
{
	fail_with_hint(SQLSTATE_SERIALIZATION_FAILURE, "The transaction might succeed if retried.",
				   "Hudi table \"%s\" no longer has the version that this transaction sees: %s",
				   config->location, cause);
}

bool
file_groups_lost_files_to(FileGroups *all, const CommittedWrites *committed,
						  const CommitMetadata *hidden)
{
	bool lost = false;

	for (size_t i = 0; i < hidden->stat_count; i++)
	{
		const WriteStat *stat = &hidden->stats[i];
		FileGroup *group = group_named(all, (FileGroupName){stat->partition, stat->file_id});

		if (instant_is_set(stat->previous) && is_archived(committed, stat->previous))
			lost |= !has_files(group) ||
					(group->path != NULL && instant_compare(group->time, stat->previous) < 0);
		group->has_hidden_write = true;
	}
	for (size_t i = 0; i < hidden->replaced_count; i++)
	{
		const FileGroup *group = group_named(all, hidden->replaced[i]);

		lost |= !has_files(group) && !group->has_hidden_write && !group->replaced;
	}
	return lost;
}

/* The cleaner removes only what a commit has superseded, perhaps during the listing. */
bool
file_groups_lost_files(FileGroups *all, const CommittedWrites *committed)
{
	const TableConfig *config = all->config;
	Timeline timeline = timeline_read(all->pool, config);

	if (timeline_find(&timeline, committed_writes_last(committed), NULL) == NULL)
		fail_version_gone(config, "another engine has archived or undone its commits");
	for (const Instant *at = timeline.instants; at < timeline.instants + timeline.count; at++)
	{
		if (at->state != INSTANT_COMPLETED || !instant_is_commit(at) ||
			write_is_committed(committed, at->time))
			continue;

		const CommitMetadata *hidden =
			commit_metadata_read(all->pool, instant_path(all->pool, config, at));

		if (hidden != NULL && file_groups_lost_files_to(all, committed, hidden))
			return true;
	}
	return false;
}

static int
compare_groups(const void *left, const void *right)
{
	const FileGroup *a = left;
	const FileGroup *b = right;
	int order = strcmp(a->name.partition, b->name.partition);

	return order != 0 ? order : (a->birth > b->birth) - (a->birth < b->birth);
}

static void
measure_base_file(MemPool *pool, const FileGroup *group, FileSlice *slice)
{
	const FileSlice *earlier = group->earlier;

	if (group->stat != NULL && group->stat->bytes > 0)
	{
		slice->rows = group->stat->rows;
		slice->bytes = group->stat->bytes;
	}
	else if (earlier != NULL && earlier->path != NULL && strcmp(earlier->path, slice->path) == 0)
	{
		slice->rows = earlier->rows;
		slice->bytes = earlier->bytes;
	}
	else
	{
		MemPool *scratch = pool_create(pool);
		InputFile *file = storage_open(scratch, slice->path);

		check_cancel();
		slice->rows = parquet_row_count(parquet_open(scratch, file));
		slice->bytes = input_size(file);
		pool_destroy(scratch);
	}
}

static FileSlice
slice_of_group(MemPool *pool, const FileGroups *all, FileGroup *group)
{
	const TableConfig *config = all->config;
	FileSlice slice = {.partition = pool_strdup(pool, group->name.partition),
					   .file_id = pool_strdup(pool, group->name.file_id),
					   .time = group->time,
					   .archived_state = group->archived_state};

	if (group->path != NULL)
	{
		slice.path = pool_printf(pool, "%s/%s", config->location, group->path);
		measure_base_file(pool, group, &slice);
	}
	group->log_count = group_logs_sort(group->logs, group->log_count);
	slice_set_logs(pool, config, all->archive, group->logs, group->log_count, &slice);
	return slice;
}

static bool
is_live(const FileGroup *group)
{
	return has_files(group) && !group->replaced;
}

FileGroups *
file_groups_after(MemPool *pool, const TableConfig *config, const SliceRequest *request)
{
	FileGroups *all = POOL_NEW(pool, FileGroups);

	*all = (FileGroups){.pool = pool, .config = config, .archive = archive_open(pool, config)};
	if (request->has_archive)
		add_stored_list(all, archived_files_read(pool, config, request->committed));
	if (request->has_archive && !instant_is_set(all->listed_before))
		add_archived_files(all, config, request->committed);
	for (size_t i = 0; i < request->count; i++)
		file_groups_apply(all, &request->commits[i]);
	for (size_t i = 0;
		 request->has_archive && request->earlier != NULL && i < request->earlier->count; i++)
	{
		const FileSlice *slice = &request->earlier->slices[i];
		size_t *slot = all->count == 0
						   ? NULL
						   : find_slot(all, (FileGroupName){slice->partition, slice->file_id});

		if (slot != NULL && *slot != 0)
			all->groups[*slot - 1].earlier = slice;
	}
	return all;
}

size_t
file_groups_number(FileGroups *all, FileGroupName name)
{
	return group_named(all, name)->birth;
}

size_t
file_groups_count(const FileGroups *all)
{
	return all->count;
}

const FileSlice *
file_groups_slice(MemPool *pool, FileGroups *all, size_t number)
{
	if (!is_live(&all->groups[number]))
		return NULL;

	FileSlice *slice = POOL_NEW(pool, FileSlice);

	*slice = slice_of_group(pool, all, &all->groups[number]);
	return slice;
}

FileSlices
file_slices_after(MemPool *pool, const TableConfig *config, const SliceRequest *request)
{
	FileGroups *all = file_groups_after(pool_create(pool), config, request);
	size_t live = 0;

	/* A stored list can lack only files that some commit on the timeline has superseded. */
	if (request->has_archive &&
		(!instant_is_set(all->listed_before) || request->committed->pending_count > 0) &&
		file_groups_lost_files(all, request->committed))
		fail_version_gone(config, "some of its files have been cleaned");
	for (size_t i = 0; i < all->count; i++)
		if (is_live(&all->groups[i]))
			all->groups[live++] = all->groups[i];
	if (live > 1)
		qsort(all->groups, live, sizeof(FileGroup), compare_groups);

	FileSlices result = {.slices = POOL_ARRAY(pool, FileSlice, live), .count = live};

	for (size_t i = 0; i < live; i++)
		result.slices[i] = slice_of_group(pool, all, &all->groups[i]);
	pool_destroy(all->pool);
	return result;
}

static void
list_group(FileGroups *all, FileGroup *group, const char *state_key, ArchivedFiles *list)
{
	FileSlice slice = slice_of_group(all->pool, all, group);
	WriteStat named = {.partition = slice.partition, .file_id = slice.file_id};
	const char *state = group->commit != NULL ? commit_extra(group->commit, state_key) : NULL;
	size_t next_log = 0;

	if (slice.path != NULL)
	{
		ArchivedFile *file = POOL_PUSH(all->pool, list->files, list->count);

		*file = (ArchivedFile){slice.time, group->archived_state, named};
		file->stat.path = group->path;
		file->stat.rows = slice.rows;
		file->stat.bytes = slice.bytes;
		if (state != NULL)
			(void) instant_parse(slice_of_text(state), &file->state);
	}
	for (const GroupLog *log = group->logs; next_log < slice.log_count; log++)
	{
		if (strcmp(slice.logs[next_log].path + strlen(all->config->location) + 1, log->file.path) !=
			0)
			continue;

		ArchivedFile *file = POOL_PUSH(all->pool, list->files, list->count);

		*file = (ArchivedFile){.time = log->placed_at, .stat = named};
		if (!instant_is_set(file->time))
			file->time = archive_completion(all->archive, log->file.time);
		file->stat.path = log->file.path;
		file->stat.bytes = log->file.bytes;
		file->stat.inserts = log->file.inserts;
		file->stat.deletes = log->file.deletes;
		next_log++;
	}
}

void
file_groups_list(FileGroups *all, const char *state_key, ArchivedFiles *list)
{
	for (size_t i = 0; i < all->count; i++)
		if (is_live(&all->groups[i]))
			list_group(all, &all->groups[i], state_key, list);
}

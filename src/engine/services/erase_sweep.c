/* Removing every data file from before an erasure's boundary, and the folders that this empties. */
#include "engine/services/erase_sweep.h"

#include "engine/services/progress.h"
#include "hudi/timeline/data_folders.h"
#include "hudi/timeline/file_slices.h"
#include "index/key_map.h"
#include "storage/storage.h"

#define CHECKSUM_SUFFIX ".crc"

typedef struct Sweeper
{
	MemPool *pool;
	const TableConfig *config;
	InstantTime boundary;
	KeyMap *kept; /* paths, and slice_key() of each */
	Sweep result;
} Sweeper;

typedef enum Verdict
{
	FILE_GOES,
	FILE_STAYS,
	FILE_IS_MARKER,
	FILE_IS_STRANGER
} Verdict;

/* What is left in a folder and those inside it. */
typedef struct Contents
{
	bool has_data;
	const char *stranger;
} Contents;

static Slice
slice_key(MemPool *pool, const DataFile *file)
{
	return slice_of_text(pool_printf(pool, "%.*s %s", (int) file->file_id.size, file->file_id.data,
									 file->time.text));
}

static Verdict
judge_file(MemPool *pool, const Sweeper *sweeper, const char *partition, const char *name,
		   bool is_partition)
{
	size_t length = strlen(name);
	DataFile file;
	uint64_t ignored;

	if (strstr(name, PARTITION_MARKER) != NULL)
		return FILE_IS_MARKER;
	if (name[0] == '.' && length > strlen(CHECKSUM_SUFFIX) + 1 &&
		strcmp(name + length - strlen(CHECKSUM_SUFFIX), CHECKSUM_SUFFIX) == 0)
		return judge_file(pool, sweeper, partition,
						  pool_strndup(pool, name + 1, length - 1 - strlen(CHECKSUM_SUFFIX)),
						  is_partition);
	if (!is_partition || !data_file_parse(name, &file))
		return FILE_IS_STRANGER;
	if (instant_compare(file.time, sweeper->boundary) >= 0)
		return FILE_STAYS;

	/*
	 * At version 6 a log is named for its base file. The kept ones had none when they were chosen.
	 */
	if (file.kind != DATA_BASE)
		return sweeper->config->merge_on_read && !timeline_has_completion_times(sweeper->config) &&
					   key_map_get(sweeper->kept, slice_key(pool, &file), &ignored)
				   ? FILE_STAYS
				   : FILE_GOES;
	return key_map_get(sweeper->kept, slice_of_text(table_path_join(pool, partition, name)),
					   &ignored)
			   ? FILE_STAYS
			   : FILE_GOES;
}

static bool
has_entry(FolderListing listing, const char *start)
{
	for (size_t i = 0; i < listing.count; i++)
		if (strncmp(listing.entries[i].name, start, strlen(start)) == 0)
			return true;
	return false;
}

static Contents sweep_folder(Sweeper *sweeper, const char *partition, bool is_link);

static Contents
sweep_inner_folder(Sweeper *sweeper, MemPool *pool, const char *partition, bool is_link)
{
	const char *path = partition_folder(pool, sweeper->config, partition);

	if (sweeper->config->key_generator != KEYGEN_NON_PARTITIONED &&
		!storage_exists(table_path_join(pool, path, HOODIE_FOLDER)))
		return sweep_folder(sweeper, partition, is_link);
	return (Contents){.stranger = pool_strdup(sweeper->pool, path)};
}

static Contents
sweep_folder(Sweeper *sweeper, const char *partition, bool is_link)
{
	MemPool *pool = pool_create(sweeper->pool);
	const char *folder = partition_folder(pool, sweeper->config, partition);
	FolderListing listing = storage_list(pool, folder);
	bool is_partition = sweeper->config->key_generator == KEYGEN_NON_PARTITIONED ||
						has_entry(listing, PARTITION_MARKER);
	Contents left = {0};

	for (const FolderEntry *at = listing.entries; at < listing.entries + listing.count; at++)
	{
		Contents found = {0};

		check_cancel();
		if (strcmp(at->name, HOODIE_FOLDER) == 0)
			continue;
		if (at->is_folder)
			found = sweep_inner_folder(sweeper, pool, table_path_join(pool, partition, at->name),
									   at->is_link);
		else
		{
			Verdict verdict = judge_file(pool, sweeper, partition, at->name, is_partition);

			if (verdict == FILE_GOES)
				storage_remove(table_path_join(pool, folder, at->name));
			if (verdict == FILE_IS_STRANGER && left.stranger == NULL)
				found.stranger = table_path_join(sweeper->pool, folder, at->name);
			found.has_data = verdict == FILE_STAYS;
		}
		left.has_data |= found.has_data;
		if (left.stranger == NULL)
			left.stranger = found.stranger;
	}

	/* Also where this run removes nothing, since one that crashed may have. */
	if (storage_exists(folder))
		storage_sync_folder(folder);
	if (is_link && !left.has_data)
		left.stranger = pool_strdup(sweeper->pool, folder);
	if (partition[0] != '\0' && !left.has_data && left.stranger == NULL)
		*POOL_PUSH(sweeper->pool, sweeper->result.emptied, sweeper->result.emptied_count) =
			pool_strdup(sweeper->pool, partition);
	else if (partition[0] != '\0' && !left.has_data && is_partition)
		sweeper->result.squatter = left.stranger;
	progress_advance(1);
	pool_destroy(pool);
	return left;
}

Sweep
erase_sweep_files(MemPool *pool, const TableConfig *config, const Remainder *remainder)
{
	Sweeper sweeper = {.pool = pool,
					   .config = config,
					   .boundary = remainder->boundary,
					   .kept = key_map_create(pool, 16 * MEGABYTE)};

	for (size_t i = 0; i < remainder->kept_count; i++)
	{
		DataFile file;

		key_map_put(sweeper.kept, slice_of_text(remainder->kept[i]), 0);
		if (data_file_parse(file_name_of(remainder->kept[i]), &file))
			key_map_put(sweeper.kept, slice_key(pool, &file), 0);
	}
	progress_begin_phase("removing files", 0);

	Contents left = sweep_folder(&sweeper, "", false);

	sweeper.result.stranger = left.stranger;
	return sweeper.result;
}

void
erase_sweep_folders(MemPool *pool, const TableConfig *config, const Sweep *sweep)
{
	for (size_t i = 0; i < sweep->emptied_count; i++)
	{
		char *folder = pool_strdup(pool, partition_folder(pool, config, sweep->emptied[i]));

		check_cancel();
		partition_remove_if_empty(pool, config, sweep->emptied[i]);
		while (!storage_exists(folder))
			*strrchr(folder, '/') = '\0';
		storage_sync_folder(folder);
	}
}

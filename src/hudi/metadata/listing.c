/* Reading and changing the metadata table's list of files. */
#include "hudi/metadata/listing.h"

#include <stdlib.h>

#include "hudi/metadata/group_reader.h"
#include "hudi/metadata/record_keys.h"

typedef struct Listing
{
	MemPool *pool;
	const TableConfig *config;
	bool has_partitions;
	ListedFiles files;
} Listing;

/* Names come from a file, and must not lead out of the table. */
static const char *
checked_name(const Listing *listing, Slice name, bool may_have_folders)
{
	const char *text = pool_strndup(listing->pool, name.data, name.size);

	if (strlen(text) != name.size || !path_is_inside_table(text) ||
		(!may_have_folders && strchr(text, '/') != NULL))
		fail_damaged(metadata_location(listing->pool, listing->config),
					 "it lists \"%s\", which is not inside the table", text);
	return text;
}

static void
add_partition(void *arg, const KeyedRecord *found)
{
	Listing *listing = arg;
	const NameListing *names = &found->record.listing;

	listing->has_partitions |= found->record.type == RECORD_PARTITIONS;
	if (found->record.type != RECORD_FILES)
		return;

	const char *partition = slice_equal(found->key, slice_of_text(partition_key("")))
								? ""
								: checked_name(listing, found->key, true);

	for (size_t i = 0; i < names->count; i++)
		listed_files_add(listing->pool, listing->config, &listing->files, partition,
						 checked_name(listing, names->names[i].name, false));
}

ListedFiles
metadata_list_files(MemPool *pool, const TableConfig *config)
{
	MemPool *scratch = pool_create(pool);
	MetadataTable *table = metadata_table_open(scratch, config);
	PartReader *reader = part_reader_open(scratch, table, PART_FILES);
	Listing listing = {.pool = pool, .config = config};

	metadata_require_unchanged(table);
	part_reader_scan(reader, (Slice){0}, add_partition, &listing);
	if (!listing.has_partitions)
		fail_damaged(table->config.location, "it has no list of partitions");
	pool_destroy(scratch);
	return listing.files;
}

static void
add_sized(MemPool *pool, SizedFiles *list, const char *partition, const char *path, uint64_t bytes)
{
	if (bytes > 0)
		*POOL_PUSH(pool, list->files, list->count) =
			(SizedFile){partition, file_name_of(path), bytes};
}

void
sized_files_add_commit(MemPool *pool, SizedFiles *list, const CommitMetadata *commit)
{
	for (const WriteStat *at = commit->stats; at < commit->stats + commit->stat_count; at++)
	{
		add_sized(pool, list, at->partition, at->path, at->bytes);
		for (size_t i = 0; i < at->cdc_log_count; i++)
			add_sized(pool, list, at->partition, at->cdc_logs[i].path, at->cdc_logs[i].bytes);
	}
}

static int
compare_partitions(const void *a, const void *b)
{
	return strcmp(((const SizedFile *) a)->partition, ((const SizedFile *) b)->partition);
}

void
delta_list_files(MemPool *parent, MetadataDelta *delta, SizedFiles list)
{
	SizedFile *files = list.files;
	size_t count = list.count;
	MemPool *pool = pool_create(parent);
	MetadataRecord partitions = {.type = RECORD_PARTITIONS};

	if (count > 1)
		qsort(files, count, sizeof(SizedFile), compare_partitions);
	for (size_t first = 0, end = 0; first < count; first = end)
	{
		Slice key = slice_of_text(partition_key(files[first].partition));
		MetadataRecord record = {.type = RECORD_FILES};
		NameListing *names = &record.listing;
		bool gains_files = false;

		for (; end < count && compare_partitions(&files[first], &files[end]) == 0; end++)
		{
			*POOL_PUSH(pool, names->names, names->count) = (ListedName){
				slice_of_text(files[end].name), (int64_t) files[end].bytes, files[end].bytes == 0};
			gains_files |= files[end].bytes > 0;
		}
		delta_put(delta, PART_FILES, NULL, key, &record);
		pool_release(names->names);
		if (gains_files)
			*POOL_PUSH(pool, partitions.listing.names, partitions.listing.count) =
				(ListedName){.name = key};
	}
	delta_put(delta, PART_FILES, NULL, slice_of_text(ALL_PARTITIONS_KEY), &partitions);
	pool_destroy(pool);
}

/* The folders that hold a table's data files. */
#include "hudi/timeline/data_folders.h"

#include "base/random.h"
#include "base/scratch.h"
#include "hudi/config/properties.h"
#include "hudi/timeline/slice_logs.h"
#include "storage/storage.h"

typedef struct NewPartition
{
	const TableConfig *config;
	const char *partition;
	InstantTime time;
} NewPartition;

static void
make_partition(MemPool *pool, void *arg)
{
	const NewPartition *wanted = arg;
	const char *folder = partition_folder(pool, wanted->config, wanted->partition);
	const char *marker = table_path_join(pool, folder, PARTITION_MARKER);

	if (storage_exists(marker) || storage_exists(pool_printf(pool, "%s" BASE_FILE_SUFFIX, marker)))
		return;

	ByteBuf text = buf_new(pool);
	int depth = wanted->partition[0] != '\0';

	for (const char *at = wanted->partition; *at != '\0'; at++)
		depth += *at == '/';
	buf_append_text(&text, "#partition metadata\n");
	properties_append(&text, "commitTime", wanted->time.text);
	properties_append(&text, "partitionDepth", pool_printf(pool, "%d", depth));

	/* Of writers that race here the first wins, since Hadoop keeps a checksum beside its file. */
	const char *draft = pool_printf(pool, "%s_%s_%llx", marker, wanted->time.text,
									(unsigned long long) random_number());

	storage_make_folder(folder);
	storage_write_file(draft, buf_slice(&text));
	(void) storage_try_clone(draft, marker);
	storage_remove(draft);
	storage_sync_folder(folder);
}

void
partition_ensure(const TableConfig *config, const char *partition, InstantTime time)
{
	with_scratch_pool(make_partition, &(NewPartition){config, partition, time});
}

typedef struct DataFolder
{
	const char *partition;
	const char *path;
	FolderListing listing;
} DataFolder;

typedef struct DataFolders
{
	DataFolder *folders; /* each before those inside it */
	size_t count;
} DataFolders;

static bool
holds_a_table(FolderListing listing)
{
	for (size_t i = 0; i < listing.count; i++)
		if (strcmp(listing.entries[i].name, HOODIE_FOLDER) == 0)
			return true;
	return false;
}

static void
find_folders(MemPool *pool, const TableConfig *config, const char *partition, DataFolders *found)
{
	const char *path = partition_folder(pool, config, partition);
	FolderListing listing = storage_list(pool, path);

	if (partition[0] != '\0' && holds_a_table(listing))
		return;
	*POOL_PUSH(pool, found->folders, found->count) = (DataFolder){partition, path, listing};
	if (config->key_generator == KEYGEN_NON_PARTITIONED)
		return;
	for (size_t i = 0; i < listing.count; i++)
		if (listing.entries[i].is_folder && strcmp(listing.entries[i].name, HOODIE_FOLDER) != 0)
			find_folders(pool, config, table_path_join(pool, partition, listing.entries[i].name),
						 found);
}

/* Hudi knows a partition by its marker, and ignores the files of any other folder. */
static bool
is_partition(const DataFolder *folder)
{
	for (size_t i = 0; i < folder->listing.count; i++)
		if (strncmp(folder->listing.entries[i].name, PARTITION_MARKER, strlen(PARTITION_MARKER)) ==
			0)
			return true;
	return false;
}

void
listed_files_add(MemPool *pool, const TableConfig *config, ListedFiles *listed,
				 const char *partition, const char *name)
{
	DataFile file;

	if (data_file_parse(name, &file) && file.kind == DATA_BASE)
		*POOL_PUSH(pool, listed->files, listed->count) =
			(ListedFile){partition, pool_strndup(pool, file.file_id.data, file.file_id.size),
						 table_path_join(pool, partition, name), file.time};
	else if (config->merge_on_read && name[0] == '.' && strstr(name, ".log.") != NULL)
		*POOL_PUSH(pool, listed->others, listed->other_count) =
			(ListedFile){.partition = partition, .path = table_path_join(pool, partition, name)};
}

ListedFiles
data_folders_list(MemPool *pool, const TableConfig *config)
{
	DataFolders found = {0};
	ListedFiles listed = {0};

	find_folders(pool, config, "", &found);
	for (size_t f = 0; f < found.count; f++)
	{
		const DataFolder *folder = &found.folders[f];

		check_cancel();
		if (config->key_generator != KEYGEN_NON_PARTITIONED && !is_partition(folder))
			continue;
		for (size_t i = 0; i < folder->listing.count; i++)
			if (!folder->listing.entries[i].is_folder)
				listed_files_add(pool, config, &listed, folder->partition,
								 folder->listing.entries[i].name);
	}
	return listed;
}

static bool
marker_is_from(MemPool *pool, const char *path, InstantTime time)
{
	Slice text;
	Properties properties;

	if (!storage_read_file(pool, path, &text) || !properties_parse(pool, text, &properties))
		return false;

	const char *created = properties_get(&properties, "commitTime");

	return created != NULL && strcmp(created, time.text) == 0;
}

/* False for a file that is no data, and for another engine's log. */
static bool
find_writer(const FolderEntry *entry, InstantTime *writer)
{
	DataFile file;
	GroupLog log;

	if (entry->is_folder || !data_file_parse(entry->name, &file))
		return false;
	*writer =
		file.kind == DATA_LOG && group_log_parse(entry->name, &log) ? log.file.writer : file.time;
	return instant_is_set(*writer);
}

/* At version 6 a plan lists every log of a slice, committed or not, and fails if one is missing. */
static bool
may_be_in_plan(MemPool *pool, const PlannedCompactions *planned, const char *partition,
			   const char *name)
{
	GroupLog log;

	if (planned->count == 0 || !group_log_parse(name, &log) ||
		instant_compare(log.file.time, log.file.writer) == 0)
		return false;

	FileGroupName group = {partition, pool_strndup(pool, log.file_id.data, log.file_id.size)};

	return instant_compare(log.file.time, planned_compaction_of(planned, group)) < 0;
}

static void
make_empty(const char *path, const char *draft)
{
	storage_remove(draft);
	storage_write_file(draft, slice_of_text(""));
	storage_rename(draft, path);
}

/* Even if we have removed nothing: an earlier attempt may have, and stopped short of the sync. */
static void
sync_removals(const DataFolder *folder)
{
	if (storage_exists(folder->path))
		storage_sync_folder(folder->path);
}

/* Returns whether the folder was the instant's alone, and so has no files left. */
static bool
discard_files(MemPool *pool, const DataFolder *folder, InstantTime time, bool keeps_marker,
			  const PlannedCompactions *planned)
{
	const char *draft_prefix = pool_printf(pool, PARTITION_MARKER "_%s_", time.text);
	const char *marker = table_path_join(pool, folder->path, PARTITION_MARKER);
	size_t kept = 0;

	for (size_t i = 0; i < folder->listing.count; i++)
	{
		const FolderEntry *entry = &folder->listing.entries[i];
		InstantTime written;

		if (find_writer(entry, &written)
				? instant_compare(written, time) == 0
				: strncmp(entry->name, draft_prefix, strlen(draft_prefix)) == 0)
		{
			const char *path = table_path_join(pool, folder->path, entry->name);

			if (may_be_in_plan(pool, planned, folder->partition, entry->name))
				make_empty(path, pool_printf(pool, "%s/%sempty", folder->path, draft_prefix));
			else
				storage_remove(path);
		}
		else
			kept += !entry->is_folder && strcmp(entry->name, PARTITION_MARKER) != 0;
	}

	bool abandoned = kept == 0 && !keeps_marker && marker_is_from(pool, marker, time);

	if (abandoned)
		storage_remove(marker);
	sync_removals(folder);
	return abandoned;
}

static void
remove_empty_folders(MemPool *pool, const TableConfig *config, const char *partition)
{
	char *rest = pool_strdup(pool, partition);

	while (rest[0] != '\0')
	{
		char *slash = strrchr(rest, '/');

		storage_remove_empty_folder(partition_folder(pool, config, rest));
		*(slash != NULL ? slash : rest) = '\0';
	}
}

void
data_folders_discard(MemPool *pool, const TableConfig *config, InstantTime time,
					 bool has_other_writer, const PlannedCompactions *planned)
{
	DataFolders found = {0};

	find_folders(pool, config, "", &found);
	for (size_t f = 0; f < found.count; f++)
		if (discard_files(pool, &found.folders[f], time, has_other_writer, planned))
			remove_empty_folders(pool, config, found.folders[f].partition);
}

void
data_folders_sync(MemPool *pool, const TableConfig *config)
{
	DataFolders found = {0};
	MemPool *scratch = pool_create(pool);

	find_folders(scratch, config, "", &found);
	for (size_t f = 0; f < found.count; f++)
		sync_removals(&found.folders[f]);
	pool_destroy(scratch);
}

const char **
data_folders_partitions(MemPool *pool, const TableConfig *config, size_t *count)
{
	DataFolders found = {0};
	MemPool *scratch = pool_create(pool);

	find_folders(scratch, config, "", &found);

	const char **partitions = POOL_ARRAY(pool, const char *, found.count);

	*count = 0;
	for (size_t f = 0; f < found.count; f++)
		if (config->key_generator == KEYGEN_NON_PARTITIONED || is_partition(&found.folders[f]))
			partitions[(*count)++] = pool_strdup(pool, found.folders[f].partition);
	pool_destroy(scratch);
	return partitions;
}

void
data_folder_remove_file(MemPool *pool, const char *folder, const char *name)
{
	storage_remove(table_path_join(pool, folder, name));
	storage_remove(pool_printf(pool, "%s/.%s.crc", folder, name));
}

void
partition_remove_if_empty(MemPool *pool, const TableConfig *config, const char *partition)
{
	const char *folder = partition_folder(pool, config, partition);
	FolderListing listing = storage_list_unsorted(pool, folder);

	if (partition[0] == '\0' || !path_is_inside_table(partition))
		return;
	for (size_t i = 0; i < listing.count; i++)
		if (listing.entries[i].is_folder ||
			strstr(listing.entries[i].name, PARTITION_MARKER) == NULL)
			return;
	for (size_t i = 0; i < listing.count; i++)
		storage_remove(table_path_join(pool, folder, listing.entries[i].name));
	remove_empty_folders(pool, config, partition);
}

/* The archived timeline of versions 8 and 9. */
#include "hudi/timeline/archive.h"

#include <stdlib.h>

#include "hudi/timeline/instant_file.h"
#include "parquet/reader.h"

typedef struct ArchivedInstant
{
	InstantTime time;
	InstantTime completion;
} ArchivedInstant;

/* It is named <first time>_<last time>_<level>.parquet. */
typedef struct ArchiveFile
{
	const char *path;
	InstantTime first;
	InstantTime last;
	ArchivedInstant *instants; /* oldest first; NULL until they are read */
	size_t count;
} ArchiveFile;

struct Archive
{
	MemPool *pool;
	const char *folder;
	bool has_manifest;
	ArchiveFile *files;
	size_t count;
};

Archive *
archive_open(MemPool *pool, const TableConfig *config)
{
	Archive *archive = POOL_NEW(pool, Archive);

	*archive = (Archive){.pool = pool, .folder = config->history_folder};
	return archive;
}

static void
add_file(Archive *archive, const char *name, const char *manifest)
{
	ArchiveFile *file = POOL_PUSH(archive->pool, archive->files, archive->count);
	size_t length = strcspn(name, "_");
	const char *rest = name + length + (name[length] != '\0');

	if (strchr(name, '/') != NULL || !instant_parse(slice_of(name, length), &file->first) ||
		!instant_parse(slice_of(rest, strcspn(rest, "_")), &file->last))
		fail_damaged(manifest, "\"%s\" is not the name of a history file", name);
	file->path = pool_printf(archive->pool, "%s/%s", archive->folder, name);
}

/* Hudi replaces the file that numbers the current manifest in two steps, so it can be absent. */
static const char *
current_manifest(MemPool *pool, const char *folder)
{
	static const char prefix[] = "manifest_";
	FolderListing listing = storage_list_unsorted(pool, folder);
	const char *version_path = pool_printf(pool, "%s/_version_", folder);
	long number = -1;
	Slice text;

	if (storage_read_file(pool, version_path, &text) && text.size > 0)
		number = strtol((const char *) text.data, NULL, 10);
	else
		for (size_t i = 0; i < listing.count; i++)
			if (strncmp(listing.entries[i].name, prefix, strlen(prefix)) == 0)
				number =
					GREATER(number, strtol(listing.entries[i].name + strlen(prefix), NULL, 10));
	return number < 0 ? NULL : pool_printf(pool, "%s/%s%ld", folder, prefix, number);
}

static void
read_manifest(Archive *archive)
{
	const char *path = current_manifest(archive->pool, archive->folder);

	archive->has_manifest = true;
	if (path == NULL)
		return;

	struct json_object *files =
		jsonc_member(instant_file_read(archive->pool, path, false), "files", json_type_array, path);

	if (files == NULL)
		fail_damaged(path, "it is missing, or lists no files");
	for (size_t i = 0; i < json_object_array_length(files); i++)
	{
		struct json_object *name =
			json_object_object_get(json_object_array_get_idx(files, i), "fileName");

		add_file(archive, jsonc_text(name, "fileName", path), path);
	}
}

static Vector
read_text_column(MemPool *pool, const ParquetReader *reader, const char *name, const char *path)
{
	int column = parquet_find_column(reader, name);
	Vector values = vector_new(pool, 0);

	if (column < 0 || parquet_field(reader, column)->type.kind != KIND_STRING)
		fail_damaged(path, "it has no text column \"%s\"", name);
	for (int row_group = 0; row_group < parquet_row_group_count(reader); row_group++)
	{
		ChunkReader *chunk = chunk_open(pool, reader, row_group, column);

		for (uint32_t page = 0; page < chunk_page_count(chunk); page++)
			chunk_read_page(chunk, page, &values);
	}
	return values;
}

static void
read_instants(MemPool *pool, ArchiveFile *file)
{
	MemPool *scratch = pool_create(pool);
	ParquetReader *reader = parquet_open(scratch, storage_open(scratch, file->path));
	Vector times = read_text_column(scratch, reader, "instantTime", file->path);
	Vector completions = read_text_column(scratch, reader, "completionTime", file->path);

	file->instants = POOL_ARRAY(pool, ArchivedInstant, (size_t) times.count + 1);
	for (uint32_t row = 0; row < LESSER(times.count, completions.count); row++)
	{
		ArchivedInstant *instant = &file->instants[file->count];

		file->count += instant_parse(vector_value(&times, row), &instant->time) &&
					   instant_parse(vector_value(&completions, row), &instant->completion);
	}
	instants_sort(file->instants, file->count, sizeof(ArchivedInstant));
	pool_destroy(scratch);
}

InstantTime
archive_completion(Archive *archive, InstantTime time)
{
	if (!archive->has_manifest)
		read_manifest(archive);
	for (size_t i = 0; i < archive->count; i++)
	{
		ArchiveFile *file = &archive->files[i];

		if (instant_compare(time, file->first) < 0 || instant_compare(time, file->last) > 0)
			continue;
		if (file->instants == NULL)
			read_instants(archive->pool, file);

		size_t at = instant_search(file->instants, file->count, sizeof(ArchivedInstant), time);

		if (at < file->count && instant_compare(file->instants[at].time, time) == 0)
			return file->instants[at].completion;
	}
	return time;
}

/* False if the footer does not tell. */
static bool
bound_completions(MemPool *pool, const ArchiveFile *file, InstantTime *last)
{
	ParquetReader *reader = parquet_open(pool, storage_open(pool, file->path));
	int column = parquet_find_column(reader, "completionTime");

	for (int row_group = 0; column >= 0 && row_group < parquet_row_group_count(reader); row_group++)
	{
		ValueBounds bounds = parquet_chunk_bounds(reader, row_group, column);
		InstantTime greatest;

		if (!bounds.has_range || !instant_parse(bounds.max, &greatest))
			return false;
		*last = instant_later(*last, greatest);
	}
	return column >= 0;
}

InstantTime
archive_last_completion(Archive *archive)
{
	MemPool *scratch = pool_create(archive->pool);
	InstantTime last = {0};

	if (!archive->has_manifest)
		read_manifest(archive);
	for (ArchiveFile *file = archive->files; file < archive->files + archive->count; file++)
	{
		pool_reset(scratch);
		if (file->instants == NULL && !bound_completions(scratch, file, &last))
			read_instants(archive->pool, file);
		for (size_t i = 0; file->instants != NULL && i < file->count; i++)
			last = instant_later(last, file->instants[i].completion);
	}
	pool_destroy(scratch);
	return last;
}

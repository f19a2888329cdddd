/* Writing the archive of versions 8 and 9: a row of HoodieLSMTimelineInstant for each instant. */
#include "hudi/timeline/archive_manifest.h"
#include "hudi/timeline/data_folders.h"
#include "hudi/timeline/instant_states.h"
#include "hudi/timeline/models.h"
#include "parquet/writer.h"

#define ROW_GROUP_BYTES (16 * MEGABYTE)
#define PAGE_ROWS 1000
#define ROW_FORMAT 1

/* clang-format off */
#define ROW_SCHEMA MODEL_RECORD("HoodieLSMTimelineInstant", \
	MODEL_OPTIONAL("instantTime", MODEL_TEXT) "," MODEL_OPTIONAL("completionTime", MODEL_TEXT) "," \
	MODEL_OPTIONAL("action", MODEL_TEXT) "," MODEL_OPTIONAL("metadata", "\"bytes\"") "," \
	MODEL_OPTIONAL("plan", "\"bytes\"") "," MODEL_DEFAULTED("version", "\"int\"", "1"))
/* clang-format on */

enum
{
	COLUMN_TIME,
	COLUMN_COMPLETION,
	COLUMN_ACTION,
	COLUMN_METADATA,
	COLUMN_PLAN,
	COLUMN_VERSION,
	COLUMN_COUNT
};

static const Field fields[COLUMN_COUNT] = {
	{"instantTime", {.kind = KIND_STRING}, true}, {"completionTime", {.kind = KIND_STRING}, true},
	{"action", {.kind = KIND_STRING}, true},      {"metadata", {.kind = KIND_BINARY}, true},
	{"plan", {.kind = KIND_BINARY}, true},        {"version", {.kind = KIND_INT32}, false}};

typedef struct PartWriter
{
	OutputFile *output;
	ParquetWriter *parquet;
	Vector columns[COLUMN_COUNT];
} PartWriter;

static PartWriter
begin_part(MemPool *pool, const char *path)
{
	PartWriter writer = {.output = storage_create(pool, path)};
	Slice schema = slice_of_text(ROW_SCHEMA);

	writer.parquet = parquet_writer_create(
		pool, writer.output, "org.apache.hudi.avro.model.HoodieLSMTimelineInstant", fields,
		COLUMN_COUNT, (WriterOptions){.compression = COMPRESSION_GZIP, .page_rows = PAGE_ROWS});
	parquet_set_key_value(writer.parquet, "parquet.avro.schema", &schema);
	for (int i = 0; i < COLUMN_COUNT; i++)
		writer.columns[i] = vector_new(pool, value_width(fields[i].type));
	return writer;
}

static void
flush_rows(PartWriter *writer, size_t least_bytes)
{
	Vector *columns = writer->columns;

	check_cancel();
	if (columns[COLUMN_TIME].count == 0 ||
		vector_bytes(&columns[COLUMN_METADATA]) + vector_bytes(&columns[COLUMN_PLAN]) < least_bytes)
		return;
	parquet_write_row_group(writer->parquet, columns, columns[COLUMN_TIME].count);
	for (int i = 0; i < COLUMN_COUNT; i++)
		vector_clear(&columns[i]);
}

static void
finish_part(PartWriter *writer)
{
	flush_rows(writer, 0);
	(void) parquet_writer_finish(writer->parquet);
	output_finish(writer->output);
}

static void
append_file(MemPool *pool, const TableConfig *config, const Instant *instant, InstantState state,
			Vector *column)
{
	Instant found = instant_in_state(pool, config, instant, state);
	Slice content;

	if (storage_read_file(pool, instant_path(pool, config, &found), &content) && content.size > 0)
		vector_append(column, content);
	else
		vector_append_null(column);
}

static void
write_part(MemPool *pool, const TableConfig *config, Timeline instants, const char *path)
{
	PartWriter writer = begin_part(pool, path);
	Vector *columns = writer.columns;
	MemPool *scratch = pool_create(pool);

	for (const Instant *at = instants.instants; at < instants.instants + instants.count; at++)
	{
		InstantTime completion = instant_is_set(at->completion) ? at->completion : at->time;

		pool_reset(scratch);
		vector_append(&columns[COLUMN_TIME], slice_of_text(at->time.text));
		vector_append(&columns[COLUMN_COMPLETION], slice_of_text(completion.text));
		vector_append(&columns[COLUMN_ACTION], slice_of_text(at->action));
		append_file(scratch, config, at, INSTANT_COMPLETED, &columns[COLUMN_METADATA]);
		append_file(scratch, config, at, INSTANT_REQUESTED, &columns[COLUMN_PLAN]);
		vector_append(&columns[COLUMN_VERSION], slice_of(&(int32_t){ROW_FORMAT}, sizeof(int32_t)));
		flush_rows(&writer, ROW_GROUP_BYTES);
	}
	finish_part(&writer);
}

static void
copy_rows(MemPool *pool, const char *path, PartWriter *writer)
{
	const ParquetReader *reader = parquet_project(
		pool, parquet_open(pool, storage_open(pool, path)), fields, COLUMN_COUNT, NULL, NULL);

	for (int row_group = 0; row_group < parquet_row_group_count(reader); row_group++)
	{
		for (int column = 0; column < COLUMN_COUNT; column++)
		{
			ChunkReader *chunk = chunk_open(pool, reader, row_group, column);

			for (uint32_t page = 0; page < chunk_page_count(chunk); page++)
				chunk_read_page(chunk, page, &writer->columns[column]);
		}
		flush_rows(writer, ROW_GROUP_BYTES);
	}
}

static void
merge_parts(MemPool *pool, const TableConfig *config, ArchiveParts parts, const char *path)
{
	PartWriter writer = begin_part(pool, path);
	MemPool *scratch = pool_create(pool);

	for (size_t i = 0; i < parts.count; i++)
	{
		pool_reset(scratch);
		copy_rows(scratch, archive_part_path(scratch, config, &parts.parts[i]), &writer);
	}
	finish_part(&writer);
}

static ArchiveParts
list_parts(MemPool *pool, const TableConfig *config)
{
	return archive_manifest_read(pool, config->history_folder).list;
}

static InstantTime
last_of(ArchiveParts list)
{
	InstantTime last = {0};

	for (size_t i = 0; i < list.count; i++)
		last = instant_later(last, list.parts[i].last);
	return last;
}

static InstantTime
last_instant(MemPool *pool, const TableConfig *config)
{
	return last_of(list_parts(pool, config));
}

/* Takes out the part of that name, if there is one. */
static void
unlist(ArchiveParts *list, const char *name)
{
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->parts[i].name, name) != 0)
			list->parts[kept++] = list->parts[i];
	list->count = kept;
}

static void
publish_part(MemPool *pool, const TableConfig *config, const ArchiveDraft *draft)
{
	ArchiveManifest manifest = archive_manifest_read(pool, config->history_folder);
	ArchivePart part = {.first = draft->first, .last = draft->last};

	if (draft->merged.count > 0)
		part = (ArchivePart){.first = draft->merged.parts[0].first,
							 .last = last_of(draft->merged),
							 .level = draft->merged.parts[0].level + 1};
	part.name = archive_part_name(pool, &part);
	part.bytes = input_size(storage_open(pool, draft->path));
	for (size_t i = 0; i < draft->merged.count; i++)
		unlist(&manifest.list, draft->merged.parts[i].name);
	unlist(&manifest.list, part.name);
	*POOL_PUSH(pool, manifest.list.parts, manifest.list.count) = part;
	manifest.number++;

	storage_make_folder(config->history_folder);
	data_folder_remove_file(pool, config->history_folder, part.name);
	storage_rename(draft->path, archive_part_path(pool, config, &part));
	archive_manifest_write(pool, config->history_folder, &manifest, draft->path);
}

const ArchiveFormat archive_of_parquet = {list_parts, last_instant, write_part, merge_parts,
										  publish_part};

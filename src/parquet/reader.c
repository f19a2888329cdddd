/* Opening a Parquet file, and deciding how much of its footer to believe. */
#include <stdlib.h>

#include "base/cache.h"
#include "parquet/source.h"
#include "parquet/statistics.h"

#define TAIL_SIZE (sizeof(uint32_t) + PARQUET_MAGIC_SIZE)
#define ENCRYPTED_MAGIC "PARE"

/* Hudi's bloom filter can be nearly all of a footer, and few readers want it. */
#define BULKY_VALUE_BYTES (64 * KILOBYTE)
#define FIRST_FOOTER_BYTES (32 * KILOBYTE)

static _Noreturn void
refuse(const ParquetReader *reader, const char *feature)
{
	fail(SQLSTATE_NOT_SUPPORTED, "file \"%s\" %s, which is not supported", input_path(reader->file),
		 feature);
}

/* Reads on until the bytes end at this offset in the footer. */
static void
read_footer_to(const ParquetReader *reader, ByteBuf *bytes, size_t *done, size_t end)
{
	input_read(reader->file, reader->footer_offset + *done, buf_extend(bytes, end - *done),
			   end - *done);
	*done = end;
}

/* The first bulky value stays in the file, and is empty in the result. */
static Slice
read_lean_footer(MemPool *pool, ParquetReader *reader, size_t size)
{
	ByteBuf bytes = buf_new(pool);
	size_t done = 0;
	PairPlace place;

	while (done < size)
	{
		read_footer_to(reader, &bytes, &done, LESSER(size, GREATER(2 * done, FIRST_FOOTER_BYTES)));
		if (done == size || !file_meta_find_value(buf_slice(&bytes), BULKY_VALUE_BYTES, &place) ||
			place.value.size > size - place.value.offset)
			continue;
		reader->unread_pair = place.pair;
		reader->unread_value =
			(FileRange){reader->footer_offset + place.value.offset, place.value.size};
		bytes.size = place.length_offset;
		*buf_extend(&bytes, 1) = 0;
		done = place.value.offset + place.value.size;
		read_footer_to(reader, &bytes, &done, size);
	}
	return buf_slice(&bytes);
}

static void
read_footer(MemPool *pool, ParquetReader *reader)
{
	const char *path = input_path(reader->file);
	uint64_t file_size = input_size(reader->file);
	uint8_t tail[TAIL_SIZE];
	const uint8_t *magic = tail + sizeof(uint32_t);

	if (file_size < PARQUET_MAGIC_SIZE + TAIL_SIZE)
		fail_damaged(path, "it is too short to be a Parquet file");
	input_read(reader->file, file_size - TAIL_SIZE, tail, TAIL_SIZE);
	if (memcmp(magic, ENCRYPTED_MAGIC, PARQUET_MAGIC_SIZE) == 0)
		refuse(reader, "is encrypted");
	if (memcmp(magic, PARQUET_MAGIC, PARQUET_MAGIC_SIZE) != 0)
		fail_damaged(path, "it does not end as a Parquet file does");

	uint32_t size = load_u32(tail);

	if (size > file_size - TAIL_SIZE - PARQUET_MAGIC_SIZE)
		fail_damaged(path, "its footer is longer than the file");
	require_within_limit(path, "bytes in a footer", size, MAX_FOOTER_BYTES);
	reader->footer_offset = file_size - TAIL_SIZE - size;
	if (size == 0 ||
		!file_meta_parse(pool, read_lean_footer(pool, reader, size), path, &reader->meta))
		fail_damaged(path, "its footer is malformed");
	if (reader->meta.is_encrypted)
		refuse(reader, "is encrypted");
	if (reader->meta.has_external_chunks)
		refuse(reader, "keeps columns in other files");
}

/* Whether `created_by` names this writer, with a version before major.minor or with none. */
static bool
is_older_than(const char *created_by, const char *writer, long major, long minor)
{
	size_t length = strlen(writer);
	const char *version = strstr(created_by, " version ");
	char *rest;

	if (strncmp(created_by, writer, length) != 0 ||
		(created_by[length] != ' ' && created_by[length] != '\0'))
		return false;
	if (version == NULL)
		return true;

	long its_major = strtol(version + strlen(" version "), &rest, 10);
	long its_minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;

	return its_major < major || (its_major == major && its_minor < minor);
}

/* Spark says which calendar it used only since the version in which it could use either. */
static bool
is_legacy(MemPool *pool, const ParquetReader *reader, const char *key, const char *first_version)
{
	Slice value;

	return parquet_key_value(pool, reader, key, &value) ||
		   (parquet_key_value(pool, reader, "org.apache.spark.version", &value) && value.size > 1 &&
			value.data[1] == '.' && slice_compare(value, slice_of_text(first_version)) < 0);
}

static void
identify_writer(MemPool *pool, ParquetReader *reader)
{
	FileMeta *meta = &reader->meta;
	const char *name = pool_strndup(pool, meta->created_by.data, meta->created_by.size);

	reader->is_ours = strncmp(name, PARQUET_WRITER_NAME " ", sizeof(PARQUET_WRITER_NAME)) == 0;
	reader->always_compresses = is_older_than(name, "parquet-cpp", 2, 0);
	reader->needs_old_name = reader->always_compresses || is_older_than(name, "parquet-mr", 1, 10);
	reader->calendar =
		(LegacyCalendar){is_legacy(pool, reader, "org.apache.spark.legacyDateTime", "3.0"),
						 is_legacy(pool, reader, "org.apache.spark.legacyINT96", "3.1")};
	schema_mark_calendar(&meta->schema, reader->calendar);
}

/* Whether the chunk's column index, and bounds in the current fields, cover all its values. */
static bool
has_known_order(const ParquetReader *reader, const ParquetColumn *column, const ChunkMeta *chunk)
{
	if (reader->needs_old_name || column->physical == PHYSICAL_INT96)
		return false;
	/* Other writers leave NaN out of their bounds, and it ranks highest for us. */
	if (column_is_floating(column))
		return chunk->nan_free &&
			   (column->order == ORDER_OF_TYPE || column->order == ORDER_IEEE_754);
	return column->order == ORDER_OF_TYPE;
}

static bool
lies_before_footer(const ParquetReader *reader, FileRange range)
{
	return range.offset >= PARQUET_MAGIC_SIZE && range.offset + range.size <= reader->footer_offset;
}

static void
drop_doubtful_statistics(const ParquetReader *reader, const ParquetColumn *column, ChunkMeta *chunk)
{
	ValueStats *stats = &chunk->stats;
	bool ordered = has_known_order(reader, column, chunk);
	bool is_signed = column->ordered_as.kind != KIND_OTHER && column->order != ORDER_UNKNOWN &&
					 (column->physical == PHYSICAL_INT32 || column->physical == PHYSICAL_INT64);

	if (stats->null_count < 0 || (uint64_t) stats->null_count > chunk->slots)
		stats->null_count = UNKNOWN_COUNT;
	if (column->max_definition == 0)
		stats->null_count = 0;
	stats->all_null = stats->null_count == (int64_t) chunk->slots;
	stats->has_bounds = stats->has_bounds && (chunk->signed_bounds ? is_signed : ordered) &&
						stats_bounds_are_sane(column, stats);
	if (!ordered || chunk->offset_index.size == 0)
		chunk->column_index.size = 0;
	if (!lies_before_footer(reader, chunk->bloom_filter))
		chunk->bloom_filter = (FileRange){0};
}

static const char *
fault_in_chunk(const ParquetReader *reader, const ParquetColumn *column, const ChunkMeta *chunk,
			   uint32_t rows)
{
	if (chunk->physical != column->physical)
		return "a type other than the schema's";
	if (column->max_repetition == 0 ? chunk->slots != rows : chunk->slots < rows)
		return "the wrong number of values";
	if (rows > 0 && !lies_before_footer(reader, chunk->pages))
		return "pages outside the file";
	if ((chunk->offset_index.size > 0 && !lies_before_footer(reader, chunk->offset_index)) ||
		(chunk->column_index.size > 0 && !lies_before_footer(reader, chunk->column_index)))
		return "a page index outside the file";
	return NULL;
}

static void
check_row_group(const ParquetReader *reader, int number)
{
	const ParquetSchema *schema = &reader->meta.schema;
	const RowGroupMeta *group = &reader->meta.row_groups[number];
	const char *path = input_path(reader->file);

	if (group->chunk_count != (uint32_t) schema->count)
		fail_damaged(path, "row group %d has %u columns, but the schema has %d", number,
					 group->chunk_count, schema->count);
	for (int i = 0; i < schema->count; i++)
	{
		const ParquetColumn *column = &schema->columns[i];
		const char *fault = fault_in_chunk(reader, column, &group->chunks[i], group->rows);

		if (fault != NULL)
			fail_damaged(path, "column \"%s\" in row group %d has %s", column->name, number, fault);
		drop_doubtful_statistics(reader, column, &group->chunks[i]);
	}
}

ParquetReader *
parquet_open(MemPool *pool, InputFile *file)
{
	ParquetReader *reader = POOL_NEW(pool, ParquetReader);
	uint64_t rows = 0;

	reader->file = file;
	read_footer(pool, reader);
	identify_writer(pool, reader);
	for (int i = 0; i < reader->meta.row_group_count; i++)
	{
		check_row_group(reader, i);
		rows += reader->meta.row_groups[i].rows;
	}
	if (rows != reader->meta.rows)
		fail_damaged(input_path(file), "its row groups do not add up to its row count");
	reader_list_columns(pool, reader);
	return reader;
}

static const void *
make_reader(MemPool *pool, void *file)
{
	return parquet_open(pool, file);
}

ParquetReader *
parquet_open_cached(MemPool *pool, InputFile *file)
{
	FileStamp stamp;

	if (!cache_is_on() || !input_stamp(file, &stamp))
		return parquet_open(pool, file);

	ParquetReader *reader = POOL_NEW(pool, ParquetReader);

	*reader = *(const ParquetReader *) cache_get(pool, slice_of(&stamp, sizeof(stamp)), make_reader,
												 file);
	reader->file = file;
	reader->stamp = stamp;
	reader->has_stamp = true;
	return reader;
}

uint64_t
parquet_row_count(const ParquetReader *reader)
{
	return reader->meta.rows;
}

int
parquet_row_group_count(const ParquetReader *reader)
{
	return reader->meta.row_group_count;
}

uint32_t
parquet_row_group_rows(const ParquetReader *reader, int row_group)
{
	return reader->meta.row_groups[row_group].rows;
}

uint64_t
parquet_row_group_bytes(const ParquetReader *reader, int row_group)
{
	return row_group_uncompressed_size(&reader->meta.row_groups[row_group]);
}

Slice
reader_pair_value(MemPool *pool, const ParquetReader *reader, size_t pair)
{
	FileRange range = reader->unread_value;

	if (range.size == 0 || pair != reader->unread_pair)
		return reader->meta.pairs[pair].value;

	void *bytes = pool_alloc(pool, range.size);

	input_read(reader->file, range.offset, bytes, range.size);
	return slice_of(bytes, range.size);
}

bool
parquet_key_value(MemPool *pool, const ParquetReader *reader, const char *key, Slice *value)
{
	for (size_t i = 0; i < reader->meta.pair_count; i++)
		if (slice_equal(reader->meta.pairs[i].key, slice_of_text(key)))
		{
			*value = reader_pair_value(pool, reader, i);
			return true;
		}
	return false;
}

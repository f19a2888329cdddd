/*
 * An Avro block holds a version, a count, and each record after its size. A Parquet block holds a
 * whole file. Either way, the block has the schema of its own time.
 */
#include "hudi/log/log_records.h"

#include "avro/value.h"
#include "base/value_convert.h"
#include "base/value_repair.h"
#include "parquet/reader.h"

#define LATEST_AVRO_VERSION 3

/* One for each field of the block's schema. */
typedef struct AvroColumn
{
	int column; /* -1 if it is not wanted */
	ValueType stored;
	bool needs_conversion;
	ByteBuf value;
} AvroColumn;

/* One for each of LogRecords.columns. */
typedef struct ParquetColumn
{
	ChunkReader *chunk;
	uint32_t next_page;
	Vector page;
	uint32_t row; /* the next one of the page */
} ParquetColumn;

struct LogRecords
{
	MemPool *pool;
	OpenLogBlock *block;
	const Field *fields;
	ColumnList columns;
	uint32_t rows_left; /* of the block, or of its row group */

	const AvroSchema *avro; /* NULL for Parquet */
	AvroColumn *avro_columns;
	ByteBuf unconverted;

	ParquetReader *parquet;
	ParquetColumn *parquet_columns;
	MemPool *row_group_pool;
	int next_row_group;
};

static void
match_avro_column(LogRecords *records, const Field *stored, int column)
{
	const Field *field = &records->fields[column];
	size_t position = 0;

	while (position < records->avro->member_count &&
		   strcmp(records->avro->members[position].name, stored->name) != 0)
		position++;

	/* A TableSchema has the meta columns even where the block does not. */
	if (position == records->avro->member_count || records->avro_columns[position].column >= 0)
		return;

	ValueType type = value_type_repair(records->pool, stored->type, field->type);

	if (!value_type_converts(type, field->type))
		fail(SQLSTATE_NOT_SUPPORTED,
			 "log file \"%s\" stores column \"%s\" as %s, which cannot be read as %s",
			 records->block->path, field->name, value_type_name(records->pool, type),
			 value_type_name(records->pool, field->type));
	records->avro_columns[position] = (AvroColumn){
		column, type, !value_type_same_bytes(type, field->type), buf_new(records->pool)};
	records->columns.columns[records->columns.count++] = column;
}

static void
open_avro(LogRecords *records, const ColumnList *wanted)
{
	OpenLogBlock *block = records->block;
	const char *json = block->header[LOG_SCHEMA];
	uint32_t version = log_stream_int(&block->content);

	if (version == 0 || version > LATEST_AVRO_VERSION)
		fail(SQLSTATE_NOT_SUPPORTED, "log file \"%s\" has an Avro block of the unknown version %u",
			 block->path, version);
	if (json == NULL)
		fail_damaged(block->path, "an Avro block has no schema");
	records->rows_left = log_stream_int(&block->content);
	records->avro = avro_schema_parse(records->pool, slice_of_text(json), block->path);
	if (records->avro->kind != AVRO_RECORD)
		fail_damaged(block->path, "an Avro block's schema is not a record");

	const TableSchema *schema = schema_parse(records->pool, json, block->path);

	records->unconverted = buf_new(records->pool);
	records->avro_columns = POOL_ARRAY(records->pool, AvroColumn, records->avro->member_count);
	for (size_t i = 0; i < records->avro->member_count; i++)
		records->avro_columns[i].column = -1;
	for (int i = 0; i < wanted->count; i++)
	{
		int stored = schema_find(schema, records->fields[wanted->columns[i]].name);

		if (stored >= 0)
			match_avro_column(records, &schema->fields[stored], wanted->columns[i]);
	}
}

static Cell
read_avro_cell(LogRecords *records, AvroReader *reader, const AvroSchema *schema,
			   AvroColumn *column)
{
	ByteBuf *read = column->needs_conversion ? &records->unconverted : &column->value;

	read->size = column->value.size = 0;
	if (!avro_read_value(reader, schema, column->stored, read))
		return (Cell){.is_null = true};
	if (column->needs_conversion)
		value_convert(column->stored, records->fields[column->column].type, buf_slice(read),
					  &column->value);
	return (Cell){.bytes = buf_slice(&column->value)};
}

static bool
next_avro_record(LogRecords *records, Cell *row)
{
	LogStream *content = &records->block->content;

	if (records->rows_left == 0)
	{
		if (log_stream_left(content) > 0)
			fail_damaged(records->block->path, "an Avro block has more records than it counts");
		return false;
	}
	records->rows_left--;

	AvroReader reader =
		avro_reader(log_stream_take(content, log_stream_int(content)), records->block->path);

	/* Passing over the last fields too is the only check that the record gets. */
	for (size_t i = 0; i < records->avro->member_count; i++)
	{
		const AvroSchema *schema = records->avro->members[i].type;
		AvroColumn *column = &records->avro_columns[i];

		if (column->column >= 0)
			row[column->column] = read_avro_cell(records, &reader, schema, column);
		else
			avro_skip(&reader, schema);
	}
	avro_require_end(&reader);
	return true;
}

static void
open_parquet(LogRecords *records, const ColumnList *wanted)
{
	MemPool *pool = records->pool;
	const LogStream *content = &records->block->content;
	const ParquetReader *file = parquet_open(
		pool, input_part(pool, content->file, content->position, log_stream_left(content)));
	Field *fields = POOL_ARRAY(pool, Field, wanted->count);

	for (int i = 0; i < wanted->count; i++)
		fields[i] = records->fields[wanted->columns[i]];

	const ParquetReader *all = parquet_project(pool, file, fields, wanted->count, NULL, NULL);
	Field *stored = POOL_ARRAY(pool, Field, wanted->count);

	records->parquet_columns = POOL_ARRAY(pool, ParquetColumn, wanted->count);
	for (int i = 0; i < wanted->count; i++)
	{
		if (!parquet_column_is_stored(all, i))
			continue;

		int position = records->columns.count++;

		stored[position] = fields[i];
		records->columns.columns[position] = wanted->columns[i];
		records->parquet_columns[position].page = vector_new(pool, value_width(fields[i].type));
	}
	records->parquet = parquet_project(pool, file, stored, records->columns.count, NULL, NULL);
	records->row_group_pool = pool_create(pool);
}

static bool
open_next_row_group(LogRecords *records)
{
	int row_group = records->next_row_group;

	pool_reset(records->row_group_pool);
	if (row_group == parquet_row_group_count(records->parquet))
		return false;
	records->next_row_group++;
	records->rows_left = parquet_row_group_rows(records->parquet, row_group);
	for (int i = 0; i < records->columns.count && records->rows_left > 0; i++)
	{
		records->parquet_columns[i].chunk =
			chunk_open(records->row_group_pool, records->parquet, row_group, i);
		records->parquet_columns[i].next_page = 0;
	}
	return true;
}

static bool
next_parquet_record(LogRecords *records, Cell *row)
{
	while (records->rows_left == 0)
		if (!open_next_row_group(records))
			return false;
	records->rows_left--;
	for (int i = 0; i < records->columns.count; i++)
	{
		ParquetColumn *column = &records->parquet_columns[i];

		while (column->row == column->page.count)
		{
			check_cancel();
			vector_clear(&column->page);
			chunk_read_page(column->chunk, column->next_page++, &column->page);
			column->row = 0;
		}
		row[records->columns.columns[i]] = vector_cell(&column->page, column->row++);
	}
	return true;
}

LogRecords *
log_records_open(MemPool *pool, OpenLogBlock *block, const Field *fields, const ColumnList *wanted)
{
	LogRecords *records = POOL_NEW(pool, LogRecords);

	*records = (LogRecords){.pool = pool,
							.block = block,
							.fields = fields,
							.columns.columns = POOL_ARRAY(pool, int, wanted->count)};
	if (block->type == LOG_AVRO)
		open_avro(records, wanted);
	else if (block->type == LOG_PARQUET)
		open_parquet(records, wanted);
	else
		fail(SQLSTATE_NOT_SUPPORTED,
			 "log file \"%s\" has an HFile data block, which is not supported", block->path);
	return records;
}

const ColumnList *
log_records_columns(const LogRecords *records)
{
	return &records->columns;
}

bool
log_records_are_partial(const LogRecords *records)
{
	return log_block_is_partial(records->block);
}

bool
log_records_next(LogRecords *records, Cell *row)
{
	return records->avro != NULL ? next_avro_record(records, row)
								 : next_parquet_record(records, row);
}

/* Writing rows as a log's data blocks. */
#include "hudi/log/data_blocks.h"

#include "avro/value_write.h"

/* A column costs Parquet as much in headers as a few rows' meta fields cost Avro. */
#define PARQUET_ROWS_FOR_EACH_COLUMN 3
#define LEAST_PARQUET_ROWS 32

/* Of values, before compression. */
#define PARQUET_BLOCK_BYTES (4 * LOG_BLOCK_BYTES)

struct DataBlocks
{
	MemPool *pool;
	LogWriter *log;
	const RecordShape *shape;

	/* For Parquet. */
	WriterOptions options;
	Field *fields;
	Vector *values; /* NULL for Avro */
	size_t value_bytes;
};

typedef struct PartialSchema
{
	MemPool *pool;
	const char *text;
} PartialSchema;

static void
parse_partial_schema(void *arg)
{
	const PartialSchema *partial = arg;

	(void) avro_schema_parse(partial->pool, slice_of_text(partial->text), "");
}

RecordShape
record_shape_of(MemPool *pool, const TableSchema *schema, const AvroSchema *avro,
				const bool *is_kept)
{
	RecordShape shape = {schema, avro, {POOL_ARRAY(pool, int, schema->count), 0}, NULL};
	Failure failure;

	if (is_kept != NULL)
	{
		PartialSchema partial = {pool, schema_partial_avro(pool, schema, is_kept)};

		/* A column that is left out may define a type that another refers to. */
		if (attempt(parse_partial_schema, &partial, &failure))
			shape.partial = partial.text;
	}
	for (int column = 0; column < schema->count; column++)
		if (shape.partial == NULL || is_kept[column])
			shape.columns.columns[shape.columns.count++] = column;
	return shape;
}

DataBlocks *
data_blocks_begin(MemPool *pool, LogWriter *log, const RecordShape *shape, uint64_t rows,
				  WriterOptions options)
{
	DataBlocks *blocks = POOL_NEW(pool, DataBlocks);
	int count = shape->columns.count;
	bool is_parquet =
		rows >= LEAST_PARQUET_ROWS && rows >= (uint64_t) count * PARQUET_ROWS_FOR_EACH_COLUMN;

	*blocks = (DataBlocks){.pool = pool, .log = log, .shape = shape, .options = options};
	log_writer_set_kind(log, is_parquet ? LOG_PARQUET : LOG_AVRO,
						shape->partial != NULL ? shape->partial : shape->schema->avro_with_meta);
	if (shape->partial != NULL)
		log_writer_mark_partial(log);
	if (!is_parquet)
		return blocks;
	blocks->fields = POOL_ARRAY(pool, Field, count);
	blocks->values = POOL_ARRAY(pool, Vector, count);
	for (int i = 0; i < count; i++)
	{
		blocks->fields[i] = shape->schema->fields[shape->columns.columns[i]];
		blocks->values[i] = vector_new(pool, value_width(blocks->fields[i].type));
	}
	return blocks;
}

static void
write_parquet_block(DataBlocks *blocks)
{
	const RecordShape *shape = blocks->shape;
	MemPool *pool = pool_create(blocks->pool);
	ByteBuf content = buf_new(pool);
	Slice calendar = slice_of_text("3.0.0");
	OutputFile *file = output_to_memory(pool, &content);
	ParquetWriter *writer =
		parquet_writer_create(pool, file, shape->schema->record_name, blocks->fields,
							  shape->columns.count, blocks->options);

	/* As in a base file, so that Spark leaves early dates alone. */
	parquet_set_key_value(writer, "org.apache.spark.version", &calendar);
	parquet_write_row_group(writer, blocks->values, blocks->values[0].count);
	(void) parquet_writer_finish(writer);
	output_finish(file);
	log_writer_add_file(blocks->log, buf_slice(&content));
	pool_destroy(pool);
	for (int i = 0; i < shape->columns.count; i++)
		vector_clear(&blocks->values[i]);
	blocks->value_bytes = 0;
}

static void
add_avro_record(DataBlocks *blocks, const Cell *row)
{
	const RecordShape *shape = blocks->shape;
	ByteBuf *to = log_writer_begin_record(blocks->log);

	for (int i = 0; i < shape->columns.count; i++)
	{
		int column = shape->columns.columns[i];

		avro_write_value(to, shape->avro->members[column].type, &shape->schema->fields[column],
						 row[column]);
	}
	log_writer_end_record(blocks->log);
}

void
data_blocks_add(DataBlocks *blocks, const Cell *row)
{
	const ColumnList *columns = &blocks->shape->columns;

	if (blocks->values == NULL)
	{
		add_avro_record(blocks, row);
		return;
	}
	for (int i = 0; i < columns->count; i++)
	{
		Cell cell = row[columns->columns[i]];

		vector_append_cell(&blocks->values[i], cell);
		blocks->value_bytes += cell.is_null ? sizeof(uint64_t) : cell.bytes.size;
	}
	if (blocks->value_bytes >= PARQUET_BLOCK_BYTES)
		write_parquet_block(blocks);
}

void
data_blocks_end(DataBlocks *blocks)
{
	if (blocks->values != NULL && blocks->values[0].count > 0)
		write_parquet_block(blocks);
}

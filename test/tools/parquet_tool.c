/*
 * Drives src/parquet/ for the Python tests: parquet_tool < request > reply.
 *
 * Both are streams of little-endian uint32 numbers, and of byte strings with their length in front.
 * test/python/parquet_driver.py is the other end. A failure goes to stderr, with exit status 2.
 */
#include <stdio.h>

#include "base/parallel.h"
#include "parquet/writer.h"

typedef enum Command
{
	COMMAND_END,
	COMMAND_READ,
	COMMAND_CREATE,
	COMMAND_CREATE_LIKE,
	COMMAND_WRITE_ROW_GROUP,
	COMMAND_SPLICE_ROW_GROUP,
	COMMAND_SET_KEY_VALUE,
	COMMAND_FINISH,
	COMMAND_PROBE
} Command;

typedef struct Session
{
	MemPool *pool;
	OutputFile *file;
	ParquetWriter *writer;
	int column_count;
} Session;

static void
take_exactly(void *to, size_t size)
{
	if (fread(to, 1, size, stdin) != size)
		fail(SQLSTATE_INVALID_PARAMETER, "the request ends too early");
}

static uint32_t
take_number(void)
{
	uint32_t number;

	take_exactly(&number, sizeof(number));
	return number;
}

static ByteBuf
take_bytes(MemPool *pool)
{
	ByteBuf bytes = buf_new(pool);
	uint32_t size = take_number();

	/* No room to spare, so that the sanitizer sees a read past the end. */
	if (size > 0)
	{
		bytes = (ByteBuf){pool, pool_resize(pool, NULL, size), size, size};
		take_exactly(bytes.data, size);
	}
	return bytes;
}

static const char *
take_text(MemPool *pool)
{
	ByteBuf bytes = take_bytes(pool);

	return buf_text(&bytes);
}

static const uint32_t *
take_rows(MemPool *pool, uint32_t *count)
{
	ByteBuf rows = take_bytes(pool);

	*count = (uint32_t) (rows.size / sizeof(uint32_t));
	return (const uint32_t *) rows.data;
}

static Vector *
take_vectors(MemPool *pool, int count)
{
	Vector *vectors = POOL_ARRAY(pool, Vector, count);

	for (Vector *vector = vectors; vector < vectors + count; vector++)
	{
		vector->width = take_number();
		vector->nulls = take_bytes(pool);
		vector->values = take_bytes(pool);
		vector->ends = take_bytes(pool);
		vector->count = (uint32_t) vector->nulls.size;
	}
	return vectors;
}

static WriterOptions
take_options(MemPool *pool)
{
	WriterOptions options = {0};

	options.compression = (Compression) take_number();
	options.page_rows = take_number();
	options.reencode_all = take_number() != 0;
	options.bloom_column_count = (int) take_number();

	const char **names = POOL_ARRAY(pool, const char *, options.bloom_column_count);

	for (int i = 0; i < options.bloom_column_count; i++)
		names[i] = take_text(pool);
	options.bloom_columns = names;
	return options;
}

static Field *
take_fields(MemPool *pool, int count)
{
	Field *fields = POOL_ARRAY(pool, Field, count);

	for (Field *field = fields; field < fields + count; field++)
	{
		field->name = take_text(pool);
		field->type.kind = (ValueKind) take_number();
		field->type.precision = (uint8_t) take_number();
		field->type.scale = (uint8_t) take_number();
		field->nullable = take_number() != 0;
		field->type.child_count = (uint16_t) take_number();
		field->type.children = take_fields(pool, field->type.child_count);
	}
	return fields;
}

/* A path, and the columns of a projection unless their count is 0. */
static ParquetReader *
take_reader(MemPool *pool)
{
	ParquetReader *reader = parquet_open(pool, storage_open(pool, take_text(pool)));
	int count = (int) take_number();
	Field *fields = take_fields(pool, count);
	Cell *missing = POOL_ARRAY(pool, Cell, count);
	bool *hidden = POOL_ARRAY(pool, bool, count);

	for (int i = 0; i < count; i++)
	{
		missing[i] = vector_cell(take_vectors(pool, 1), 0);
		hidden[i] = take_number() != 0;
	}
	return count > 0 ? parquet_project(pool, reader, fields, count, missing, hidden) : reader;
}

static void
give_number(uint64_t number)
{
	uint32_t narrow = (uint32_t) number;

	fwrite(&narrow, sizeof(narrow), 1, stdout);
}

static void
give_bytes(Slice bytes)
{
	give_number(bytes.size);
	if (bytes.size > 0)
		fwrite(bytes.data, 1, bytes.size, stdout);
}

static void
give_bounds(ValueBounds bounds)
{
	give_number(bounds.may_have_nulls);
	give_number(bounds.may_have_values);
	give_number(bounds.has_range);
	give_bytes(bounds.has_range ? bounds.min : (Slice){0});
	give_bytes(bounds.has_range ? bounds.max : (Slice){0});
}

/* The pages, read from last to first, must give the rows with which `values` ends. */
static void
check_going_back(MemPool *pool, ChunkReader *chunk, const Vector *values)
{
	uint32_t start = values->count - chunk_page_first_row(chunk, chunk_page_count(chunk));
	Vector again = vector_new(pool, values->width);

	for (uint32_t page = chunk_page_count(chunk); page-- > 0; vector_clear(&again))
	{
		chunk_read_page(chunk, page, &again);
		for (uint32_t i = 0, row = start + chunk_page_first_row(chunk, page); i < again.count;
			 i++, row++)
			if (vector_is_null(&again, i) != vector_is_null(values, row) ||
				!slice_equal(vector_value(&again, i), vector_value(values, row)))
				fail(SQLSTATE_INTERNAL, "row %u reads differently the second time", row);
	}
}

/* Likewise single values, from the start, the middle and the end of each page. */
static void
check_picking(MemPool *pool, ChunkReader *chunk, const Vector *values)
{
	uint32_t start = values->count - chunk_page_first_row(chunk, chunk_page_count(chunk));
	ValuePicker *picker = value_picker_create(pool);
	Cell cell;

	for (uint32_t page = 0; page < chunk_page_count(chunk); page++)
		for (uint32_t half = 0; half <= 2; half++)
		{
			uint32_t first = chunk_page_first_row(chunk, page);
			uint32_t row = first + (chunk_page_first_row(chunk, page + 1) - first - 1) * half / 2;

			if (chunk_pick_value(chunk, row, picker, &cell) &&
				(cell.is_null != vector_is_null(values, start + row) ||
				 (!cell.is_null && !slice_equal(cell.bytes, vector_value(values, start + row)))))
				fail(SQLSTATE_INTERNAL, "row %u reads differently by itself", start + row);
		}
}

static void
give_column(MemPool *pool, const ParquetReader *reader, int column)
{
	Vector values = vector_new(pool, value_width(parquet_field(reader, column)->type));

	for (int row_group = 0; row_group < parquet_row_group_count(reader); row_group++)
	{
		ChunkReader *chunk = chunk_open(pool, reader, row_group, column);

		give_number(parquet_row_group_rows(reader, row_group));
		give_bounds(parquet_chunk_bounds(reader, row_group, column));
		give_number(chunk_page_count(chunk));
		for (uint32_t page = 0; page < chunk_page_count(chunk); page++)
		{
			give_number(chunk_page_first_row(chunk, page + 1) - chunk_page_first_row(chunk, page));
			give_bounds(chunk_page_bounds(chunk, page));
			chunk_read_page(chunk, page, &values);
		}
		check_going_back(pool, chunk, &values);
		check_picking(pool, chunk, &values);
	}
	give_number(values.width);
	give_bytes(buf_slice(&values.nulls));
	give_bytes(buf_slice(&values.values));
	give_bytes(buf_slice(&values.ends));
}

static void
give_field(const Field *field)
{
	give_bytes(slice_of_text(field->name));
	give_number(field->type.kind);
	give_number(field->type.precision);
	give_number(field->type.scale);
	give_number(field->nullable);
	give_number(field->type.child_count);
	for (int i = 0; i < field->type.child_count; i++)
		give_field(&field->type.children[i]);
}

static void
read_file(Session *session)
{
	ParquetReader *reader = take_reader(session->pool);

	parquet_verify(session->pool, reader);
	give_number(parquet_column_count(reader));
	give_number(parquet_row_group_count(reader));
	for (int column = 0; column < parquet_column_count(reader); column++)
	{
		give_field(parquet_field(reader, column));
		if (parquet_field(reader, column)->type.kind != KIND_OTHER)
			give_column(session->pool, reader, column);
	}
}

/* For each value, whether any row group may have it. */
static void
probe(Session *session)
{
	ParquetReader *reader = take_reader(session->pool);
	int column = parquet_find_column(reader, take_text(session->pool));
	const Vector *values = take_vectors(session->pool, 1);

	for (uint32_t i = 0; i < values->count; i++)
	{
		Slice value = vector_value(values, i);
		bool found = false;

		for (int row_group = 0; row_group < parquet_row_group_count(reader); row_group++)
			found |= parquet_chunk_may_contain(session->pool, reader, row_group, column, &value, 1);
		give_number(found);
	}
}

static void
create(Session *session)
{
	MemPool *pool = session->pool;

	session->file = storage_create(pool, take_text(pool));
	session->column_count = (int) take_number();

	Field *fields = take_fields(pool, session->column_count);

	session->writer = parquet_writer_create(pool, session->file, "record", fields,
											session->column_count, take_options(pool));
}

static void
create_like(Session *session)
{
	MemPool *pool = session->pool;

	session->file = storage_create(pool, take_text(pool));

	ParquetReader *source = take_reader(pool);

	session->column_count = parquet_column_count(source);
	session->writer = parquet_writer_create_like(pool, session->file, source, take_options(pool));
}

static void
write_row_group(Session *session)
{
	uint32_t rows = take_number();

	parquet_write_row_group(session->writer, take_vectors(session->pool, session->column_count),
							rows);
}

static void
splice_row_group(Session *session)
{
	/* The writer must keep nothing of an edit. */
	MemPool *pool = pool_create(session->pool);
	int row_group = (int) take_number();
	ColumnEdit *columns = POOL_ARRAY(pool, ColumnEdit, session->column_count);
	RowGroupEdit edit = {.columns = columns};

	for (ColumnEdit *column = columns; column < columns + session->column_count; column++)
	{
		column->fill = take_number() != 0;
		column->rows = take_rows(pool, &column->count);
		column->values = take_vectors(pool, 1);
	}
	edit.deleted_rows = take_rows(pool, &edit.deleted_count);
	edit.appended_count = take_number();
	if (edit.appended_count > 0)
		edit.appended = take_vectors(pool, session->column_count);
	parquet_splice_row_group(session->writer, row_group, &edit);
	pool_destroy(pool);
}

static void
set_key_value(Session *session)
{
	const char *key = take_text(session->pool);
	bool is_removed = take_number() != 0;
	ByteBuf bytes = take_bytes(session->pool);
	Slice value = buf_slice(&bytes);

	parquet_set_key_value(session->writer, key, is_removed ? NULL : &value);
}

static void
finish(Session *session)
{
	WriterStats stats = parquet_writer_finish(session->writer);

	output_finish(session->file);
	give_number(stats.rows);
	give_number(stats.bytes);
	give_number(stats.pages_copied);
	give_number(stats.pages_rewritten);
	give_number(parquet_writer_changes_schema(session->writer));
}

static void
serve(void *arg)
{
	static void (*const steps[])(Session *) = {
		[COMMAND_READ] = read_file,
		[COMMAND_CREATE] = create,
		[COMMAND_CREATE_LIKE] = create_like,
		[COMMAND_WRITE_ROW_GROUP] = write_row_group,
		[COMMAND_SPLICE_ROW_GROUP] = splice_row_group,
		[COMMAND_SET_KEY_VALUE] = set_key_value,
		[COMMAND_FINISH] = finish,
		[COMMAND_PROBE] = probe,
	};
	Session session = {.pool = arg};

	for (uint32_t command; (command = take_number()) != COMMAND_END;)
	{
		if (command < COUNT_OF(steps))
			steps[command](&session);
		else
			fail(SQLSTATE_INVALID_PARAMETER, "there is no command %u", command);
	}
}

int
main(void)
{
	MemPool *pool = pool_create(NULL);
	Failure failure;

	parallel_set_threads(2);

	bool succeeded = attempt(serve, pool, &failure);

	pool_destroy(pool);
	if (!succeeded)
		fprintf(stderr, "%s: %s\n", failure.sqlstate, failure.message);
	return succeeded ? 0 : 2;
}

/* A base file, open for reading. */
#include "engine/version/base_file.h"

#include <inttypes.h>

#include "base/scratch.h"
#include "hudi/timeline/compaction_plan.h"

#define FOOTER_AFRESH "hudi_fdw.afresh"

BaseFile *
base_file_open(MemPool *pool, const TableSchema *schema, const FileSlice *slice)
{
	InputFile *input = storage_open(pool, slice->path);
	BaseFile *file = POOL_NEW(pool, BaseFile);

	if (input_size(input) != slice->bytes)
		fail_damaged(slice->path, "it has %" PRIu64 " bytes, but its commit recorded %" PRIu64,
					 input_size(input), slice->bytes);
	file->slice = slice;
	file->schema = schema;
	file->stored = parquet_open_cached(pool, input);
	file->parquet = parquet_project(pool, file->stored, schema->fields, schema->count,
									slice->path_values, schema->is_new);
	if (parquet_row_count(file->parquet) != slice->rows)
		fail_damaged(slice->path, "it has %" PRIu64 " rows, but its commit recorded %" PRIu64,
					 parquet_row_count(file->parquet), slice->rows);
	file->row_group_count = parquet_row_group_count(file->parquet);
	file->first_rows = POOL_ARRAY(pool, uint32_t, (size_t) file->row_group_count + 1);
	for (int i = 0; i < file->row_group_count; i++)
		file->first_rows[i + 1] = file->first_rows[i] + parquet_row_group_rows(file->parquet, i);
	return file;
}

typedef struct AbsentColumn
{
	const BaseFile *file;
	int column;
} AbsentColumn;

/* A footer has no checksum, and a damaged name must not turn a column into nulls. */
static void
check_absence(MemPool *pool, void *arg)
{
	const AbsentColumn *absent = arg;
	const BaseFile *file = absent->file;
	const char *name = file->schema->fields[absent->column].name;
	Slice avro;

	if (parquet_key_value(pool, file->stored, FOOTER_AVRO_SCHEMA, &avro) &&
		(absent->column < META_COLUMN_COUNT
			 ? memmem(avro.data, avro.size, name, strlen(name)) != NULL
			 : slice_equal(avro, slice_of_text(file->schema->avro_with_meta))))
		fail_damaged(file->slice->path, "it lacks column \"%s\"", name);
}

int
base_file_column(const BaseFile *file, int column)
{
	const Cell *path_values = file->slice->path_values;

	if (parquet_column_is_stored(file->parquet, column) ||
		(path_values != NULL && !path_values[column].is_null))
		return column;
	if (file->slice->time.text[0] != '\0' && !schema_column_is_new(file->schema, column))
		with_scratch_pool(check_absence, &(AbsentColumn){file, column});
	return -1;
}

ValueBounds
base_file_bounds(const BaseFile *file, int row_group, int column)
{
	if (base_file_column(file, column) < 0)
		return (ValueBounds){.may_have_nulls = true};
	return parquet_chunk_bounds(file->parquet, row_group, column);
}

int
base_file_row_group_of(const BaseFile *file, uint32_t row)
{
	int low = 0;
	int high = file->row_group_count - 1;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (file->first_rows[middle + 1] <= row)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct ColumnCursor
{
	const BaseFile *file;
	int file_column;
	MemPool *chunk_pool;
	ChunkReader *chunk;
	int row_group; /* of the chunk */
	Vector page;
	uint32_t page_start; /* the file's row number for the page's first value */
};

ColumnCursor *
column_cursor_open(MemPool *pool, const BaseFile *file, int column)
{
	ColumnCursor *cursor = POOL_NEW(pool, ColumnCursor);

	cursor->file = file;
	cursor->file_column = base_file_column(file, column);
	cursor->chunk_pool = pool_create(pool);
	cursor->row_group = -1;
	cursor->page = vector_new(pool, value_width(file->schema->fields[column].type));
	return cursor;
}

/* Reads from the page that holds `row`, and returns how many of the wanted rows it had. */
static uint32_t
read_from_new_page(ColumnCursor *cursor, uint32_t row, uint32_t count, Vector *values)
{
	const BaseFile *file = cursor->file;
	int row_group = base_file_row_group_of(file, row);

	check_cancel();
	if (row_group != cursor->row_group)
	{
		cursor->row_group = -1;
		pool_reset(cursor->chunk_pool);
		cursor->chunk =
			chunk_open(cursor->chunk_pool, file->parquet, row_group, cursor->file_column);
		cursor->row_group = row_group;
	}

	uint32_t base = file->first_rows[row_group];
	uint32_t page = chunk_page_of_row(cursor->chunk, row - base);
	uint32_t start = base + chunk_page_first_row(cursor->chunk, page);
	uint32_t end = base + chunk_page_first_row(cursor->chunk, page + 1);

	if (start == row && end - start <= count)
	{
		chunk_read_page(cursor->chunk, page, values);
		return end - start;
	}
	vector_clear(&cursor->page);
	chunk_read_page(cursor->chunk, page, &cursor->page);
	cursor->page_start = start;
	return 0;
}

void
column_cursor_read(ColumnCursor *cursor, uint32_t first_row, uint32_t count, Vector *values)
{
	if (cursor->file_column < 0)
	{
		while (count-- > 0)
			vector_append_null(values);
		return;
	}
	for (uint32_t row = first_row, end = first_row + count; row < end;)
	{
		uint32_t offset = row - cursor->page_start;

		if (offset < cursor->page.count)
		{
			uint32_t part = LESSER(end - row, cursor->page.count - offset);

			vector_append_range(values, &cursor->page, offset, part);
			row += part;
		}
		else
			row += read_from_new_page(cursor, row, end - row, values);
	}
}

void
base_file_mark_afresh(ParquetWriter *writer, const char *path)
{
	Slice name = slice_of_text(file_name_of(path));

	parquet_set_key_value(writer, FOOTER_AFRESH, &name);
}

bool
base_file_is_afresh(MemPool *pool, const ParquetReader *reader, const char *path)
{
	Slice name;

	return parquet_key_value(pool, reader, FOOTER_AFRESH, &name) &&
		   slice_equal(name, slice_of_text(file_name_of(path)));
}

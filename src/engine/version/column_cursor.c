/* Reading a base file's columns in runs of rows. */
#include "engine/version/column_cursor.h"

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

ColumnBatch
column_batch_open(MemPool *pool, const BaseFile *file, const ColumnList *columns)
{
	ColumnBatch batch = {columns, POOL_ARRAY(pool, ColumnCursor *, columns->count),
						 POOL_ARRAY(pool, Vector, columns->count)};

	for (int i = 0; i < columns->count; i++)
	{
		int column = columns->columns[i];

		batch.cursors[i] = column_cursor_open(pool, file, column);
		batch.values[i] = vector_new(pool, value_width(file->schema->fields[column].type));
	}
	return batch;
}

void
column_batch_read(ColumnBatch *batch, uint32_t first_row, uint32_t count)
{
	for (int i = 0; i < batch->columns->count; i++)
	{
		vector_clear(&batch->values[i]);
		column_cursor_read(batch->cursors[i], first_row, count, &batch->values[i]);
	}
}

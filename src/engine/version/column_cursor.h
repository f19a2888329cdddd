/* Reading a base file's columns in runs of rows, decoding each page once while rows only rise. */
#pragma once

#include "engine/version/base_file.h"

/* For one column. It borrows the file. */
typedef struct ColumnCursor ColumnCursor;

ColumnCursor *column_cursor_open(MemPool *pool, const BaseFile *file, int column);

/* Appends rows, numbered from the start of the file, to `values`. */
void column_cursor_read(ColumnCursor *cursor, uint32_t first_row, uint32_t count, Vector *values);

/* The same for several columns together. It borrows their list too. */
typedef struct ColumnBatch
{
	const ColumnList *columns;
	ColumnCursor **cursors;
	Vector *values; /* of the last read, in the order of the list */
} ColumnBatch;

ColumnBatch column_batch_open(MemPool *pool, const BaseFile *file, const ColumnList *columns);
void column_batch_read(ColumnBatch *batch, uint32_t first_row, uint32_t count);

/* Sets those columns' cells, by the schema's numbers. They last until the next read. */
static inline void
column_batch_cells(const ColumnBatch *batch, uint32_t offset, Cell *row)
{
	for (int i = 0; i < batch->columns->count; i++)
		row[batch->columns->columns[i]] = vector_cell(&batch->values[i], offset);
}

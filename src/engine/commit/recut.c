/* Turning a row group and its edits into several smaller row groups. */
#include "engine/commit/recut.h"

#include "engine/columns.h"
#include "engine/version/column_cursor.h"

/* Rows between checks of the size: few, since a stored value can be large. */
#define STEP_ROWS 16

struct Recutter
{
	int column_count;
	ColumnCursor **cursors;
	Vector *stored;
	Vector *edited;
	const EditBatch *batch;
	uint32_t first_row; /* of the batch, in the file */
	uint32_t row;       /* the next, in the batch */
	uint32_t next_delete;
	uint32_t *next_edits; /* of each column */
};

Recutter *
recutter_create(MemPool *pool, const BaseFile *source)
{
	Recutter *recutter = POOL_NEW(pool, Recutter);
	int count = recutter->column_count = source->schema->count;

	recutter->cursors = POOL_ARRAY(pool, ColumnCursor *, (size_t) count);
	for (int column = 0; column < count; column++)
		recutter->cursors[column] = column_cursor_open(pool, source, column);
	recutter->stored = column_vectors_new(pool, source->schema);
	recutter->edited = column_vectors_new(pool, source->schema);
	recutter->next_edits = POOL_ARRAY(pool, uint32_t, (size_t) count);
	return recutter;
}

void
recutter_begin(Recutter *recutter, uint32_t first_row, const EditBatch *batch)
{
	recutter->batch = batch;
	recutter->first_row = first_row;
	recutter->row = recutter->next_delete = 0;
	memset(recutter->next_edits, 0, (size_t) recutter->column_count * sizeof(uint32_t));
}

static Cell
edited_cell(Recutter *recutter, int column, uint32_t offset)
{
	const ColumnEdit *edit = &recutter->batch->columns[column];
	uint32_t *next = &recutter->next_edits[column];

	if (edit->fill)
		return vector_cell(edit->values, 0);
	if (*next == edit->count || edit->rows[*next] != recutter->row + offset)
		return vector_cell(&recutter->stored[column], offset);
	++*next;
	return vector_cell(edit->values, edit->values->count == 1 ? 0 : *next - 1);
}

static void
take_step(Recutter *recutter, uint32_t count)
{
	const EditBatch *batch = recutter->batch;

	for (int column = 0; column < recutter->column_count; column++)
	{
		vector_clear(&recutter->stored[column]);
		column_cursor_read(recutter->cursors[column], recutter->first_row + recutter->row, count,
						   &recutter->stored[column]);
	}
	for (uint32_t offset = 0; offset < count; offset++)
	{
		if (recutter->next_delete < batch->deleted_count &&
			batch->deleted_rows[recutter->next_delete] == recutter->row + offset)
		{
			recutter->next_delete++;
			continue;
		}
		for (int column = 0; column < recutter->column_count; column++)
			vector_append_cell(&recutter->edited[column], edited_cell(recutter, column, offset));
	}
	recutter->row += count;
}

uint32_t
recutter_next(Recutter *recutter, const Vector **columns)
{
	uint32_t rows = recutter->batch->end_row - recutter->first_row;

	for (int column = 0; column < recutter->column_count; column++)
		vector_clear(&recutter->edited[column]);

	/* Twice the size of a batch, so that one is seldom split into a large and a tiny part. */
	for (size_t bytes = 0; recutter->row < rows && bytes < 2 * ROW_GROUP_BYTES;)
	{
		take_step(recutter, LESSER(rows - recutter->row, STEP_ROWS));
		bytes = 0;
		for (int column = 0; column < recutter->column_count; column++)
			bytes += vector_bytes(&recutter->edited[column]);
	}
	*columns = recutter->edited;
	return recutter->edited[0].count;
}

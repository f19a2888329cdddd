/* The updates and deletes of one file group. */
#include "engine/commit/edit_feed.h"

struct EditFeed
{
	const ChangeSet *changes;
	const TableVersion *base;
	ChangeCursor *cursor;
	ByteBuf updated_rows; /* uint32s, as are the other lists */
	ByteBuf *rows;        /* of each column; empty while it shares updated_rows */
	Vector *values;
	ByteBuf deleted_rows;
	ColumnEdit *edits;
	int *changed_columns;
	Cell *cells;

	/* The row that is next. */
	bool has_row;
	uint32_t row;
	RowChange change;
};

static void
advance(EditFeed *feed)
{
	RowId id;

	feed->has_row = change_cursor_next(feed->cursor, &id, &feed->change);

	/* A change knows its row by RowId; only now does that become a place in a file. */
	if (feed->has_row && !record_index_row_number(feed->base->index, id, &feed->row))
		fail(SQLSTATE_SERIALIZATION_FAILURE, "could not serialize access due to concurrent delete");
}

EditFeed *
edit_feed_create(MemPool *pool, const ChangeSet *changes, uint32_t group)
{
	EditFeed *feed = POOL_NEW(pool, EditFeed);
	const TableVersion *base = changes_base(changes);
	size_t columns = (size_t) base->schema->count;

	*feed = (EditFeed){
		.changes = changes,
		.base = base,
		.cursor = change_cursor_create(pool, changes),
		.rows = POOL_ARRAY(pool, ByteBuf, columns),
		.values = column_vectors_new(pool, base->schema),
		.updated_rows = buf_new(pool),
		.deleted_rows = buf_new(pool),
		.edits = POOL_ARRAY(pool, ColumnEdit, columns),
		.changed_columns = POOL_ARRAY(pool, int, columns),
		.cells = POOL_ARRAY(pool, Cell, columns),
	};
	for (size_t column = 0; column < columns; column++)
		feed->rows[column] = buf_new(pool);
	change_cursor_seek_group(feed->cursor, group);
	advance(feed);
	return feed;
}

bool
edit_feed_has_rows(const EditFeed *feed)
{
	return feed->has_row;
}

/*
 * Most updates of a batch set the same columns. So a column shares the list of all updated rows
 * until it has missed one, and only then gets a list of its own.
 */
static inline void
note_edited_row(EditFeed *feed, int column, uint32_t row)
{
	uint32_t count = feed->values[column].count;
	ByteBuf *own = &feed->rows[column];

	if (count == feed->values[META_COMMIT_SEQNO].count)
		return;
	if (own->size == 0)
		buf_append(own, feed->updated_rows.data, count * sizeof(row));
	buf_append(own, &row, sizeof(row));
}

/* Returns the bytes of its data. */
static size_t
add_update(EditFeed *feed, RowStamper *stamper, uint32_t row)
{
	int count = changes_decode(feed->changes, &feed->change, feed->changed_columns, feed->cells);
	size_t bytes = 0;

	for (int i = 0; i < count; i++)
	{
		int column = feed->changed_columns[i];

		note_edited_row(feed, column, row);
		vector_append_cell(&feed->values[column], feed->cells[column]);
		bytes += GREATER(feed->cells[column].bytes.size, 1);
	}
	buf_append(&feed->updated_rows, &row, sizeof(row));
	row_stamper_next(stamper, &feed->values[META_COMMIT_SEQNO]);
	return bytes;
}

EditBatch
edit_feed_take(EditFeed *feed, RowStamper *stamper, uint32_t first_row, uint32_t end_row,
			   size_t most_bytes)
{
	EditBatch batch = {.columns = feed->edits, .end_row = end_row};
	int columns = feed->base->schema->count;

	feed->updated_rows.size = feed->deleted_rows.size = 0;
	for (int column = 0; column < columns; column++)
	{
		feed->rows[column].size = 0;
		vector_clear(&feed->values[column]);
	}
	for (; feed->has_row && feed->row < batch.end_row; advance(feed))
	{
		uint32_t row = feed->row - first_row;

		if (feed->change.kind == CHANGE_DELETE)
			buf_append(&feed->deleted_rows, &row, sizeof(row));
		else
			batch.value_bytes += add_update(feed, stamper, row);
		if (batch.value_bytes > most_bytes)
			batch.end_row = feed->row + 1;
	}

	for (int column = 0; column < columns; column++)
	{
		const ByteBuf *rows =
			feed->rows[column].size > 0 ? &feed->rows[column] : &feed->updated_rows;

		feed->edits[column] =
			(ColumnEdit){(const uint32_t *) rows->data, feed->values[column].count,
						 &feed->values[column], false};
	}
	feed->edits[META_COMMIT_TIME] = feed->edits[META_COMMIT_SEQNO];
	feed->edits[META_COMMIT_TIME].values = &stamper->commit_time;
	feed->edits[META_FILE_NAME] = (ColumnEdit){.values = &stamper->file_name, .fill = true};
	batch.updated_count = feed->edits[META_COMMIT_SEQNO].count;
	batch.deleted_rows = (const uint32_t *) feed->deleted_rows.data;
	batch.deleted_count = (uint32_t) (feed->deleted_rows.size / sizeof(uint32_t));
	return batch;
}

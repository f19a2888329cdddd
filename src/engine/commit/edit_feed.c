/* What becomes of one file group's rows. */
#include "engine/commit/edit_feed.h"

#include "engine/changes/row_gatherer.h"
#include "engine/columns.h"
#include "engine/scan/log_merge.h"
#include "engine/settings.h"
#include "hudi/log/log_blocks.h"
#include "hudi/log/log_records.h"

/* Rows go by their positions, as in log_merge_last_position(). */
#define NO_POSITION UINT32_MAX

/* Several threads may each be merging a group. */
#define MERGE_MEMORY_SHARE 3

struct EditFeed
{
	MemPool *pool;
	const ChangeSet *changes;
	const TableVersion *base;
	const FileSlice *slice;
	ChangeCursor *cursor;
	ByteBuf updated_rows; /* uint32s, as are the other lists */
	ByteBuf *rows;        /* of each column; empty while it shares updated_rows */
	Vector *values;
	RowGatherer *gatherer; /* for those, unless there are logs */
	ByteBuf deleted_rows;
	ColumnEdit *edits;
	int *changed_columns;
	Cell *cells;
	OwnEdits own;

	/* The next row that the transaction has changed. */
	uint32_t changed_row;
	RowChange change;

	/* The next that the logs have updated, deleted or added. */
	uint32_t logged_row;
	LogMerge *merge; /* NULL if they have none */
	bool *is_logged; /* by column: whether they may have a value for it */
	ColumnList logged_columns;
	const uint32_t *positions;
	size_t positions_left;
	Vector *log_only; /* by the schema */
};

static _Noreturn void
fail_deleted(void)
{
	fail(SQLSTATE_SERIALIZATION_FAILURE, "could not serialize access due to concurrent delete");
}

/* A change knows its row by RowId; only now does that become a place in a file. */
static void
next_change(EditFeed *feed)
{
	RowId id;

	if (!change_cursor_next(feed->cursor, &id, &feed->change))
		feed->changed_row = NO_POSITION;
	else if (!row_position(feed->base, id, &feed->changed_row))
		fail_deleted();
}

static void
seek_logged_row(EditFeed *feed, uint32_t row)
{
	const uint8_t *superseded = log_merge_superseded(feed->merge);

	while (row < feed->slice->rows && !bit_test(superseded, row))
		row++;
	for (; feed->positions_left > 0 && *feed->positions < row; feed->positions_left--)
		feed->positions++;
	if (row < feed->slice->rows)
		feed->logged_row = row;
	else
		feed->logged_row = feed->positions_left > 0 ? *feed->positions : NO_POSITION;
}

static inline uint32_t
next_row(const EditFeed *feed)
{
	return LESSER(feed->changed_row, feed->logged_row);
}

static inline void
pass_row(EditFeed *feed, uint32_t row)
{
	if (feed->changed_row == row)
		next_change(feed);
	if (feed->logged_row == row)
		seek_logged_row(feed, row + 1);
}

EditFeed *
edit_feed_create(MemPool *pool, const ChangeSet *changes, uint32_t group)
{
	EditFeed *feed = POOL_NEW(pool, EditFeed);
	const TableVersion *base = changes_base(changes);
	size_t columns = (size_t) base->schema->count;

	*feed = (EditFeed){
		.pool = pool,
		.changes = changes,
		.base = base,
		.slice = &base->groups[group],
		.logged_row = NO_POSITION,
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
	feed->gatherer = row_gatherer_create(pool, feed->values, (int) columns);
	change_cursor_seek_group(feed->cursor, group);
	next_change(feed);
	return feed;
}

/* Where all blocks are partial, the other columns need not even be decoded. */
static void
mark_logged_columns(const EditFeed *feed)
{
	const TableSchema *schema = feed->base->schema;
	MemPool *pool = pool_create(feed->pool);
	LogBlocks list = log_blocks_to_merge(pool, feed->slice, &feed->base->committed);
	ColumnList stored = {.columns = POOL_ARRAY(pool, int, (size_t) schema->count)};
	MemPool *block_pool = pool_create(pool);
	bool has_whole_rows = false;

	for (int column = 0; column < schema->count; column++)
		if (!schema_column_is_new(schema, column))
			stored.columns[stored.count++] = column;
	for (size_t i = 0; i < list.count && !has_whole_rows; i++, pool_reset(block_pool))
	{
		if (list.blocks[i].type == LOG_DELETES)
			continue;

		const LogRecords *records = log_records_open(
			block_pool, log_block_open(block_pool, &list.blocks[i]), schema->fields, &stored);
		const ColumnList *held = log_records_columns(records);

		has_whole_rows = !log_records_are_partial(records);
		for (int j = 0; j < held->count; j++)
			feed->is_logged[held->columns[j]] = true;
	}
	for (int column = 0; column < schema->count; column++)
		feed->is_logged[column] |= has_whole_rows || column <= META_RECORD_KEY;
	pool_destroy(pool);
}

void
edit_feed_fold_logs(EditFeed *feed, const BaseFile *source)
{
	const TableSchema *schema = feed->base->schema;
	ColumnList *logged = &feed->logged_columns;

	feed->is_logged = POOL_ARRAY(feed->pool, bool, (size_t) schema->count);
	mark_logged_columns(feed);
	logged->columns = POOL_ARRAY(feed->pool, int, (size_t) schema->count);
	for (int column = 0; column < schema->count; column++)
		if (feed->is_logged[column])
			logged->columns[logged->count++] = column;
	feed->merge = log_merge_within(
		feed->pool, feed->base, feed->slice, feed->slice->rows > 0 ? source : NULL, logged,
		POOL_NEW(feed->pool, LogCounters), engine_settings.work_memory / MERGE_MEMORY_SHARE);
	if (feed->merge == NULL)
		return;
	feed->log_only = column_vectors_new(feed->pool, schema);
	feed->positions = log_merge_positions(feed->merge, &feed->positions_left);
	seek_logged_row(feed, 0);
}

bool
edit_feed_has_rows(const EditFeed *feed)
{
	return next_row(feed) != NO_POSITION;
}

OwnEdits
edit_feed_own_edits(const EditFeed *feed)
{
	return feed->own;
}

/* To the `count` columns that the transaction has set. Returns the new count. */
static int
add_logged_columns(const EditFeed *feed, int count)
{
	const ColumnList *logged = &feed->logged_columns;
	int kept = 0;

	for (int i = 0; i < count; i++)
		if (!feed->is_logged[feed->changed_columns[i]])
			feed->changed_columns[kept++] = feed->changed_columns[i];
	for (int i = 0; i < logged->count; i++)
		if (logged->columns[i] >= META_COLUMN_COUNT)
			feed->changed_columns[kept++] = logged->columns[i];
	return kept;
}

/*
 * Sets the cells of the next row, and lists the data columns among them. Returns their count, or
 * -1 if the row is deleted.
 */
static int
load_row(EditFeed *feed, uint32_t row)
{
	bool is_changed = feed->changed_row == row;
	bool is_logged = feed->logged_row == row;
	const Cell *logged = is_logged ? log_merge_row_at(feed->merge, row) : NULL;
	int columns = feed->base->schema->count;
	int count = 0;

	if (is_changed && feed->change.kind == CHANGE_DELETE)
	{
		feed->own.deletes++;
		return -1;
	}
	if (logged == NULL && (is_logged || row >= feed->slice->rows))
	{
		if (is_changed)
			fail_deleted();
		return -1;
	}
	for (int column = 0; logged != NULL && column < columns; column++)
		feed->cells[column] = feed->is_logged[column] ? logged[column] : (Cell){.is_null = true};
	if (is_changed)
	{
		count = changes_decode(feed->changes, &feed->change, feed->changed_columns, feed->cells);
		feed->own.updates++;
		for (int i = 0; i < count; i++)
			feed->own.value_bytes += GREATER(feed->cells[feed->changed_columns[i]].bytes.size, 1);
	}
	return logged != NULL ? add_logged_columns(feed, count) : count;
}

/*
 * A row that only comes from the logs keeps the commit time and the sequence number it has there.
 */
static void
stamp_row(EditFeed *feed, RowStamper *stamper, uint32_t row, Vector *values)
{
	if (feed->changed_row != row)
	{
		vector_append_cell(&values[META_COMMIT_TIME], feed->cells[META_COMMIT_TIME]);
		vector_append_cell(&values[META_COMMIT_SEQNO], feed->cells[META_COMMIT_SEQNO]);
		return;
	}
	vector_append_range(&values[META_COMMIT_TIME], &stamper->commit_time, 0, 1);
	row_stamper_next(stamper, &values[META_COMMIT_SEQNO], 1);
}

/*
 * For the last rows in `updated_rows`, which are about to get their values. Most updates of a batch
 * set the same columns. So a column shares that list until it has missed a row, and only then gets
 * one of its own.
 */
static void
note_edited_rows(EditFeed *feed, const ColumnList *columns, uint32_t count)
{
	size_t size = count * sizeof(uint32_t);
	size_t earlier = feed->updated_rows.size - size;

	for (int i = 0; i < columns->count; i++)
	{
		size_t known = feed->values[columns->columns[i]].count * sizeof(uint32_t);
		ByteBuf *own = &feed->rows[columns->columns[i]];

		if (known == earlier)
			continue;
		if (own->size == 0)
			buf_append(own, feed->updated_rows.data, known);
		buf_append(own, feed->updated_rows.data + earlier, size);
	}
}

static void
take_merged_rows(EditFeed *feed, RowStamper *stamper, uint32_t first_row, size_t most_bytes,
				 EditBatch *batch)
{
	for (uint32_t row; (row = next_row(feed)) < batch->end_row; pass_row(feed, row))
	{
		ColumnList set = {feed->changed_columns, load_row(feed, row)};

		buf_append(set.count < 0 ? &feed->deleted_rows : &feed->updated_rows,
				   &(uint32_t){row - first_row}, sizeof(row));
		if (set.count < 0)
			continue;
		note_edited_rows(feed, &set, 1);
		for (const int *column = set.columns; column < set.columns + set.count; column++)
		{
			batch->value_bytes += GREATER(feed->cells[*column].bytes.size, 1);
			vector_append_cell(&feed->values[*column], feed->cells[*column]);
		}
		stamp_row(feed, stamper, row, feed->values);
		if (batch->value_bytes > most_bytes)
			batch->end_row = row + 1;
	}
}

static void
flush_updates(EditFeed *feed, RowStamper *stamper, EditBatch *batch)
{
	uint32_t count = row_gatherer_waiting_rows(feed->gatherer);

	if (count == 0)
		return;
	note_edited_rows(feed, row_gatherer_columns(feed->gatherer), count);

	size_t bytes = row_gatherer_flush(feed->gatherer);

	row_stamper_next(stamper, &feed->values[META_COMMIT_SEQNO], count);
	batch->value_bytes += bytes;
	feed->own.value_bytes += bytes;
	feed->own.updates += count;
}

/* Without logs, no row has to be taken apart singly. */
static void
take_changed_rows(EditFeed *feed, RowStamper *stamper, uint32_t first_row, size_t most_bytes,
				  EditBatch *batch)
{
	for (uint32_t row; (row = feed->changed_row) < batch->end_row; next_change(feed))
	{
		if (feed->change.kind == CHANGE_DELETE)
		{
			buf_append(&feed->deleted_rows, &(uint32_t){row - first_row}, sizeof(row));
			feed->own.deletes++;
			continue;
		}
		while (!row_gatherer_try_add(feed->gatherer, feed->change.encoded))
			flush_updates(feed, stamper, batch);
		buf_append(&feed->updated_rows, &(uint32_t){row - first_row}, sizeof(row));
		if (batch->value_bytes + row_gatherer_waiting_bytes(feed->gatherer) <= most_bytes)
			continue;
		flush_updates(feed, stamper, batch);
		if (batch->value_bytes > most_bytes)
			batch->end_row = row + 1;
	}
	flush_updates(feed, stamper, batch);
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
	(feed->merge != NULL ? take_merged_rows : take_changed_rows)(feed, stamper, first_row,
																 most_bytes, &batch);

	for (int column = 0; column < columns; column++)
	{
		const ByteBuf *rows =
			feed->rows[column].size > 0 ? &feed->rows[column] : &feed->updated_rows;

		feed->edits[column] =
			(ColumnEdit){(const uint32_t *) rows->data, feed->values[column].count,
						 &feed->values[column], false};
	}
	feed->edits[META_COMMIT_TIME] = feed->edits[META_COMMIT_SEQNO];
	feed->edits[META_COMMIT_TIME].values =
		feed->merge != NULL ? &feed->values[META_COMMIT_TIME] : &stamper->commit_time;
	feed->edits[META_FILE_NAME] = (ColumnEdit){.values = &stamper->file_name, .fill = true};
	batch.updated_count = feed->edits[META_COMMIT_SEQNO].count;
	batch.deleted_rows = (const uint32_t *) feed->deleted_rows.data;
	batch.deleted_count = (uint32_t) (feed->deleted_rows.size / sizeof(uint32_t));
	return batch;
}

InsertBatch
edit_feed_take_log_only(EditFeed *feed, RowStamper *stamper, uint32_t most_rows, size_t most_bytes)
{
	InsertBatch batch = {.columns = feed->log_only};
	Vector *values = feed->log_only;
	int columns = feed->base->schema->count;

	if (values == NULL)
		fail_deleted();
	for (int column = 0; column < columns; column++)
		vector_clear(&values[column]);
	vector_append_range(&values[META_PARTITION_PATH], &stamper->partition, 0, 1);
	vector_append_range(&values[META_FILE_NAME], &stamper->file_name, 0, 1);
	for (uint32_t row; (row = next_row(feed)) != NO_POSITION && batch.count < most_rows &&
					   batch.value_bytes < most_bytes;
		 pass_row(feed, row))
	{
		if (load_row(feed, row) < 0)
			continue;
		stamp_row(feed, stamper, row, values);
		vector_append_cell(&values[META_RECORD_KEY], feed->cells[META_RECORD_KEY]);
		for (int column = META_COLUMN_COUNT; column < columns; column++)
		{
			vector_append_cell(&values[column], feed->cells[column]);
			batch.value_bytes += GREATER(feed->cells[column].bytes.size, 1);
		}
		batch.count++;
	}
	return batch;
}

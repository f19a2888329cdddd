/* The surviving inserted rows of one partition. */
#include "engine/commit/insert_feed.h"

#include "engine/changes/row_gatherer.h"
#include "engine/columns.h"

struct InsertFeed
{
	const ChangeSet *changes;
	const KeyLayout *keys;
	ChangeCursor *cursor;
	const size_t *runs;
	size_t runs_left;
	MemPool *result_pool;
	RunPlacements *placed;
	Vector *columns;
	RowGatherer *gatherer;
	Cell *row;
	RowStream stored; /* instead of changes, if it has a function */

	/* The row that is next. */
	bool has_row;
	const Cell *stored_row;
	RowId id;
	RowChange change;
};

static void
advance(InsertFeed *feed)
{
	for (;;)
	{
		feed->has_row = change_cursor_next(feed->cursor, &feed->id, &feed->change);
		if (feed->has_row ? feed->change.kind != CHANGE_DELETE : feed->runs_left == 0)
			return;
		if (!feed->has_row)
		{
			change_cursor_seek_run(feed->cursor, *feed->runs++);
			feed->runs_left--;
		}
	}
}

InsertFeed *
insert_feed_create(MemPool *pool, const ChangeSet *changes, const size_t *runs, size_t run_count,
				   MemPool *result_pool, RunPlacements *placed)
{
	InsertFeed *feed = POOL_NEW(pool, InsertFeed);
	const TableVersion *base = changes_base(changes);

	*feed = (InsertFeed){
		.changes = changes,
		.keys = base->keys,
		.cursor = change_cursor_create(pool, changes),
		.runs = runs,
		.runs_left = run_count,
		.result_pool = result_pool,
		.placed = placed,
		.columns = column_vectors_new(pool, base->schema),
		.row = POOL_ARRAY(pool, Cell, (size_t) base->schema->count),
	};
	feed->gatherer = row_gatherer_create(pool, feed->columns, base->schema->count);
	advance(feed);
	return feed;
}

static void
advance_stored(InsertFeed *feed)
{
	feed->stored_row = feed->stored.next(feed->stored.arg);
	feed->has_row = feed->stored_row != NULL;
}

InsertFeed *
insert_feed_of_stored_rows(MemPool *pool, const KeyLayout *keys, RowStream rows)
{
	InsertFeed *feed = POOL_NEW(pool, InsertFeed);

	*feed = (InsertFeed){
		.keys = keys, .columns = column_vectors_new(pool, keys->schema), .stored = rows};
	advance_stored(feed);
	return feed;
}

bool
insert_feed_has_rows(const InsertFeed *feed)
{
	return feed != NULL && feed->has_row;
}

static void
record_placement(InsertFeed *feed, const InsertTarget *target, uint32_t position)
{
	RunPlacements *run = &feed->placed[changes_run_of(feed->id)];
	Placement *last = run->count > 0 ? &run->placements[run->count - 1] : NULL;

	if (last != NULL && last->pending + last->count == feed->id &&
		last->first_appended == target->first_appended)
		last->count++;
	else
		*POOL_PUSH(feed->result_pool, run->placements, run->count) =
			(Placement){feed->id, 1, position, target->first_appended};
}

static void
append_record_keys(InsertFeed *feed, uint32_t count)
{
	const ColumnList *key = &feed->keys->key;
	Vector *record_keys = &feed->columns[META_RECORD_KEY];

	for (uint32_t row = record_keys->count, end = row + count; row < end; row++)
	{
		for (int i = 0; i < key->count; i++)
			feed->row[key->columns[i]] = vector_cell(&feed->columns[key->columns[i]], row);
		record_key_append(feed->keys, feed->row, &record_keys->values);
		vector_end_row(record_keys, false);
	}
}

/* Returns the bytes of their data. */
static size_t
flush_rows(InsertFeed *feed, RowStamper *stamper)
{
	Vector *sequence_numbers = &feed->columns[META_COMMIT_SEQNO];
	Vector *record_keys = &feed->columns[META_RECORD_KEY];
	uint32_t count = row_gatherer_waiting_rows(feed->gatherer);
	size_t bytes = row_gatherer_flush(feed->gatherer);

	row_stamper_next(stamper, sequence_numbers, count);

	/* Hudi's generated keys have the form of sequence numbers. */
	if (feed->keys->key.count == 0 || stamper->is_blank)
		vector_append_range(record_keys, sequence_numbers, record_keys->count, count);
	else
		append_record_keys(feed, count);
	return bytes;
}

/* Returns the bytes of its data. */
static size_t
append_stored_row(InsertFeed *feed)
{
	const Cell *row = feed->stored_row;
	size_t bytes = 0;

	for (int column = 0; column < feed->keys->schema->count; column++)
	{
		if (column != META_PARTITION_PATH && column != META_FILE_NAME)
			vector_append_cell(&feed->columns[column], row[column]);
		if (column >= META_COLUMN_COUNT)
			bytes += row[column].is_null ? 1 : GREATER(row[column].bytes.size, 1);
	}
	return bytes;
}

static bool
is_full(const InsertBatch *batch, const InsertTarget *target, size_t more_bytes)
{
	return batch->count >= target->most_rows ||
		   batch->value_bytes + batch->columns[META_RECORD_KEY].values.size + more_bytes >=
			   target->most_bytes;
}

static void
take_stored_rows(InsertFeed *feed, const InsertTarget *target, InsertBatch *batch)
{
	while (feed->has_row && (batch->count == 0 || !is_full(batch, target, 0)))
	{
		batch->value_bytes += append_stored_row(feed);
		batch->count++;
		advance_stored(feed);
	}
}

static void
take_new_rows(InsertFeed *feed, const InsertTarget *target, InsertBatch *batch)
{
	vector_append_range(&feed->columns[META_COMMIT_TIME], &target->stamper->commit_time, 0, 1);
	while (feed->has_row && (batch->count == 0 || !is_full(batch, target, 0)))
	{
		while (!row_gatherer_try_add(feed->gatherer, feed->change.encoded))
			batch->value_bytes += flush_rows(feed, target->stamper);
		record_placement(feed, target, target->appended + batch->count++);
		advance(feed);
		if (is_full(batch, target, row_gatherer_waiting_bytes(feed->gatherer)))
			batch->value_bytes += flush_rows(feed, target->stamper);
	}
	batch->value_bytes += flush_rows(feed, target->stamper);
}

InsertBatch
insert_feed_take(InsertFeed *feed, const InsertTarget *target)
{
	InsertBatch batch = {.columns = feed->columns};
	Vector *columns = feed->columns;

	for (int column = 0; column < feed->keys->schema->count; column++)
		vector_clear(&columns[column]);
	vector_append_range(&columns[META_PARTITION_PATH], &target->stamper->partition, 0, 1);
	vector_append_range(&columns[META_FILE_NAME], &target->stamper->file_name, 0, 1);
	(feed->stored.next != NULL ? take_stored_rows : take_new_rows)(feed, target, &batch);
	return batch;
}

bool
placed_row_id(const RunPlacements *placed, RowId pending, RowId *id)
{
	const RunPlacements *run = &placed[changes_run_of(pending)];
	size_t low = 0;
	size_t high = run->count;

	while (low < high)
	{
		size_t middle = low + (high - low) / 2;
		const Placement *placement = &run->placements[middle];

		if (pending < placement->pending)
			high = middle;
		else if (pending - placement->pending >= placement->count)
			low = middle + 1;
		else
		{
			*id = *placement->first_appended + placement->position + (pending - placement->pending);
			return true;
		}
	}
	return false;
}

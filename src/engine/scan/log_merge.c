/*
 * Merging a file slice's logs with its base file.
 *
 * The logs are merged among themselves first, into one record for each key, and only that record
 * meets the base file. The order matters: a delete followed by an insert leaves just the insert,
 * which a base row with a greater ordering then beats.
 *
 * If every block has positions in this very base file, those serve as the keys, and the file's keys
 * are not read. Otherwise a record meets only the first of several base rows with its key.
 */
#include "engine/scan/log_merge.h"

#include <stdlib.h>

#include "base/radix_sort.h"
#include "engine/changes/row_encoding.h"
#include "engine/columns.h"
#include "engine/scan/merge_rules.h"
#include "engine/scan/record_buffer.h"
#include "engine/settings.h"
#include "engine/version/column_cursor.h"
#include "hudi/log/log_blocks.h"
#include "hudi/log/log_deletes.h"
#include "hudi/log/log_positions.h"
#include "hudi/log/log_records.h"

#define KEY_BATCH_ROWS 1024

/* A position and a record's address are sorted as one number. */
#define ADDRESS_BITS 36
#define MOST_POSITIONS ((uint32_t) 1 << (64 - ADDRESS_BITS))

typedef struct BaseColumn
{
	ColumnCursor *cursor; /* NULL until needed */
	Vector values;
} BaseColumn;

struct LogMerge
{
	MemPool *pool;
	const FileSlice *slice;
	const BaseFile *base;
	const MergeRules *rules;
	const ColumnList *columns; /* requested */
	LogCounters *counters;
	uint32_t *widths;
	RecordBuffer *buffer;
	uint8_t *superseded;
	Cell *row;
	uint32_t position; /* the next to deal out, and after merging that of the row */

	/* Of the rows, by rising position; NULL until needed. */
	uint32_t *positions;
	uint64_t *addresses;
	size_t row_count;

	/* What is needed only while merging. */
	MemPool *scratch;
	ColumnList decoded;
	uint8_t *has_record; /* a bit for each base row; NULL unless merging by position */
	ByteBuf key;
	ByteBuf ordering;
	ByteBuf encoded;
	ByteBuf overlaid;
	ByteBuf kept_ordering;
	ColumnList overlaid_columns;
	int *listed;
	BaseColumn *base_keys;
	BaseColumn *base_values;
};

/* The positions of one block, as they are handed out. */
typedef struct BlockPositions
{
	const char *path;
	LogPositions all;
	size_t used;
} BlockPositions;

static uint8_t *
new_row_bits(MemPool *pool, const FileSlice *slice)
{
	return POOL_ARRAY(pool, uint8_t, slice->rows / 8 + 1);
}

static void
clear_cells(const LogMerge *merge, const ColumnList *columns)
{
	for (int i = 0; i < columns->count; i++)
	{
		int column = columns->columns[i];
		bool is_in_path =
			merge->slice->path_values != NULL && column < merge->rules->keys->schema->count;

		merge->row[column] =
			is_in_path ? merge->slice->path_values[column] : (Cell){.is_null = true};
	}
}

static bool
goes_by_commit_time(const BufferedRecord *record)
{
	return record->is_delete && record->ordering.size == 0;
}

/* Ties go to the newer. */
static bool
newer_wins(const LogMerge *merge, const BufferedRecord *older, const BufferedRecord *newer)
{
	return goes_by_commit_time(older) || goes_by_commit_time(newer) ||
		   merge_ordering_compare(merge->rules, newer->ordering, older->ordering) >= 0;
}

/* A partial winner takes the columns that it lacks from the loser, even from a later one. */
static BufferedRecord
overlay(LogMerge *merge, const BufferedRecord *winner, const BufferedRecord *loser)
{
	ColumnList *columns = &merge->overlaid_columns;
	ColumnList of_winner = {.columns = merge->listed};

	columns->count = row_decode(merge->widths, loser->row.data, columns->columns, merge->row);
	of_winner.count = row_decode(merge->widths, winner->row.data, of_winner.columns, merge->row);
	columns_add_all(columns, &of_winner);
	merge->kept_ordering.size = 0;
	buf_append(&merge->kept_ordering, winner->ordering.data, winner->ordering.size);
	return (BufferedRecord){.is_partial = loser->is_partial,
							.ordering = buf_slice(&merge->kept_ordering),
							.row =
								row_encode(merge->widths, columns, merge->row, &merge->overlaid)};
}

static void
add_record(LogMerge *merge, Slice key, BufferedRecord newer, bool from_delete_block)
{
	BufferedRecord older;

	merge->counters->records++;
	if (record_buffer_find(merge->buffer, key, &older))
	{
		if (from_delete_block && goes_by_commit_time(&older))
			return;

		bool wins = newer_wins(merge, &older, &newer);
		const BufferedRecord *winner = wins ? &newer : &older;

		if (winner->is_partial && !older.is_delete && !newer.is_delete)
			newer = overlay(merge, winner, wins ? &older : &newer);
		else if (!wins)
			return;
		newer.position = older.position;
		record_buffer_remove(merge->buffer, older.address);
	}
	else if ((newer.position = merge->position++) >= MOST_POSITIONS)
		fail(SQLSTATE_LIMIT_EXCEEDED, "the logs of file group \"%s\" have too many keys",
			 merge->slice->file_id);
	record_buffer_put(merge->buffer, key, &newer);
}

static Slice
position_key(const uint32_t *row)
{
	return slice_of(row, sizeof(*row));
}

static Slice
next_position(const LogMerge *merge, BlockPositions *positions)
{
	if (positions->used == positions->all.count)
		fail_damaged(positions->path, "a log block has more records than positions");

	const uint32_t *row = &positions->all.rows[positions->used++];

	bit_set(merge->has_record, *row);
	return position_key(row);
}

static void
add_delete_block(MemPool *pool, LogMerge *merge, OpenLogBlock *block, BlockPositions *positions)
{
	LogDeletes *deletes =
		log_deletes_open(pool, block, merge->rules->ordering_types, merge->rules->ordering_count);
	LogDelete record;

	if (merge->has_record == NULL)
		merge_require_comparable_keys(merge->rules);
	while (log_deletes_next(deletes, &record))
		add_record(merge, merge->has_record != NULL ? next_position(merge, positions) : record.key,
				   (BufferedRecord){.is_delete = true, .ordering = record.ordering}, true);
}

/* Of merge->row. */
static BufferedRecord
encode_record(LogMerge *merge, const ColumnList *kept, bool is_partial)
{
	BufferedRecord record = {.is_delete =
								 merge_is_delete(merge->rules, merge->row, &merge->ordering)};

	record.ordering = merge_ordering(merge->rules, merge->row, &merge->ordering);
	if (!record.is_delete)
	{
		record.is_partial = is_partial;
		record.row = row_encode(merge->widths, kept, merge->row, &merge->encoded);
	}
	else if (merge_ordering_is_default(merge->rules, record.ordering))
		record.ordering.size = 0;
	return record;
}

static void
add_data_block(MemPool *pool, LogMerge *merge, OpenLogBlock *block, BlockPositions *positions)
{
	LogRecords *records = log_records_open(pool, block, merge->rules->fields, &merge->decoded);
	ColumnList kept = {.columns = POOL_ARRAY(pool, int, merge->columns->count)};

	for (int i = 0; i < merge->columns->count; i++)
		if (columns_include(log_records_columns(records), merge->columns->columns[i]))
			kept.columns[kept.count++] = merge->columns->columns[i];

	bool is_partial = log_records_are_partial(records) && kept.count < merge->columns->count;

	for (clear_cells(merge, &merge->decoded); log_records_next(records, merge->row);)
	{
		Cell key = merge->has_record != NULL ? (Cell){.bytes = next_position(merge, positions)}
											 : merge_key(merge->rules, merge->row, &merge->key);

		if (key.is_null)
			fail_damaged(block->path, "a log record has no key");
		add_record(merge, key.bytes, encode_record(merge, &kept, is_partial), false);

		/* An overlay leaves other records' cells behind. */
		if (kept.count < merge->columns->count)
			clear_cells(merge, merge->columns);
	}
}

static void
add_block(MemPool *pool, LogMerge *merge, const LogBlock *listed)
{
	OpenLogBlock *block = log_block_open(pool, listed);
	BlockPositions positions = {.path = block->path};

	if (merge->has_record != NULL)
		positions.all = log_positions_read(pool, block, merge->slice->rows);
	if (block->type == LOG_DELETES)
		add_delete_block(pool, merge, block, &positions);
	else
		add_data_block(pool, merge, block, &positions);
	if (positions.used < positions.all.count)
		fail_damaged(block->path, "a log block has more positions than records");
}

/* Rows must rise from call to call. */
static void
read_base_rows(const LogMerge *merge, BaseColumn *all, const ColumnList *columns,
			   uint32_t first_row, uint32_t count)
{
	for (int i = 0; i < columns->count; i++)
	{
		int number = columns->columns[i];
		BaseColumn *column = &all[number];

		if (column->cursor == NULL)
			*column = (BaseColumn){column_cursor_open(merge->scratch, merge->base, number),
								   vector_new(merge->scratch, merge->widths[number])};
		vector_clear(&column->values);
		column_cursor_read(column->cursor, first_row, count, &column->values);
	}
}

static void
set_cells(const LogMerge *merge, const BaseColumn *all, const ColumnList *columns,
		  uint32_t position)
{
	for (int i = 0; i < columns->count; i++)
		merge->row[columns->columns[i]] = vector_cell(&all[columns->columns[i]].values, position);
}

static void
load_base_cells(const LogMerge *merge, const ColumnList *columns, uint32_t row)
{
	read_base_rows(merge, merge->base_values, columns, row, 1);
	set_cells(merge, merge->base_values, columns, 0);
}

static void
meet_base_row(LogMerge *merge, Slice key, uint32_t row)
{
	BufferedRecord newer;

	if (!record_buffer_find(merge->buffer, key, &newer))
		return;
	if (newer.ordering.size > 0)
	{
		load_base_cells(merge, &merge->rules->ordering_columns, row);

		BufferedRecord stored = {.ordering =
									 merge_ordering(merge->rules, merge->row, &merge->ordering)};

		if (!newer_wins(merge, &stored, &newer))
		{
			record_buffer_remove(merge->buffer, newer.address);
			return;
		}
	}
	bit_set(merge->superseded, row);
	if (!newer.is_partial)
	{
		record_buffer_settle(merge->buffer, newer.address, row);
		return;
	}
	load_base_cells(merge, merge->columns, row);
	(void) row_decode(merge->widths, newer.row.data, NULL, merge->row);
	record_buffer_append(merge->buffer,
						 &(BufferedRecord){.position = row,
										   .row = row_encode(merge->widths, merge->columns,
															 merge->row, &merge->encoded)});
	record_buffer_remove(merge->buffer, newer.address);
}

static void
meet_base_by_position(LogMerge *merge)
{
	for (uint32_t row = 0; row < merge->slice->rows && record_buffer_findable(merge->buffer) > 0;
		 row++)
	{
		if (row % KEY_BATCH_ROWS == 0)
			check_cancel();
		if (bit_test(merge->has_record, row))
			meet_base_row(merge, position_key(&row), row);
	}
}

static void
meet_base_by_key(LogMerge *merge)
{
	const ColumnList *columns = &merge->rules->key_columns;
	uint32_t rows = (uint32_t) merge->slice->rows;

	for (uint32_t first = 0, count; first < rows && record_buffer_findable(merge->buffer) > 0;
		 first += count)
	{
		count = LESSER(rows - first, KEY_BATCH_ROWS);
		read_base_rows(merge, merge->base_keys, columns, first, count);
		for (uint32_t i = 0; i < count; i++)
		{
			set_cells(merge, merge->base_keys, columns, i);

			Cell key = merge_key(merge->rules, merge->row, &merge->key);

			if (key.is_null)
				fail_damaged(merge->slice->path, "a row has no record key");
			meet_base_row(merge, key.bytes, first + i);
		}
	}
}

static bool
all_have_positions(const LogBlocks *list, const FileSlice *slice)
{
	for (size_t i = 0; i < list->count; i++)
		if (instant_compare(list->blocks[i].positions_base, slice->time) != 0)
			return false;
	return true;
}

static void
prepare_scratch(LogMerge *merge, MemPool *scratch)
{
	int count = merge->rules->field_count;

	merge->scratch = scratch;
	merge->decoded.columns = POOL_ARRAY(scratch, int, count);
	for (int i = 0; i < merge->columns->count; i++)
		if (!schema_column_is_new(merge->rules->keys->schema, merge->columns->columns[i]))
			merge->decoded.columns[merge->decoded.count++] = merge->columns->columns[i];
	columns_add_all(&merge->decoded, &merge->rules->deciding_columns);
	merge->key = merge->ordering = merge->encoded = merge->overlaid = merge->kept_ordering =
		buf_new(scratch);
	merge->overlaid_columns.columns = POOL_ARRAY(scratch, int, count);
	merge->listed = POOL_ARRAY(scratch, int, count);
	merge->base_keys = POOL_ARRAY(scratch, BaseColumn, count);
	merge->base_values = POOL_ARRAY(scratch, BaseColumn, count);
}

static LogMerge *
create_merge(MemPool *pool, const TableVersion *version, const FileSlice *slice,
			 size_t memory_limit)
{
	LogMerge *merge = POOL_NEW(pool, LogMerge);
	const MergeRules *rules = merge_rules_create(pool, version->keys);

	merge->pool = pool;
	merge->slice = slice;
	merge->position = (uint32_t) slice->rows;
	merge->rules = rules;
	merge->buffer = record_buffer_create(pool, memory_limit);
	merge->superseded = new_row_bits(pool, slice);
	merge->row = POOL_ARRAY(pool, Cell, rules->field_count);
	merge->widths = row_widths(pool, rules->fields, rules->field_count, "merge the logs of");
	return merge;
}

LogMerge *
log_merge_run(MemPool *pool, const TableVersion *version, const FileSlice *slice,
			  const BaseFile *base, const ColumnList *columns, LogCounters *counters)
{
	return log_merge_within(pool, version, slice, base, columns, counters,
							engine_settings.work_memory);
}

LogMerge *
log_merge_within(MemPool *pool, const TableVersion *version, const FileSlice *slice,
				 const BaseFile *base, const ColumnList *columns, LogCounters *counters,
				 size_t memory_limit)
{
	MemPool *scratch = pool_create(pool);
	LogBlocks list = log_blocks_to_merge(scratch, slice, &version->committed);

	counters->files += slice->log_count;
	if (list.count == 0)
	{
		pool_destroy(scratch);
		return NULL;
	}

	LogMerge *merge = create_merge(pool, version, slice, memory_limit);
	MemPool *block_pool = pool_create(scratch);

	merge->base = base;
	merge->columns = columns;
	merge->counters = counters;
	prepare_scratch(merge, scratch);
	if (base != NULL && all_have_positions(&list, slice))
		merge->has_record = new_row_bits(scratch, slice);
	for (size_t i = 0; i < list.count; i++)
	{
		add_block(block_pool, merge, &list.blocks[i]);
		pool_reset(block_pool);
	}
	if (merge->has_record != NULL)
		meet_base_by_position(merge);
	else if (base != NULL)
		meet_base_by_key(merge);
	pool_destroy(scratch);
	return merge;
}

const uint8_t *
log_merge_superseded(const LogMerge *merge)
{
	return merge->superseded;
}

static const Cell *
row_of(LogMerge *merge, const BufferedRecord *record)
{
	clear_cells(merge, merge->columns);
	(void) row_decode(merge->widths, record->row.data, NULL, merge->row);
	merge->position = record->position;
	return merge->row;
}

const Cell *
log_merge_next_row(LogMerge *merge)
{
	BufferedRecord record;

	while (record_buffer_next(merge->buffer, &record))
		if (!record.is_delete)
			return row_of(merge, &record);
	return NULL;
}

uint32_t
log_merge_last_position(const LogMerge *merge)
{
	return merge->position;
}

static void
sort_rows(LogMerge *merge)
{
	for (BufferedRecord record; record_buffer_next(merge->buffer, &record);)
	{
		if (record.address >> ADDRESS_BITS != 0)
			fail(SQLSTATE_LIMIT_EXCEEDED, "the logs of file group \"%s\" are too large",
				 merge->slice->file_id);
		if (!record.is_delete)
			*POOL_PUSH(merge->pool, merge->addresses, merge->row_count) =
				(uint64_t) record.position << ADDRESS_BITS | record.address;
	}

	MemPool *scratch = pool_create(merge->pool);

	radix_sort(scratch, merge->addresses, merge->row_count);
	pool_destroy(scratch);
	merge->positions = POOL_ARRAY(merge->pool, uint32_t, merge->row_count + 1);
	for (size_t i = 0; i < merge->row_count; i++)
	{
		merge->positions[i] = (uint32_t) (merge->addresses[i] >> ADDRESS_BITS);
		merge->addresses[i] &= ((uint64_t) 1 << ADDRESS_BITS) - 1;
	}
}

const uint32_t *
log_merge_positions(LogMerge *merge, size_t *count)
{
	if (merge->positions == NULL)
		sort_rows(merge);
	*count = merge->row_count;
	return merge->positions;
}

static int
compare_positions(const void *a, const void *b)
{
	return (*(const uint32_t *) a > *(const uint32_t *) b) -
		   (*(const uint32_t *) a < *(const uint32_t *) b);
}

const Cell *
log_merge_row_at(LogMerge *merge, uint32_t position)
{
	size_t count;
	const uint32_t *positions = log_merge_positions(merge, &count);
	const uint32_t *found =
		bsearch(&position, positions, count, sizeof(position), compare_positions);

	if (found == NULL)
		return NULL;

	BufferedRecord record = record_buffer_at(merge->buffer, merge->addresses[found - positions]);

	return row_of(merge, &record);
}

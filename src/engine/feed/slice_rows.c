/* Reading those rows of a file slice that are not known to be the same in another. */
#include "engine/feed/slice_rows.h"

#include "engine/feed/alignment.h"
#include "engine/scan/log_merge.h"
#include "engine/version/column_cursor.h"
#include "hudi/keys/path_columns.h"

#define BATCH_ROWS 256

struct SliceRows
{
	MemPool *pool;
	TableVersion version; /* as much of one as merging needs */
	FileSlice slice;
	ColumnList columns; /* without the hidden ones */
	BaseFile *file;     /* NULL if there are no base rows */
	LogMerge *merge;    /* NULL if no log counts */
	LogCounters counters;
	uint8_t *omitted; /* a bit for each base row */
	Cell *row;
};

typedef struct SliceRowsPair
{
	SliceRows *before;
	SliceRows *after;
} SliceRowsPair;

SliceRows *
slice_rows_open(MemPool *pool, const KeyLayout *keys, const ColumnList *columns,
				const FileSlice *slice, DiffSide side)
{
	SliceRows *rows = POOL_NEW(pool, SliceRows);
	size_t bitmap_size = slice->rows / 8 + 1;

	*rows = (SliceRows){
		.pool = pool,
		.version = {.config = keys->config,
					.schema = keys->schema,
					.keys = keys,
					.committed = *side.writes},
		.slice = *slice,
		.columns.columns = POOL_ARRAY(pool, int, columns->count),
		.omitted = POOL_ARRAY(pool, uint8_t, bitmap_size),
		.row = POOL_ARRAY(pool, Cell, keys->schema->count),
	};
	rows->slice.path_values = path_columns_of(pool, keys, slice->partition);
	for (int column = 0; column < keys->schema->count; column++)
		rows->row[column].is_null = true;
	for (int i = 0; i < columns->count; i++)
		if (side.hidden == NULL || !side.hidden[columns->columns[i]])
			rows->columns.columns[rows->columns.count++] = columns->columns[i];
	if (slice->rows > 0)
		rows->file = base_file_open(pool, keys->schema, &rows->slice);
	if (slice->log_count > 0)
		rows->merge = log_merge_run(pool, &rows->version, &rows->slice, rows->file, &rows->columns,
									&rows->counters);
	if (rows->merge != NULL)
		memcpy(rows->omitted, log_merge_superseded(rows->merge), bitmap_size);
	return rows;
}

static void
set_bits(uint8_t *bits, uint32_t first, uint32_t count)
{
	uint32_t end = first + count;

	for (; first < end && first % 8 != 0; first++)
		bit_set(bits, first);
	memset(bits + first / 8, 0xFF, (end - first) / 8);
	for (first += (end - first) / 8 * 8; first < end; first++)
		bit_set(bits, first);
}

/* The first row from there on whose bit has the value, or else the end. */
static uint32_t
find_bit(const uint8_t *bits, uint32_t row, uint32_t end, bool value)
{
	uint8_t passed = value ? 0 : 0xFF;

	while (row < end && bit_test(bits, row) != value)
		row += row % 8 == 0 && bits[row / 8] == passed ? 8 : 1;
	return LESSER(row, end);
}

/* A row that logs have superseded on one side only is a difference, and so stays on the other. */
static void
omit_matched(void *arg, uint32_t row_before, uint32_t row_after, uint32_t count)
{
	uint8_t *before = ((SliceRowsPair *) arg)->before->omitted;
	uint8_t *after = ((SliceRowsPair *) arg)->after->omitted;

	while (count > 0)
	{
		uint32_t stretch = LESSER(count, BATCH_ROWS);
		uint32_t live_before =
			find_bit(before, row_before, row_before + stretch, true) - row_before;
		uint32_t live = find_bit(after, row_after, row_after + live_before, true) - row_after;
		uint32_t step = live + (live < stretch);

		set_bits(before, row_before, live);
		set_bits(after, row_after, live);
		row_before += step;
		row_after += step;
		count -= step;
	}
}

void
slice_rows_omit_shared(SliceRows *before, SliceRows *after)
{
	SliceRowsPair pair = {before, after};
	bool has_stamps = before->version.config->populate_meta_fields;

	if (before->file == NULL || after->file == NULL)
		return;
	if (strcmp(before->slice.path, after->slice.path) == 0)
		omit_matched(&pair, 0, 0, (uint32_t) before->slice.rows);
	else if (has_stamps || before->columns.count == after->columns.count)
		base_files_align(before->pool, &(Alignment){.before = before->file,
													.after = after->file,
													.writes_before = &before->version.committed,
													.compared = has_stamps ? NULL : &after->columns,
													.match = omit_matched,
													.arg = &pair});
}

static void
read_base_rows(SliceRows *rows, RowSink sink, void *arg)
{
	uint32_t end = (uint32_t) rows->slice.rows;
	ColumnBatch batch = column_batch_open(rows->pool, rows->file, &rows->columns);

	for (uint32_t first = 0, count; (first = find_bit(rows->omitted, first, end, false)) < end;
		 first += count)
	{
		count = find_bit(rows->omitted, first, LESSER(first + BATCH_ROWS, end), true) - first;
		column_batch_read(&batch, first, count);
		for (uint32_t row = 0; row < count; row++)
		{
			column_batch_cells(&batch, row, rows->row);
			sink(arg, rows->row);
		}
	}
}

void
slice_rows_read(SliceRows *rows, RowSink sink, void *arg)
{
	const Cell *merged;

	if (rows->file != NULL)
		read_base_rows(rows, sink, arg);
	while (rows->merge != NULL && (merged = log_merge_next_row(rows->merge)) != NULL)
	{
		check_cancel();
		for (int i = 0; i < rows->columns.count; i++)
			rows->row[rows->columns.columns[i]] = merged[rows->columns.columns[i]];
		sink(arg, rows->row);
	}
}

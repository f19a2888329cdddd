/*
 * Finding the rows that two base files have in common.
 *
 * A row's sequence number changes whenever the row does. So where a page of that column was copied,
 * its rows are the same in both files, and nothing is decoded. Elsewhere the two are walked in
 * step.
 */
#include "engine/feed/alignment.h"

#include "engine/version/column_cursor.h"

#define COMPARED_ROWS 1024

typedef struct Walk
{
	const BaseFile *file;
	const ColumnList *columns;
	uint32_t row;

	/* The page of the first column that holds the row. */
	MemPool *chunk_pool;
	ChunkReader *chunk;
	int row_group;
	uint32_t page;
	uint32_t page_start;
	uint32_t page_end;

	ColumnBatch window;
	uint32_t window_start;
} Walk;

static int stamp_columns[] = {META_COMMIT_SEQNO, META_COMMIT_TIME, META_RECORD_KEY};

static Walk
walk_begin(MemPool *pool, const BaseFile *file, const ColumnList *columns)
{
	return (Walk){.file = file,
				  .columns = columns,
				  .chunk_pool = pool_create(pool),
				  .row_group = -1,
				  .window = column_batch_open(pool, file, columns)};
}

/* False at the end of the file. */
static bool
find_page(Walk *walk)
{
	const BaseFile *file = walk->file;

	if (walk->row < walk->page_end)
		return true;
	if (walk->row == file->slice->rows)
		return false;

	int row_group = base_file_row_group_of(file, walk->row);
	uint32_t first_row = file->first_rows[row_group];

	check_cancel();
	if (row_group != walk->row_group)
	{
		pool_reset(walk->chunk_pool);
		walk->chunk =
			chunk_open(walk->chunk_pool, file->parquet, row_group, walk->columns->columns[0]);
		walk->row_group = row_group;
	}
	walk->page = chunk_page_of_row(walk->chunk, walk->row - first_row);
	walk->page_start = first_row + chunk_page_first_row(walk->chunk, walk->page);
	walk->page_end = first_row + chunk_page_first_row(walk->chunk, walk->page + 1);
	return true;
}

/* Returns the row's place in the window. */
static uint32_t
load_row(Walk *walk)
{
	if (walk->row - walk->window_start >= walk->window.values[0].count)
	{
		walk->window_start = walk->row;
		column_batch_read(&walk->window, walk->row,
						  LESSER(walk->page_end - walk->row, COMPARED_ROWS));
	}
	return walk->row - walk->window_start;
}

/* Counts the equal rows from here on, as far as both windows go. */
static uint32_t
count_equal_rows(Walk *a, Walk *b)
{
	uint32_t in_a = load_row(a);
	uint32_t in_b = load_row(b);
	uint32_t count = LESSER(a->window.values[0].count - in_a, b->window.values[0].count - in_b);

	for (uint32_t row = 0; row < count; row++)
		for (int i = 0; i < a->columns->count; i++)
			if (!cells_equal(vector_cell(&a->window.values[i], in_a + row),
							 vector_cell(&b->window.values[i], in_b + row)))
				return row;
	return count;
}

static bool
is_written_since(Walk *walk, const CommittedWrites *writes)
{
	InstantTime time;

	return !instant_parse(vector_value(&walk->window.values[1], load_row(walk)), &time) ||
		   !write_is_committed(writes, time);
}

static bool
are_at_copied_pages(const Walk *a, const Walk *b)
{
	return a->row == a->page_start && b->row == b->page_start &&
		   chunk_pages_are_copies(a->chunk, a->page, b->chunk, b->page);
}

void
base_files_align(MemPool *pool, const Alignment *alignment)
{
	const ColumnList stamps = {stamp_columns, COUNT_OF(stamp_columns)};
	bool has_stamps = alignment->compared == NULL;
	const ColumnList *columns = has_stamps ? &stamps : alignment->compared;
	MemPool *scratch = pool_create(pool);
	Walk before = walk_begin(scratch, alignment->before, columns);
	Walk after = walk_begin(scratch, alignment->after, columns);

	while (columns->count > 0 && find_page(&before) && find_page(&after))
	{
		uint32_t count = has_stamps && are_at_copied_pages(&before, &after)
							 ? before.page_end - before.row
							 : count_equal_rows(&before, &after);

		if (count > 0)
			alignment->match(alignment->arg, before.row, after.row, count);
		if (count > 0 || !has_stamps)
		{
			before.row += GREATER(count, 1);
			after.row += GREATER(count, 1);
		}
		else if (is_written_since(&after, alignment->writes_before))
			after.row++;
		else
			before.row++;
	}
	pool_destroy(scratch);
}

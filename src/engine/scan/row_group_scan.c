/* Reading a row group in windows. */
#include "engine/scan/row_group_scan.h"

#include "engine/scan/vector_filter.h"

#define NO_PAGE UINT32_MAX

typedef struct ScanColumn
{
	ChunkReader *chunk; /* NULL if the file predates the column, which makes it null */
	uint32_t page;      /* the one that holds the window */
	uint32_t page_start;
	uint32_t page_end;
	uint32_t pages_passed;
	ColumnRun decoded; /* the last page passed */
	Vector spare;
} ScanColumn;

typedef struct ScanPredicate
{
	const Predicate *predicate;
	int position; /* of its column */
	VectorFilter *filter;
	uint32_t judged_page;
	Coverage coverage; /* of that page */
} ScanPredicate;

struct RowGroupScan
{
	const ScanRequest *request;
	MemPool *pool; /* of the open row group */
	uint32_t rows;
	uint32_t row; /* where the window starts */
	ScanColumn *columns;
	ScanPredicate *predicates;
};

RowGroupScan *
row_group_scan_create(MemPool *pool, const TableSchema *schema, const ScanRequest *request)
{
	RowGroupScan *scan = POOL_NEW(pool, RowGroupScan);
	const ColumnList *columns = &request->columns;

	scan->request = request;
	scan->pool = pool_create(pool);
	scan->columns = POOL_ARRAY(pool, ScanColumn, columns->count);
	scan->predicates = POOL_ARRAY(pool, ScanPredicate, request->predicate_count);
	for (int i = 0; i < columns->count; i++)
		scan->columns[i].spare =
			vector_new(pool, value_width(schema->fields[columns->columns[i]].type));
	for (int i = 0; i < request->predicate_count; i++)
	{
		const Predicate *predicate = &request->predicates[i];

		scan->predicates[i] =
			(ScanPredicate){.predicate = predicate,
							.position = columns_position(columns, predicate->column),
							.filter = vector_filter_create(pool, predicate)};
	}
	return scan;
}

static void
fill_with_nulls(ScanColumn *column)
{
	vector_clear(&column->spare);
	for (uint32_t row = 0; row < WINDOW_ROWS; row++)
		vector_append_null(&column->spare);
	column->decoded = run_of_vector(&column->spare);
}

void
row_group_scan_open(RowGroupScan *scan, const BaseFile *file, int row_group)
{
	const ScanRequest *request = scan->request;

	scan->rows = parquet_row_group_rows(file->parquet, row_group);
	for (int i = 0; i < request->columns.count; i++)
	{
		ScanColumn *column = &scan->columns[i];
		int in_file = base_file_column(file, request->columns.columns[i]);

		column->page_end = column->pages_passed = 0;
		if (in_file >= 0)
			column->chunk = chunk_open(scan->pool, file->parquet, row_group, in_file);
		else
			fill_with_nulls(column);
	}
	for (int i = 0; i < request->predicate_count; i++)
		scan->predicates[i].judged_page = NO_PAGE;
}

void
row_group_scan_close(RowGroupScan *scan)
{
	for (int i = 0; i < scan->request->columns.count; i++)
	{
		ScanColumn *column = &scan->columns[i];

		if (column->chunk != NULL)
			scan->request->counters->pages.skipped +=
				chunk_page_count(column->chunk) - column->pages_passed;
		column->chunk = NULL;
	}
	pool_reset(scan->pool);
}

uint32_t
row_group_scan_place(RowGroupScan *scan, uint32_t row)
{
	uint32_t end = scan->rows;

	scan->row = row;
	for (int i = 0; i < scan->request->columns.count; i++)
	{
		ScanColumn *column = &scan->columns[i];

		if (column->chunk == NULL)
			continue;
		if (row >= column->page_end)
		{
			column->page = chunk_page_of_row(column->chunk, row);
			column->page_start = chunk_page_first_row(column->chunk, column->page);
			column->page_end = chunk_page_first_row(column->chunk, column->page + 1);
		}
		end = LESSER(end, column->page_end);
	}
	return LESSER(end - row, WINDOW_ROWS);
}

bool
row_group_scan_may_match(RowGroupScan *scan)
{
	for (int i = 0; i < scan->request->predicate_count; i++)
	{
		ScanPredicate *test = &scan->predicates[i];
		const ScanColumn *column = &scan->columns[test->position];

		if (test->judged_page != column->page)
			test->coverage = predicate_coverage(test->predicate,
												column->chunk != NULL
													? chunk_page_bounds(column->chunk, column->page)
													: (ValueBounds){.may_have_nulls = true});
		test->judged_page = column->page;
		if (test->coverage == COVERS_NONE)
			return false;
	}
	return true;
}

void
row_group_scan_filter(RowGroupScan *scan, Selection *selection)
{
	for (int i = 0; i < scan->request->predicate_count && selection->count > 0; i++)
	{
		const ScanPredicate *test = &scan->predicates[i];

		if (test->coverage == COVERS_ALL)
			continue;

		ColumnRun run = row_group_scan_column(scan, test->position);

		vector_filter_apply(test->filter, &run, selection);
	}
}

ColumnRun
row_group_scan_column(RowGroupScan *scan, int position)
{
	ScanColumn *column = &scan->columns[position];

	if (column->chunk == NULL)
		return column->decoded;
	if (column->page >= column->pages_passed)
	{
		column->decoded = chunk_decode_page(column->chunk, column->page, &column->spare);
		scan->request->counters->pages.read++;
		scan->request->counters->pages.skipped += column->page - column->pages_passed;
		column->pages_passed = column->page + 1;
	}
	return run_from(column->decoded, scan->row - column->page_start);
}

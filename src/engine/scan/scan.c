/*
 * Scanning a table.
 *
 * A row group is read in windows: runs of rows that lie within one page of every column. The pages
 * of predicates' columns are decoded first, and the others only if a row of the window is wanted.
 *
 * Logs are merged when their slice is opened. The base file is then read without the rows that they
 * supersede, and their own rows follow.
 */
#include "engine/scan/scan.h"

#include "engine/scan/pruning.h"
#include "engine/scan/row_bridge.h"

#define BATCH_ROWS 1024

/* A batch of changed or pending rows ends at this size. Pages bound the others. */
#define BATCH_BYTES MEGABYTE

typedef struct ScanColumn
{
	int in_file;        /* -1 if the file predates the column, which makes it null */
	ChunkReader *chunk; /* NULL likewise */
	uint32_t page;      /* the one that holds the window */
	uint32_t pages_passed;
	Vector values; /* of the last page passed */
	uint32_t first_row;
} ScanColumn;

struct ViewScan
{
	TableView view;
	ScanRequest request;
	bool changes_apply;     /* to stored rows */
	RowBridge *bridge;      /* NULL unless they do, and were made to another version */
	ScanColumn *columns;    /* in the order of the request */
	ScanColumn **of_column; /* by the schema's numbers */
	Cell *cells;            /* likewise */
	ScanBatch batch;
	size_t batch_bytes;

	uint32_t groups_met;
	uint32_t group;
	MemPool *file_pool;
	BaseFile *file; /* of that group; NULL if it has none */
	int next_row_group;
	LogMerge *merge; /* of the same group; NULL if it has none, or no rows are left */

	MemPool *row_group_pool;
	uint32_t row_group_start; /* in the file */
	uint32_t row_group_rows;
	uint32_t row; /* where the next window starts in the row group */
	bool wanted[BATCH_ROWS];
	RowId window_ids[BATCH_ROWS];

	size_t pending_run;
	uint32_t pending_row;
};

static const ValueBounds only_nulls = {.may_have_nulls = true};

/* Some writers count every log record as an insert, and a delete may find no row. */
static uint64_t
estimate_merged_rows(const TableVersion *version)
{
	uint64_t rows = 0;

	for (uint32_t group = 0; group < version->group_count; group++)
	{
		const FileSlice *slice = &version->groups[group];
		uint64_t added = slice->rows;
		uint64_t deleted = 0;

		for (size_t i = 0; i < slice->log_count; i++)
		{
			added += slice->logs[i].inserts;
			deleted += slice->logs[i].deletes;
		}
		rows += added - LESSER(deleted, added);
	}
	return rows;
}

uint64_t
view_scan_estimate_rows(const TableVersion *version, const ChangeSet *changes)
{
	size_t runs = changes != NULL ? changes_pending_run_count(changes) : 0;
	uint64_t rows = version->config->merge_on_read ? estimate_merged_rows(version) : version->rows;

	for (size_t run = 0; run < runs; run++)
		rows += changes_pending_run(changes, run).count;
	return rows;
}

Cell *
view_scan_cells(MemPool *pool, const TableView *view)
{
	int count = view->version->schema->count;

	if (view->changes != NULL)
		count = GREATER(count, changes_base(view->changes)->schema->count);
	return POOL_ARRAY(pool, Cell, count);
}

static void
find_out_about_changes(ViewScan *scan)
{
	const ChangeSet *changes = scan->view.changes;
	TableVersion *base = changes_base(changes);

	scan->changes_apply = scan->view.version == base;
	for (uint32_t group = 0; !scan->changes_apply && group < base->group_count; group++)
		scan->changes_apply = changes_may_touch_group(changes, group);
	if (scan->changes_apply && scan->view.version != base)
		scan->bridge = row_bridge_to_base(scan->view.version, scan->view.changes);
}

ViewScan *
view_scan_open(MemPool *pool, const TableView *view, const ScanRequest *request)
{
	const TableSchema *schema = view->version->schema;
	ViewScan *scan = POOL_NEW(pool, ViewScan);

	scan->view = *view;
	if (view->changes != NULL)
		find_out_about_changes(scan);
	scan->request = *request;
	scan->columns = POOL_ARRAY(pool, ScanColumn, request->columns.count);
	scan->of_column = POOL_ARRAY(pool, ScanColumn *, schema->count);
	scan->cells = view_scan_cells(pool, view);
	scan->batch.columns = POOL_ARRAY(pool, Vector, request->columns.count);
	if (request->with_row_ids)
		scan->batch.row_ids = POOL_ARRAY(pool, RowId, BATCH_ROWS);
	scan->file_pool = pool_create(pool);
	scan->row_group_pool = pool_create(pool);
	for (int i = 0; i < request->columns.count; i++)
	{
		int column = request->columns.columns[i];
		uint32_t width = value_width(schema->fields[column].type);

		scan->of_column[column] = &scan->columns[i];
		scan->columns[i].values = vector_new(pool, width);
		scan->batch.columns[i] = vector_new(pool, width);
	}
	return scan;
}

/* For rows of the open file. */
static void
get_row_ids(const ViewScan *scan, uint32_t first_row, uint32_t count, RowId *ids)
{
	record_index_row_ids(scan->view.version->index, scan->group, first_row, count, ids);
}

/* Statistics say nothing about rows that the transaction has changed. */
static bool
may_be_changed(const ViewScan *scan, uint32_t first_row, uint32_t count)
{
	RowId first;
	RowId last;

	if (!scan->changes_apply)
		return false;
	if (scan->bridge != NULL && !row_bridge_keeps_row_ids(scan->bridge, scan->group))
		return true;
	get_row_ids(scan, first_row, 1, &first);
	get_row_ids(scan, first_row + count - 1, 1, &last);
	return changes_may_touch(scan->view.changes, first, last);
}

static bool
window_may_match(const ViewScan *scan)
{
	for (int i = 0; i < scan->request.predicate_count; i++)
	{
		const Predicate *predicate = &scan->request.predicates[i];
		const ScanColumn *column = scan->of_column[predicate->column];

		if (!predicate_may_hold(predicate, column->chunk == NULL
											   ? only_nulls
											   : chunk_page_bounds(column->chunk, column->page)))
			return false;
	}
	return true;
}

static bool
is_dropped(const ViewScan *scan, uint32_t group)
{
	uint32_t command = scan->view.command;

	/* A DELETE drops the partitions that it covers before it scans for the rest. */
	if (scan->request.is_write_target && command != ALL_COMMANDS)
		command++;
	return scan->changes_apply && scan->bridge == NULL &&
		   changes_group_is_dropped(scan->view.changes, group, command);
}

static void
open_slice(ViewScan *scan, const FileSlice *slice)
{
	const TableVersion *version = scan->view.version;
	const ScanRequest *request = &scan->request;

	request->counters->files.read++;
	if (slice->rows > 0)
	{
		scan->file = base_file_open(scan->file_pool, version->schema, slice);
		scan->next_row_group = 0;
		for (int i = 0; i < request->columns.count; i++)
			scan->columns[i].in_file = base_file_column(scan->file, request->columns.columns[i]);
	}
	if (slice->log_count > 0)
		scan->merge = log_merge_run(scan->file_pool, version, slice, scan->file, &request->columns,
									&request->counters->logs);
}

static bool
open_next_slice(ViewScan *scan)
{
	const TableVersion *version = scan->view.version;
	const ScanRequest *request = &scan->request;

	scan->file = NULL;
	while (scan->groups_met < (request->only != NULL ? request->only->count : version->group_count))
	{
		scan->group =
			request->only != NULL ? request->only->groups[scan->groups_met] : scan->groups_met;
		scan->groups_met++;

		const FileSlice *slice = &version->groups[scan->group];

		if (slice_is_retired(slice))
			continue;
		check_cancel();
		pool_reset(scan->file_pool);
		if ((slice->rows > 0 || slice->log_count > 0) && !is_dropped(scan, scan->group) &&
			partition_may_match(scan->file_pool, version->keys, slice->partition,
								request->predicates, request->predicate_count))
		{
			open_slice(scan, slice);
			return true;
		}
		request->counters->files.skipped++;
	}
	pool_reset(scan->file_pool);
	return false;
}

static void
close_row_group(ViewScan *scan)
{
	for (int i = 0; i < scan->request.columns.count; i++)
	{
		ScanColumn *column = &scan->columns[i];

		if (column->chunk != NULL)
			scan->request.counters->pages.skipped +=
				chunk_page_count(column->chunk) - column->pages_passed;
		column->chunk = NULL;
		column->pages_passed = 0;
	}
	pool_reset(scan->row_group_pool);
	scan->row = scan->row_group_rows = 0;
}

/* Leaves no rows to read if statistics rule the row group out. */
static void
open_row_group(ViewScan *scan, int row_group)
{
	uint32_t start = scan->file->first_rows[row_group];
	uint32_t rows = scan->file->first_rows[row_group + 1] - start;

	if (rows == 0 ||
		(!may_be_changed(scan, start, rows) &&
		 !row_group_may_match(scan->row_group_pool, scan->file, row_group, scan->request.predicates,
							  scan->request.predicate_count)))
	{
		scan->request.counters->row_groups.skipped++;
		return;
	}
	scan->request.counters->row_groups.read++;
	for (int i = 0; i < scan->request.columns.count; i++)
	{
		ScanColumn *column = &scan->columns[i];

		if (column->in_file >= 0)
			column->chunk =
				chunk_open(scan->row_group_pool, scan->file->parquet, row_group, column->in_file);
	}
	scan->row_group_start = start;
	scan->row_group_rows = rows;
}

/* Moves on to a row group with rows left, if the open file has one. */
static bool
find_base_rows(ViewScan *scan)
{
	while (scan->row == scan->row_group_rows)
	{
		close_row_group(scan);
		if (scan->file == NULL || scan->next_row_group == scan->file->row_group_count)
			return false;
		open_row_group(scan, scan->next_row_group++);
	}
	return true;
}

/* Finds each column's page for the next row, and returns the length of the window. */
static uint32_t
place_window(ViewScan *scan)
{
	uint32_t end = scan->row_group_rows;

	for (int i = 0; i < scan->request.columns.count; i++)
	{
		ScanColumn *column = &scan->columns[i];

		if (column->chunk == NULL)
			continue;
		column->page = chunk_page_of_row(column->chunk, scan->row);

		uint32_t page_end = chunk_page_first_row(column->chunk, column->page + 1);

		end = LESSER(end, page_end);
	}
	return LESSER(end - scan->row, BATCH_ROWS);
}

static void
load_page(const ViewScan *scan, ScanColumn *column)
{
	if (column->chunk == NULL || column->page < column->pages_passed)
		return;
	vector_clear(&column->values);
	chunk_read_page(column->chunk, column->page, &column->values);
	column->first_row = chunk_page_first_row(column->chunk, column->page);
	scan->request.counters->pages.read++;
	scan->request.counters->pages.skipped += column->page - column->pages_passed;
	column->pages_passed = column->page + 1;
}

static Cell
stored_cell(const ScanColumn *column, uint32_t row)
{
	if (column->chunk == NULL)
		return (Cell){.is_null = true};
	return vector_cell(&column->values, row - column->first_row);
}

/* For a row of the window. */
static bool
is_superseded(const ViewScan *scan, uint32_t row)
{
	return scan->merge != NULL &&
		   bit_test(log_merge_superseded(scan->merge), scan->row_group_start + scan->row + row);
}

/* Adds the row to the batch, if it satisfies the predicates. */
static void
offer_row(ViewScan *scan, const Cell *cells, RowId id)
{
	const ScanRequest *request = &scan->request;

	for (int i = 0; i < request->predicate_count; i++)
		if (!predicate_holds(&request->predicates[i], cells[request->predicates[i].column]))
		{
			request->counters->rows_rejected++;
			return;
		}
	for (int i = 0; i < request->columns.count; i++)
	{
		Cell cell = cells[request->columns.columns[i]];

		vector_append_cell(&scan->batch.columns[i], cell);
		scan->batch_bytes += cell.is_null ? 0 : cell.bytes.size;
	}
	if (request->with_row_ids)
		scan->batch.row_ids[scan->batch.count] = id;
	scan->batch.count++;
}

/* Returns how many rows of the window it got through before the batch was full. */
static uint32_t
read_changed_window(ViewScan *scan, uint32_t count)
{
	const ColumnList *columns = &scan->request.columns;
	uint32_t done = 0;

	get_row_ids(scan, scan->row_group_start + scan->row, count, scan->window_ids);
	for (int i = 0; i < columns->count; i++)
		load_page(scan, &scan->columns[i]);
	for (; done < count && scan->batch_bytes < BATCH_BYTES; done++)
	{
		RowId id = scan->window_ids[done];
		RowChange change;
		if (is_superseded(scan, done))
			continue;

		bool changed = view_find_change(&scan->view, id, &change);

		if (changed && change.kind == CHANGE_DELETE)
			continue;
		for (int i = 0; i < columns->count; i++)
			scan->cells[columns->columns[i]] = stored_cell(&scan->columns[i], scan->row + done);
		if (changed)
			changes_overlay(scan->view.changes, &change, scan->cells);
		offer_row(scan, scan->cells, id);
	}
	return done;
}

/* Sets scan->wanted for the window's rows. */
static void
filter_window(ViewScan *scan, uint32_t count)
{
	uint32_t left = count;

	memset(scan->wanted, true, count);
	for (uint32_t row = 0; scan->merge != NULL && row < count; row++)
		if (is_superseded(scan, row))
		{
			scan->wanted[row] = false;
			left--;
		}

	uint32_t live = left;

	for (int i = 0; i < scan->request.predicate_count && left > 0; i++)
	{
		const Predicate *predicate = &scan->request.predicates[i];
		ScanColumn *column = scan->of_column[predicate->column];

		load_page(scan, column);
		for (uint32_t row = 0; row < count; row++)
			if (scan->wanted[row] &&
				!predicate_holds(predicate, stored_cell(column, scan->row + row)))
			{
				scan->wanted[row] = false;
				left--;
			}
	}
	scan->request.counters->rows_rejected += live - left;
}

static void
append_stored_rows(ViewScan *scan, uint32_t first_row, uint32_t count)
{
	for (int i = 0; i < scan->request.columns.count; i++)
	{
		ScanColumn *column = &scan->columns[i];
		Vector *to = &scan->batch.columns[i];

		load_page(scan, column);
		if (column->chunk != NULL)
			vector_append_range(to, &column->values, first_row - column->first_row, count);
		else
			for (uint32_t row = 0; row < count; row++)
				vector_append_null(to);
	}
	if (scan->request.with_row_ids)
		get_row_ids(scan, scan->row_group_start + first_row, count,
					scan->batch.row_ids + scan->batch.count);
	scan->batch.count += count;
}

static void
read_unchanged_window(ViewScan *scan, uint32_t count)
{
	filter_window(scan, count);
	for (uint32_t start = 0, end = 0; start < count; start = ++end)
	{
		while (end < count && scan->wanted[end])
			end++;
		if (end > start)
			append_stored_rows(scan, scan->row + start, end - start);
	}
}

static void
read_window(ViewScan *scan)
{
	uint32_t count = place_window(scan);

	if (may_be_changed(scan, scan->row_group_start + scan->row, count))
		count = read_changed_window(scan, count);
	else if (window_may_match(scan))
		read_unchanged_window(scan, count);
	scan->row += count;
}

static void
offer_log_row(ViewScan *scan, const Cell *row)
{
	const ColumnList *columns = &scan->request.columns;
	RowId id = NO_ROW;
	RowChange change;

	if (scan->changes_apply || scan->request.with_row_ids)
		id = row_id_at(scan->view.version, scan->group, log_merge_last_position(scan->merge));
	if (!scan->changes_apply || !view_find_change(&scan->view, id, &change))
		offer_row(scan, row, id);
	else if (change.kind != CHANGE_DELETE)
	{
		for (int i = 0; i < columns->count; i++)
			scan->cells[columns->columns[i]] = row[columns->columns[i]];
		changes_overlay(scan->view.changes, &change, scan->cells);
		offer_row(scan, scan->cells, id);
	}
}

static void
read_log_rows(ViewScan *scan)
{
	for (int tried = 0; tried < BATCH_ROWS && scan->batch_bytes < BATCH_BYTES; tried++)
	{
		const Cell *row = log_merge_next_row(scan->merge);

		if (row == NULL)
		{
			scan->merge = NULL;
			break;
		}
		offer_log_row(scan, row);
	}
}

static void
offer_pending_row(ViewScan *scan, RowId id)
{
	const ColumnList *columns = &scan->request.columns;
	RowChange change;

	if (!changes_find(scan->view.changes, id, scan->view.command, &change) ||
		change.kind == CHANGE_DELETE)
		return;
	for (int i = 0; i < columns->count; i++)
		scan->cells[columns->columns[i]] = (Cell){.is_null = true};
	changes_overlay(scan->view.changes, &change, scan->cells);
	offer_row(scan, scan->cells, id);
}

/* False at the end. Rows that a run gains after the scan has left it are too new to be seen. */
static bool
read_pending_rows(ViewScan *scan)
{
	ChangeSet *changes = scan->view.changes;

	if (changes == NULL || scan->pending_run >= changes_pending_run_count(changes))
		return false;

	PendingRows run = changes_pending_run(changes, scan->pending_run);

	for (int tried = 0; tried < BATCH_ROWS && scan->batch_bytes < BATCH_BYTES; tried++)
	{
		if (scan->pending_row >= run.count)
		{
			scan->pending_run++;
			scan->pending_row = 0;
			break;
		}
		offer_pending_row(scan, run.first + scan->pending_row++);
	}
	return true;
}

const ScanBatch *
view_scan_next(ViewScan *scan)
{
	scan->batch.count = 0;
	scan->batch_bytes = 0;
	for (int i = 0; i < scan->request.columns.count; i++)
		vector_clear(&scan->batch.columns[i]);
	while (scan->batch.count == 0)
	{
		check_cancel();
		if (find_base_rows(scan))
			read_window(scan);
		else if (scan->merge != NULL)
			read_log_rows(scan);
		else if (!open_next_slice(scan) && !read_pending_rows(scan))
			return NULL;
	}
	return &scan->batch;
}

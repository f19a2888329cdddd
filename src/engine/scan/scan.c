/*
 * Scanning a table.
 *
 * Stored rows stay in their decoded pages. Rows that have to be put together, from logs or from the
 * transaction's changes, are copied into a batch, which is then the window.
 *
 * Logs are merged when their slice is opened. The base file is then read without the rows that they
 * supersede, and their own rows follow.
 */
#include "engine/scan/scan.h"

#include "engine/scan/kept_rows.h"
#include "engine/scan/pruning.h"
#include "engine/scan/row_bridge.h"
#include "engine/scan/row_group_scan.h"
#include "engine/settings.h"

/* A batch of changed or pending rows ends at this size. Pages bound the other windows. */
#define BATCH_BYTES MEGABYTE

struct ViewScan
{
	TableView view;
	ScanRequest request;
	bool changes_apply; /* to stored rows */
	RowBridge *bridge;  /* NULL unless they do, and were made to another version */
	Cell *cells;        /* by the schema's numbers */
	ColumnRun *runs;    /* in the order of the request */

	Selection *selection;
	RowId *row_ids; /* of the window's rows */
	ScanBatch batch;
	size_t batch_bytes;

	uint32_t groups_met;
	uint32_t group;
	FilePruner pruner;
	MemPool *file_pool;
	BaseFile *file; /* of that group; NULL if it has none */
	int next_row_group;
	int row_groups_claimed; /* at the file's start; the others go to whoever comes first */
	LogMerge *merge;        /* of the same group; NULL if it has none, or no rows are left */

	RowGroupScan *stored;
	uint32_t row_group_start; /* in the file */
	uint32_t row_group_rows;
	uint32_t row; /* where the next window starts in the row group */

	size_t pending_run;
	uint32_t pending_row;
};

static void
add_skips(SkipCount *to, SkipCount from)
{
	to->read += from.read;
	to->skipped += from.skipped;
}

void
scan_counters_add(ScanCounters *to, const ScanCounters *from)
{
	add_skips(&to->files, from->files);
	add_skips(&to->row_groups, from->row_groups);
	add_skips(&to->pages, from->pages);
	to->logs.files += from->logs.files;
	to->logs.records += from->logs.records;
	to->rows_rejected += from->rows_rejected;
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
	scan->cells = view_scan_cells(pool, view);
	scan->runs = POOL_ARRAY(pool, ColumnRun, request->columns.count);
	scan->selection = pool_alloc(pool, sizeof(Selection));
	scan->batch.row_ids = scan->row_ids = pool_alloc(pool, WINDOW_ROWS * sizeof(RowId));
	scan->batch.columns = POOL_ARRAY(pool, Vector, request->columns.count);
	for (int i = 0; i < request->columns.count; i++)
		scan->batch.columns[i] =
			vector_new(pool, value_width(schema->fields[request->columns.columns[i]].type));
	if (request->kept != NULL)
		return scan;
	scan->pruner = file_pruner_create(pool, view->version, request->predicates,
									  request->only == NULL ? request->predicate_count : 0);
	scan->file_pool = pool_create(pool);
	scan->stored = row_group_scan_create(pool, schema, &scan->request);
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

	if (slice->rows > 0)
		scan->file = base_file_open(scan->file_pool, version->schema, slice);
	scan->next_row_group = 0;
	if (slice->log_count > 0)
		scan->merge = log_merge_within(scan->file_pool, version, slice, scan->file,
									   &request->columns, &request->counters->logs,
									   request->log_memory > 0 ? request->log_memory
															   : engine_settings.work_memory);
}

static bool
claim(const ViewScan *scan, int row_group, bool is_last)
{
	return scan->request.share == NULL ||
		   scan_share_claim(scan->request.share, scan->groups_met - 1, row_group, is_last);
}

/* Logs are merged by one reader, and a small file is not worth opening twice. */
static bool
is_worth_sharing(const ViewScan *scan, const FileSlice *slice)
{
	return scan->request.share != NULL && slice->log_count == 0 &&
		   slice->rows > engine_settings.row_group_rows;
}

/* Whether any of the slice may be ours to read. Whoever claims its start counts it. */
static bool
enter_slice(ViewScan *scan, const FileSlice *slice)
{
	const ScanRequest *request = &scan->request;
	bool is_needed =
		(slice->rows > 0 || slice->log_count > 0) && !is_dropped(scan, scan->group) &&
		partition_may_match(scan->file_pool, scan->view.version->keys, slice->partition,
							request->predicates, request->predicate_count) &&
		(file_may_match(&scan->pruner, slice) ||
		 (slice->rows > 0 && may_be_changed(scan, 0, (uint32_t) slice->rows)));
	bool is_whole = !is_needed || !is_worth_sharing(scan, slice);

	scan->row_groups_claimed = 0;
	if (!claim(scan, 0, is_whole))
		return scan_share_has_more(request->share, scan->groups_met - 1);
	scan->row_groups_claimed = is_whole ? INT32_MAX : 1;
	request->counters->files.read += is_needed;
	request->counters->files.skipped += !is_needed;
	return is_needed;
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
		if (enter_slice(scan, slice))
		{
			open_slice(scan, slice);
			return true;
		}
	}
	pool_reset(scan->file_pool);
	return false;
}

/* Leaves no rows to read if statistics rule the row group out. */
static void
open_row_group(ViewScan *scan, int row_group)
{
	const ScanRequest *request = &scan->request;
	uint32_t start = scan->file->first_rows[row_group];
	uint32_t rows = scan->file->first_rows[row_group + 1] - start;
	MemPool *scratch = pool_create(scan->file_pool);
	bool may_match =
		rows > 0 && (may_be_changed(scan, start, rows) ||
					 row_group_may_match(scratch, scan->file, row_group, request->predicates,
										 request->predicate_count));

	pool_destroy(scratch);
	request->counters->row_groups.read += may_match;
	request->counters->row_groups.skipped += !may_match;
	if (!may_match)
		return;
	row_group_scan_open(scan->stored, scan->file, row_group);
	scan->row_group_start = start;
	scan->row_group_rows = rows;
}

/* Moves on to a row group with rows left, if the open file has one. */
static bool
find_base_rows(ViewScan *scan)
{
	while (scan->row == scan->row_group_rows)
	{
		row_group_scan_close(scan->stored);
		scan->row = scan->row_group_rows = 0;
		if (scan->file == NULL)
			return false;

		int row_group = scan->next_row_group++;

		/* Whoever claimed the start could not know where the file ends. */
		if (row_group == scan->file->row_group_count)
		{
			(void) claim(scan, row_group, true);
			scan->file = NULL;
		}
		else if (row_group < scan->row_groups_claimed || claim(scan, row_group, false))
			open_row_group(scan, row_group);
	}
	return true;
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
	scan->row_ids[scan->batch.count++] = id;
}

/* Returns how many rows of the window it got through before the batch was full. */
static uint32_t
read_changed_window(ViewScan *scan, uint32_t count)
{
	const ColumnList *columns = &scan->request.columns;
	uint32_t done = 0;

	/* The batch's RowIds overwrite these, and never overtake them. */
	get_row_ids(scan, scan->row_group_start + scan->row, count, scan->row_ids);
	for (int i = 0; i < columns->count; i++)
		scan->runs[i] = row_group_scan_column(scan->stored, i);
	for (; done < count && scan->batch_bytes < BATCH_BYTES; done++)
	{
		RowId id = scan->row_ids[done];
		RowChange change;

		if (is_superseded(scan, done))
			continue;

		bool changed = view_find_change(&scan->view, id, &change);

		if (changed && change.kind == CHANGE_DELETE)
			continue;
		for (int i = 0; i < columns->count; i++)
			scan->cells[columns->columns[i]] = run_cell(&scan->runs[i], done);
		if (changed)
			changes_overlay(scan->view.changes, &change, scan->cells);
		offer_row(scan, scan->cells, id);
	}
	return done;
}

static void
read_unchanged_window(ViewScan *scan, uint32_t count)
{
	Selection *selection = scan->selection;

	if (scan->merge == NULL)
		selection_of_all(selection, count);
	else
		for (uint32_t row = 0; row < count; row++)
		{
			selection->rows[selection->count] = (uint16_t) row;
			selection->count += !is_superseded(scan, row);
		}

	uint32_t live = selection->count;

	row_group_scan_filter(scan->stored, selection);
	scan->request.counters->rows_rejected += live - selection->count;
	if (scan->request.with_row_ids && selection->count > 0)
		get_row_ids(scan, scan->row_group_start + scan->row, count, scan->row_ids);
}

static void
read_window(ViewScan *scan)
{
	uint32_t count = row_group_scan_place(scan->stored, scan->row);

	if (may_be_changed(scan, scan->row_group_start + scan->row, count))
		count = read_changed_window(scan, count);
	else if (row_group_scan_may_match(scan->stored))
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
	for (int tried = 0; tried < WINDOW_ROWS && scan->batch_bytes < BATCH_BYTES; tried++)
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

	for (int tried = 0; tried < WINDOW_ROWS && scan->batch_bytes < BATCH_BYTES; tried++)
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

/* False at the end. */
static bool
read_kept_rows(ViewScan *scan)
{
	for (int tried = 0; tried < WINDOW_ROWS && scan->batch_bytes < BATCH_BYTES; tried++)
	{
		if (!kept_rows_next(scan->request.kept, scan->cells))
			return tried > 0;
		offer_row(scan, scan->cells, NO_ROW);
	}
	return true;
}

/* Leaves any rows that it finds in the selection or in the batch. False at the end. */
static bool
read_on(ViewScan *scan)
{
	if (scan->request.kept != NULL)
		return read_kept_rows(scan);
	if (find_base_rows(scan))
		read_window(scan);
	else if (scan->merge != NULL)
		read_log_rows(scan);
	else
		return open_next_slice(scan) || read_pending_rows(scan);
	return true;
}

Selection *
view_scan_next_window(ViewScan *scan)
{
	scan->selection->count = scan->batch.count = 0;
	scan->batch_bytes = 0;
	for (int i = 0; i < scan->request.columns.count; i++)
		vector_clear(&scan->batch.columns[i]);
	while (scan->selection->count == 0 && scan->batch.count == 0)
	{
		check_cancel();
		if (!read_on(scan))
			return NULL;
	}
	if (scan->batch.count > 0)
		selection_of_all(scan->selection, scan->batch.count);
	return scan->selection;
}

ColumnRun
view_scan_column(ViewScan *scan, int position)
{
	return scan->batch.count > 0 ? run_of_vector(&scan->batch.columns[position])
								 : row_group_scan_column(scan->stored, position);
}

const RowId *
view_scan_row_ids(const ViewScan *scan)
{
	return scan->row_ids;
}

static void
copy_stored_rows(ViewScan *scan, const Selection *selection)
{
	for (int i = 0; i < scan->request.columns.count; i++)
	{
		ColumnRun run = row_group_scan_column(scan->stored, i);

		run_export(&run, selection, &scan->batch.columns[i]);
	}
	for (uint32_t i = 0; scan->request.with_row_ids && i < selection->count; i++)
		scan->row_ids[i] = scan->row_ids[selection->rows[i]];
	scan->batch.count = selection->count;
}

const ScanBatch *
view_scan_next(ViewScan *scan)
{
	const Selection *selection = view_scan_next_window(scan);

	if (selection == NULL)
		return NULL;
	if (scan->batch.count == 0)
		copy_stored_rows(scan, selection);
	return &scan->batch;
}

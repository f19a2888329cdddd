/* Reading through a table. */
#include "postgres.h"

#include "executor/executor.h"

#include "engine/scan/estimates.h"
#include "engine/scan/kept_rows.h"
#include "engine/settings.h"
#include "pg/bridge.h"
#include "pg/scan/clause_filter.h"
#include "pg/scan/table_scan.h"

/*
 * Rows are kept once rescans have cost as much as that would. The unit is the testing of one value
 * on a vector.
 */
#define WORK_OF_KEEPING_ROW 8
#define WORK_OF_OPENING 8192
#define WORK_OF_PAGE 4096
#define WORK_OF_LOG_RECORD 32
#define LEAST_STARTS_BEFORE_KEEPING 3

struct TableScan
{
	ReadState *state;
	ScanRequest request;
	RowMaker *maker;
	ClauseFilter *filter; /* NULL if the node evaluates its own */
	ColumnList outputs;   /* positions in the request */
	ColumnList unwanted;  /* places in the slot that only the filter fills */
	GroupList share_order;

	ColumnList varying_keys; /* columns that equal a parameter, which changes between scans */
	uint64 starts;

	MemPool *pool;  /* since the last start */
	ViewScan *scan; /* NULL if threads have their own */
	const Selection *selection;
	uint32 next;
	ScanCounters **thread_counters;
	int thread_count;
};

static void
find_varying_keys(TableScan *scan)
{
	const ReadState *state = scan->state;
	ColumnList *keys = &scan->varying_keys;

	keys->columns = palloc(state->condition_count * sizeof(int));
	for (const ConditionState *at = state->conditions;
		 at < state->conditions + state->condition_count; at++)
		if (at->varies && at->condition.kind == PREDICATE_ONE_OF && !at->condition.is_array &&
			kept_rows_can_hash(at->predicate.type) && !columns_include(keys, at->predicate.column))
			keys->columns[keys->count++] = at->predicate.column;
}

/* A scan that stands in for a lookup has to read the key too. */
static ColumnList
columns_to_read(const ReadState *state)
{
	Size size = state->source.binding->attribute_count * sizeof(bool);
	bool *needed = memcpy(palloc(size), state->plan->needs_attribute, size);

	for (int i = 0; i < state->condition_count; i++)
		needed[state->conditions[i].condition.attribute - 1] = true;
	return source_columns(state->pool, &state->source, needed);
}

static void
divide_columns(TableScan *scan)
{
	List *filter_only = lsecond(scan->state->foreign_scan->fdw_private);

	scan->outputs.columns = palloc(scan->maker->column_count * sizeof(int));
	scan->unwanted.columns = palloc(scan->maker->column_count * sizeof(int));
	for (int i = 0; i < scan->maker->column_count; i++)
	{
		int index = scan->maker->columns[i].index;

		if (scan->filter != NULL && list_member_int(filter_only, index + 1))
			scan->unwanted.columns[scan->unwanted.count++] = index;
		else
			scan->outputs.columns[scan->outputs.count++] = i;
	}
}

TableScan *
table_scan_create(ReadState *state)
{
	ScanState *node = &state->node->ss;
	EState *estate = node->ps.state;
	TableScan *scan = palloc0(sizeof(TableScan));

	scan->state = state;
	scan->request = (ScanRequest){
		.columns = columns_to_read(state),
		.with_row_ids = state->plan->needs_ctid,
		.is_write_target =
			estate->es_plannedstmt->commandType != CMD_MERGE &&
			ExecRelationIsTargetRelation(estate, state->foreign_scan->scan.scanrelid),
		.counters = &state->counters,
	};
	scan->maker = row_maker_create(&state->source, &scan->request.columns, node->ss_ScanTupleSlot);
	if (node->ps.qual == NULL && node->ps.plan->qual != NIL)
		scan->filter = clause_filter_create(node, scan->maker);
	divide_columns(scan);
	find_varying_keys(scan);
	scan->pool = pool_create(state->pool);
	return scan;
}

const ColumnList *
table_scan_columns(const TableScan *scan)
{
	return &scan->request.columns;
}

bool
table_scan_keeps_rows(const TableScan *scan)
{
	return scan->request.kept != NULL;
}

static bool
is_worth_keeping_rows(const TableScan *scan)
{
	const ReadState *state = scan->state;
	const ScanCounters *done = &state->counters;
	const TableView *view = &state->source.view;

	if (table_scan_keeps_rows(scan) || scan->starts <= LEAST_STARTS_BEFORE_KEEPING ||
		scan->varying_keys.count == 0 || scan->request.with_row_ids || state->share != NULL)
		return false;
	return (done->files.read + done->row_groups.read) * WORK_OF_OPENING +
			   done->pages.read * WORK_OF_PAGE + done->logs.records * WORK_OF_LOG_RECORD >=
		   view_scan_estimate_rows(view->version, view->changes) * WORK_OF_KEEPING_ROW;
}

/* The request has only the predicates that will be the same in every scan. */
static void
keep_rows(TableScan *scan)
{
	ReadState *state = scan->state;
	ScanRequest request = scan->request;

	request.share = NULL;
	request.only = NULL;
	scan->request.kept =
		kept_rows_gather(state->pool, &state->source.view, &request, &scan->varying_keys);
	state->counters.rows_rejected = 0;
}

/* Adds to the request those that vary, or the others, and lists their clauses as decided. */
static List *
add_predicates(TableScan *scan, Predicate *predicates, bool varying, List *decided)
{
	const ReadState *state = scan->state;

	for (ConditionState *at = state->conditions; at < state->conditions + state->condition_count;
		 at++)
		if (at->varies == varying && condition_evaluate(at, state->node->ss.ps.ps_ExprContext))
		{
			predicates[scan->request.predicate_count++] = at->predicate;
			decided = lappend(decided, at->clause);
		}
	return decided;
}

static void
share_with(TableScan *scan, ScanShare *share)
{
	if (share != NULL && scan->share_order.groups == NULL)
		scan->share_order = scan_share_order(scan->state->pool, scan->state->source.view.version);
	scan->request.share = share;
	scan->request.only = share != NULL ? &scan->share_order : NULL;
}

/* Equalities always become predicates, so a scan that stands in for a lookup is exact. */
static void
prepare_request(TableScan *scan)
{
	table_scan_tally(scan);
	scan->thread_count = 0;
	scan->scan = NULL;
	scan->selection = NULL;
	scan->starts++;
	pool_reset(scan->pool);

	Predicate *predicates = POOL_ARRAY(scan->pool, Predicate, scan->state->condition_count);

	scan->request.predicates = predicates;
	scan->request.predicate_count = 0;

	List *decided = add_predicates(scan, predicates, false, NIL);

	if (is_worth_keeping_rows(scan))
		keep_rows(scan);
	decided = add_predicates(scan, predicates, true, decided);
	if (table_scan_keeps_rows(scan))
		kept_rows_seek(scan->request.kept, predicates, scan->request.predicate_count);
	if (scan->filter != NULL)
		clause_filter_start(scan->filter, decided);
	share_with(scan, scan->state->share);
}

static ViewScan *
open_for_backend(TableScan *scan)
{
	scan->scan = view_scan_open(scan->pool, &scan->state->source.view, &scan->request);
	return scan->scan;
}

void
table_scan_start(TableScan *scan)
{
	ErrorContextCallback frame;

	table_errors_begin(&frame, scan->state->table_name);
	prepare_request(scan);
	(void) open_for_backend(scan);
	table_errors_end(&frame);
}

void
table_scan_tally(TableScan *scan)
{
	ScanCounters *counters = &scan->state->counters;

	for (int i = 0; i < scan->thread_count; i++)
	{
		scan_counters_add(counters, scan->thread_counters[i]);
		*scan->thread_counters[i] = (ScanCounters){0};
	}
	InstrCountFiltered1(scan->state->node, counters->rows_rejected);
	counters->rows_rejected = 0;
}

static bool
next_window(TableScan *scan)
{
	ErrorContextCallback frame;

	table_errors_begin(&frame, scan->state->table_name);
	scan->selection = view_scan_next_window(scan->scan);
	table_errors_end(&frame);
	scan->next = 0;
	row_maker_turn(scan->maker, scan->scan);
	table_scan_tally(scan);
	return scan->selection != NULL;
}

static inline bool
row_passes(const TableScan *scan, uint32 row)
{
	if (scan->filter == NULL || clause_filter_passes(scan->filter, row))
		return true;
	InstrCountFiltered1(scan->state->node, 1);
	ResetExprContext(scan->state->node->ss.ps.ps_ExprContext);
	return false;
}

bool
table_scan_next(TableScan *scan, RowId *id)
{
	uint32 row;

	do
	{
		if ((scan->selection == NULL || scan->next == scan->selection->count) && !next_window(scan))
			return false;
		row = scan->selection->rows[scan->next++];
	} while (!row_passes(scan, row));
	row_maker_set(scan->maker, &scan->outputs, row);

	/* They may hold an earlier row's freed values, and a node above may copy the whole slot. */
	for (int i = 0; i < scan->unwanted.count; i++)
		scan->maker->slot->tts_isnull[scan->unwanted.columns[i]] = true;
	if (scan->request.with_row_ids)
		*id = view_scan_row_ids(scan->scan)[row];
	return true;
}

/* Errors of the query's own clauses are not the table's. */
static void
narrow_window(void *arg, Selection *selection)
{
	TableScan *scan = arg;
	ExprContext *context = scan->state->node->ss.ps.ps_ExprContext;
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	ErrorContextCallback *table_frame = error_context_stack;
	uint32 kept = 0;

	error_context_stack = table_frame->previous;
	row_maker_turn(scan->maker, scan->scan);
	ExecStoreVirtualTuple(ExecClearTuple(scan->maker->slot));
	for (uint32 i = 0; i < selection->count; i++)
	{
		selection->rows[kept] = selection->rows[i];
		kept += row_passes(scan, selection->rows[i]);
		ResetExprContext(context);
	}
	selection->count = kept;
	error_context_stack = table_frame;
	MemoryContextSwitchTo(caller);
}

/* Threads cannot call PostgreSQL or read the transaction's changes, and need work to share. */
static int
useful_threads(const TableScan *scan, const GroupingRequest *request, int threads)
{
	const TableView *view = &scan->state->source.view;

	if (request->narrow != NULL || view->changes != NULL || scan->request.share != NULL ||
		table_scan_keeps_rows(scan))
		return 1;

	uint64 row_groups =
		view_scan_estimate_rows(view->version, NULL) / engine_settings.row_group_rows;

	return (int) Max(Min(row_groups, (uint64) threads), 1);
}

static void
open_for_threads(TableScan *scan, ViewScan **scans, int count)
{
	share_with(scan, POOL_NEW(scan->pool, ScanShare));
	scan->thread_counters = POOL_ARRAY(scan->pool, ScanCounters *, count);
	for (; scan->thread_count < count; scan->thread_count++)
	{
		MemPool *own = pool_create(scan->pool);
		ScanRequest request = scan->request;

		request.counters = scan->thread_counters[scan->thread_count] = POOL_NEW(own, ScanCounters);
		request.log_memory = engine_settings.work_memory / count;
		scans[scan->thread_count] = view_scan_open(own, &scan->state->source.view, &request);
	}
}

Grouping *
table_scan_start_grouping(TableScan *scan, GroupingRequest *request, int threads)
{
	ErrorContextCallback frame;

	table_errors_begin(&frame, scan->state->table_name);
	prepare_request(scan);
	request->narrow =
		scan->filter != NULL && !clause_filter_is_empty(scan->filter) ? narrow_window : NULL;
	request->arg = scan;
	request->scan_count = useful_threads(scan, request, threads);
	request->scans = POOL_ARRAY(scan->pool, ViewScan *, request->scan_count);
	if (request->scan_count > 1)
		open_for_threads(scan, request->scans, request->scan_count);
	else
		request->scans[0] = open_for_backend(scan);
	table_errors_end(&frame);
	return grouping_open(scan->pool, request);
}

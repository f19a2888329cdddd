/*
 * Running a ForeignScan, as a key lookup or as a scan.
 *
 * Nothing is opened before the first fetch: EvalPlanQual initialises nodes that it never runs, and
 * a writer builds a missing index only once it holds its lock.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/plancache.h"
#include "utils/rel.h"

#include "engine/scan/estimates.h"
#include "pg/bridge.h"
#include "pg/scan/parallel.h"
#include "pg/scan/table_scan.h"

/* Cached plans are made again once a table is this many times its planned size, and not tiny. */
#define REPLAN_GROWTH 4
#define REPLAN_MIN_ROWS 1000

void
hudiBeginForeignScan(ForeignScanState *node, int flags)
{
	ReadState *state = palloc0(sizeof(ReadState));

	state->node = node;
	state->foreign_scan = (const ForeignScan *) node->ss.ps.plan;
	state->plan = (const ScanPlan *) DatumGetPointer(
		linitial_node(Const, state->foreign_scan->fdw_private)->constvalue);
	state->table_name = source_name(RelationGetRelid(node->ss.ss_currentRelation));
	node->fdw_state = state;

	/* EvalPlanQual hands the node a row that it has not read. */
	if (state->plan->filters_early && node->ss.ps.state->es_epq_active == NULL)
		node->ss.ps.qual = NULL;
	if ((flags & EXEC_FLAG_EXPLAIN_ONLY) == 0)
		parallel_read_begin(state);
}

static void
add_conditions(ReadState *state, List *clauses)
{
	conditions_init(&state->conditions[state->condition_count], clauses, state->source.binding,
					&state->node->ss.ps, state->pool);
	state->condition_count += list_length(clauses);
}

/* Autovacuum never analyzes a foreign table, so nothing else would retire an outgrown plan. */
static void
notice_growth(const ReadState *state)
{
	const TableView *view = &state->source.view;
	double rows = (double) view_scan_estimate_rows(view->version, view->changes);

	if (rows > REPLAN_MIN_ROWS && rows > state->plan->table_rows * REPLAN_GROWTH)
		ResetPlanCache();
}

static void
choose_method(ReadState *state)
{
	const ForeignScan *plan = state->foreign_scan;
	ColumnList columns = source_columns(state->pool, &state->source, state->plan->needs_attribute);

	state->conditions =
		POOL_ARRAY(state->pool, ConditionState,
				   list_length(plan->fdw_recheck_quals) + list_length(plan->fdw_exprs));
	add_conditions(state, plan->fdw_recheck_quals);
	state->lookup = lookup_create(state->pool, &state->source, state->conditions,
								  state->condition_count, &columns, &state->lookups);
	if (state->lookup != NULL)
		return;
	add_conditions(state, plan->fdw_exprs);
	state->scan = table_scan_create(state);
}

void
read_open(ReadState *state)
{
	if (state->pool != NULL)
		return;

	ScanState *node = &state->node->ss;
	const EState *estate = node->ps.state;
	TupleTableSlot *slot = node->ss_ScanTupleSlot;
	MemoryContext previous = MemoryContextSwitchTo(estate->es_query_cxt);
	ErrorContextCallback frame;

	table_errors_begin(&frame, state->table_name);
	pool_keep_free_memory();
	state->pool = pool_create(pool_of_context(estate->es_query_cxt));
	state->source = state->leaders_view != NULL
						? source_open_in_worker(state->pool, node->ss_currentRelation,
												estate->es_snapshot, state->leaders_view)
						: source_open(state->pool, node->ss_currentRelation, estate->es_snapshot);
	choose_method(state);
	memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts * sizeof(bool));
	notice_growth(state);
	table_errors_end(&frame);
	MemoryContextSwitchTo(previous);
}

static inline bool
look_up_next(ReadState *state, bool first, TupleTableSlot *slot, RowId *id)
{
	ErrorContextCallback frame;

	table_errors_begin(&frame, state->table_name);

	bool found = first ? lookup_first(state->lookup, state->node->ss.ps.ps_ExprContext, slot, id)
					   : lookup_next(state->lookup, slot, id);

	table_errors_end(&frame);
	return found;
}

TupleTableSlot *
hudiIterateForeignScan(ForeignScanState *node)
{
	ReadState *state = node->fdw_state;
	TupleTableSlot *slot = ExecClearTuple(node->ss.ss_ScanTupleSlot);
	bool first = !state->started;
	RowId id = 0;

	if (unlikely(first))
	{
		read_open(state);
		state->started = true;
		if (state->scan != NULL)
			table_scan_start(state->scan);
	}

	/* The filter reads the slot while it is being filled. */
	ExecStoreVirtualTuple(slot);
	if (!(state->scan != NULL ? table_scan_next(state->scan, &id)
							  : look_up_next(state, first, slot, &id)))
		return ExecClearTuple(slot);
	row_id_to_ctid(id, &slot->tts_tid);
	return slot;
}

void
hudiReScanForeignScan(ForeignScanState *node)
{
	ReadState *state = node->fdw_state;

	state->started = false;
}

void
hudiEndForeignScan(ForeignScanState *node)
{
	const ReadState *state = node->fdw_state;

	if (state->pool != NULL)
		pool_destroy(state->pool);
}

/*
 * Running a ForeignScan, as a key lookup or as a scan.
 *
 * Nothing is opened before the first fetch: EvalPlanQual initialises nodes that it never runs, and
 * a writer builds a missing index only once it holds its lock.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "utils/plancache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "pg/bridge.h"
#include "pg/scan/callbacks.h"
#include "pg/scan/lookup.h"

/* Cached plans are made again once a table is this many times its planned size, and not tiny. */
#define REPLAN_GROWTH 4
#define REPLAN_MIN_ROWS 1000

typedef struct ReadState
{
	const char *table_name;
	const ScanPlan *plan;
	bool started; /* since the last rescan */

	MemPool *pool; /* NULL until the first fetch */
	RowSource source;
	ConditionState *conditions; /* the key's equalities first */
	int condition_count;

	KeyLookup *lookup; /* NULL for a scan */
	LookupCounters lookups;

	MemPool *scan_pool;
	ScanRequest request;
	ViewScan *scan;
	const ScanBatch *batch;
	uint32_t row; /* the next one of the batch */
	ScanCounters counters;
} ReadState;

static const ForeignScan *
plan_of(const ForeignScanState *node)
{
	return (const ForeignScan *) node->ss.ps.plan;
}

void
hudiBeginForeignScan(ForeignScanState *node, int flags)
{
	ReadState *state = palloc0(sizeof(ReadState));
	const Const *plan = linitial(plan_of(node)->fdw_private);

	state->table_name = source_name(RelationGetRelid(node->ss.ss_currentRelation));
	state->plan = (const ScanPlan *) DatumGetPointer(plan->constvalue);
	node->fdw_state = state;
}

static void
add_conditions(ForeignScanState *node, ReadState *state, List *clauses)
{
	conditions_init(&state->conditions[state->condition_count], clauses, state->source.binding,
					&node->ss.ps, state->pool);
	state->condition_count += list_length(clauses);
}

static void
prepare_scan(ForeignScanState *node, ReadState *state)
{
	EState *estate = node->ss.ps.state;
	Size size = state->source.binding->attribute_count * sizeof(bool);
	bool *needed = memcpy(palloc(size), state->plan->needs_attribute, size);

	/* A scan that stands in for a lookup has to read the key too. */
	add_conditions(node, state, plan_of(node)->fdw_exprs);
	for (int i = 0; i < state->condition_count; i++)
		needed[state->conditions[i].condition.attribute - 1] = true;
	state->request = (ScanRequest){
		.columns = source_columns(state->pool, &state->source, needed),
		.with_row_ids = state->plan->needs_ctid,
		.is_write_target = estate->es_plannedstmt->commandType != CMD_MERGE &&
						   ExecRelationIsTargetRelation(estate, plan_of(node)->scan.scanrelid),
		.counters = &state->counters,
	};
	state->scan_pool = pool_create(state->pool);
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
open_table(ForeignScanState *node, ReadState *state)
{
	const ForeignScan *plan = plan_of(node);
	const EState *estate = node->ss.ps.state;
	TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;
	MemoryContext previous = MemoryContextSwitchTo(estate->es_query_cxt);

	state->pool = pool_create(pool_of_context(estate->es_query_cxt));
	state->source = source_open(state->pool, node->ss.ss_currentRelation, estate->es_snapshot);
	state->conditions =
		POOL_ARRAY(state->pool, ConditionState,
				   list_length(plan->fdw_recheck_quals) + list_length(plan->fdw_exprs));
	add_conditions(node, state, plan->fdw_recheck_quals);

	ColumnList columns = source_columns(state->pool, &state->source, state->plan->needs_attribute);

	state->lookup = lookup_create(state->pool, &state->source, state->conditions,
								  state->condition_count, &columns, &state->lookups);
	if (state->lookup == NULL)
		prepare_scan(node, state);
	memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts * sizeof(bool));
	notice_growth(state);
	MemoryContextSwitchTo(previous);
}

static void
start_scan(ReadState *state, ExprContext *context)
{
	pool_reset(state->scan_pool);

	Predicate *predicates = POOL_ARRAY(state->scan_pool, Predicate, state->condition_count);
	int count = 0;

	for (int i = 0; i < state->condition_count; i++)
		if (condition_evaluate(&state->conditions[i], context))
			predicates[count++] = state->conditions[i].predicate;
	state->request.predicates = predicates;
	state->request.predicate_count = count;
	state->scan = view_scan_open(state->scan_pool, &state->source.view, &state->request);
	state->batch = NULL;
}

/* Equalities always become predicates, so a scan that stands in for a lookup is exact. */
static bool
scan_next(ForeignScanState *node, ReadState *state, TupleTableSlot *slot, RowId *id)
{
	if (state->batch == NULL || state->row == state->batch->count)
	{
		state->batch = view_scan_next(state->scan);
		state->row = 0;
		InstrCountFiltered1(node, state->counters.rows_rejected);
		state->counters.rows_rejected = 0;
		if (state->batch == NULL)
			return false;
	}
	source_decode_row(&state->source, &state->request.columns, state->batch, state->row,
					  slot->tts_values, slot->tts_isnull);
	if (state->request.with_row_ids)
		*id = state->batch->row_ids[state->row];
	state->row++;
	return true;
}

static inline bool
fetch_next(ForeignScanState *node, ReadState *state, TupleTableSlot *slot, RowId *id)
{
	ExprContext *context = node->ss.ps.ps_ExprContext;
	bool first = !state->started;

	if (unlikely(state->pool == NULL))
		open_table(node, state);
	state->started = true;
	if (state->lookup != NULL)
		return first ? lookup_first(state->lookup, context, slot, id)
					 : lookup_next(state->lookup, slot, id);
	if (first)
		start_scan(state, context);
	return scan_next(node, state, slot, id);
}

TupleTableSlot *
hudiIterateForeignScan(ForeignScanState *node)
{
	ReadState *state = node->fdw_state;
	TupleTableSlot *slot = ExecClearTuple(node->ss.ss_ScanTupleSlot);
	ErrorContextCallback frame;
	RowId id = 0;

	table_errors_begin(&frame, state->table_name);
	if (fetch_next(node, state, slot, &id))
	{
		ExecStoreVirtualTuple(slot);
		row_id_to_ctid(id, &slot->tts_tid);
	}
	table_errors_end(&frame);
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

void
explain_clauses(const char *label, List *clauses, Plan *plan, bool qualify, ExplainState *explain)
{
	if (clauses == NIL)
		return;

	List *context = set_deparse_context_plan(explain->deparse_cxt, plan, NIL);

	ExplainPropertyText(
		label, deparse_expression((Node *) make_ands_explicit(clauses), context, qualify, false),
		explain);
}

static void
explain_skips(const char *label, SkipCount count, ExplainState *explain)
{
	if (explain->format == EXPLAIN_FORMAT_TEXT)
	{
		ExplainPropertyText(
			label,
			psprintf("read=" UINT64_FORMAT " skipped=" UINT64_FORMAT, count.read, count.skipped),
			explain);
		return;
	}
	ExplainPropertyUInteger(psprintf("%s Read", label), NULL, count.read, explain);
	ExplainPropertyUInteger(psprintf("%s Skipped", label), NULL, count.skipped, explain);
}

void
hudiExplainForeignScan(ForeignScanState *node, ExplainState *explain)
{
	const ReadState *state = node->fdw_state;
	const ForeignScan *plan = plan_of(node);

	explain_clauses("Lookup Key", plan->fdw_recheck_quals, node->ss.ps.plan, explain->verbose,
					explain);
	if (plan->fdw_recheck_quals == NIL)
		explain_clauses("Pruning", plan->fdw_exprs, node->ss.ps.plan, explain->verbose, explain);
	if (!explain->analyze || state->pool == NULL)
		return;
	if (state->lookup != NULL)
	{
		ExplainPropertyUInteger("Index Probes", NULL, state->lookups.probes, explain);
		ExplainPropertyUInteger("Row Fetches", NULL, state->lookups.fetches, explain);
		return;
	}
	explain_skips("Files", state->counters.files, explain);
	explain_skips("Row Groups", state->counters.row_groups, explain);
	explain_skips("Pages", state->counters.pages, explain);
	if (state->source.view.version->config->merge_on_read)
	{
		ExplainPropertyUInteger("Log Files", NULL, state->counters.logs.files, explain);
		ExplainPropertyUInteger("Log Records", NULL, state->counters.logs.records, explain);
	}
}

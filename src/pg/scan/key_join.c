/* The join by which MERGE, UPDATE and DELETE find their rows. */
#include "postgres.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/rel.h"

#include "pg/bridge.h"
#include "pg/column_picks.h"
#include "pg/compat.h"
#include "pg/integer_key.h"
#include "pg/scan/callbacks.h"
#include "pg/scan/key_join.h"
#include "pg/scan/lookup.h"
#include "pg/tuple_batch.h"

/* How far ahead of its turn a row's place in the change set is fetched into the cache. */
#define PREFETCH_DISTANCE 4

/* The plan's custom_private. Its custom_exprs are the equalities, which read the parameters. */
enum
{
	PRIVATE_PARAMETERS,
	PRIVATE_CTID_POSITION,
	PRIVATE_KEEPS_UNMATCHED
};

typedef struct KeyJoinState
{
	CustomScanState scan;
	List *parameters; /* NestLoopParams */
	int ctid_index;   /* in the result */
	bool keeps_unmatched;
	TupleBatch *batch;
	const ColumnPicks *picks; /* NULL if the result has to be computed */

	RowSource source; /* opened at the first fetch, like a scan's */
	ConditionState *equalities;
	const IntegerKey *integer_key; /* or NULL */
	Cell *cells;
	Vector keys;
	ByteBuf ids; /* a RowId for each key */
	uint32 next;
	bool keys_may_repeat;
	ByteBuf copies; /* the RowIds that the last outer row has yet to be joined to */
	uint64 probes;
} KeyJoinState;

static const CustomScan *
plan_of(const KeyJoinState *state)
{
	return (const CustomScan *) state->scan.ss.ps.plan;
}

static void
begin_join(CustomScanState *node, EState *estate, int flags)
{
	KeyJoinState *state = (KeyJoinState *) node;
	List *private = plan_of(state)->custom_private;

	outerPlanState(node) = ExecInitNode(outerPlan(node->ss.ps.plan), estate, flags);
	state->parameters = list_nth(private, PRIVATE_PARAMETERS);
	state->ctid_index = intVal(list_nth(private, PRIVATE_CTID_POSITION)) - 1;
	state->keeps_unmatched = boolVal(list_nth(private, PRIVATE_KEEPS_UNMATCHED));
	state->batch = tuple_batch_create(outerPlanState(node));
	state->picks = column_picks_of(node->ss.ps.plan->targetlist, OUTER_VAR,
								   (AttrNumber) (state->ctid_index + 1));
	ExecStoreAllNullTuple(node->ss.ss_ScanTupleSlot);
}

/* The outer tuple's attribute that the operand is, if it has the column's very type. */
static AttrNumber
source_of_operand(const KeyJoinState *state, const ConditionState *equality)
{
	const Param *operand = (const Param *) equality->condition.operand;
	ListCell *cell;

	if (!IsA(operand, Param) || operand->paramkind != PARAM_EXEC ||
		operand->paramtype != equality->codec->type)
		return InvalidAttrNumber;
	foreach(cell, state->parameters)
		if (lfirst_node(NestLoopParam, cell)->paramno == operand->paramid)
			return lfirst_node(NestLoopParam, cell)->paramval->varattno;
	return InvalidAttrNumber;
}

static const IntegerKey *
find_integer_key(const KeyJoinState *state)
{
	const KeyLayout *keys = state->source.view.version->keys;
	AttrNumber *sources = palloc((size_t) keys->unique.count * sizeof(AttrNumber));

	for (int i = 0; i < keys->unique.count; i++)
		sources[i] = source_of_operand(state, &state->equalities[i]);
	return integer_key_of(keys, state->source.binding, sources);
}

static void
open_table(KeyJoinState *state)
{
	PlanState *self = &state->scan.ss.ps;
	MemoryContext caller = MemoryContextSwitchTo(self->state->es_query_cxt);
	MemPool *pool = pool_of_context(CurrentMemoryContext);
	List *clauses = plan_of(state)->custom_exprs;

	state->source = source_open(pool, state->scan.ss.ss_currentRelation, self->state->es_snapshot);
	state->equalities = POOL_ARRAY(pool, ConditionState, list_length(clauses));
	conditions_init(state->equalities, clauses, state->source.binding, self, pool);

	/* The writer has made sure that the head has an index, so this is an older version. */
	if (!lookup_is_possible(&state->source, state->equalities, list_length(clauses)))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent update"),
				errdetail("The snapshot's version of the table has no record index."));
	state->integer_key = find_integer_key(state);
	state->cells = view_scan_cells(pool, &state->source.view);
	state->keys = vector_new(pool, 0);
	state->ids = state->copies = buf_new(pool);
	MemoryContextSwitchTo(caller);
}

static void
evaluate_key(KeyJoinState *state, const TupleTableSlot *outer)
{
	ExprContext *context = state->scan.ss.ps.ps_ExprContext;
	const KeyLayout *layout = state->source.view.version->keys;
	ListCell *cell;

	foreach(cell, state->parameters)
	{
		const NestLoopParam *parameter = lfirst(cell);
		int index = parameter->paramval->varattno - 1;
		ParamExecData *value = &context->ecxt_param_exec_vals[parameter->paramno];

		value->value = outer->tts_values[index];
		value->isnull = outer->tts_isnull[index];
	}

	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	bool has_key = lookup_evaluate_key(layout, state->equalities, context, state->cells);

	MemoryContextSwitchTo(caller);
	if (has_key)
		index_key_append(layout, state->cells, &state->keys.values);
	vector_end_row(&state->keys, !has_key);
	ResetExprContext(context);
}

static void
add_key(KeyJoinState *state, const TupleTableSlot *outer)
{
	Vector *keys = &state->keys;

	if (state->integer_key != NULL)
		integer_key_append(state->integer_key, outer, keys);
	else
		evaluate_key(state, outer);
	if (vector_is_null(keys, keys->count - 1))
		return;
	state->probes++;

	/* The wait for memory then overlaps with making the next tuples. */
	record_index_prefetch(state->source.view.version->index, vector_value(keys, keys->count - 1));
}

static void
join_batch(KeyJoinState *state)
{
	ErrorContextCallback frame;

	CHECK_FOR_INTERRUPTS();
	if (state->cells == NULL)
	{
		table_errors_begin(&frame,
						   source_name(RelationGetRelid(state->scan.ss.ss_currentRelation)));
		open_table(state);
		table_errors_end(&frame);
	}
	tuple_batch_clear(state->batch);
	vector_clear(&state->keys);
	state->next = 0;
	for (const TupleTableSlot *outer;
		 tuple_batch_wants_key(state->batch, state->source.view.version, &state->keys) &&
		 (outer = tuple_batch_pull(state->batch)) != NULL;)
		add_key(state, outer);
	table_errors_begin(&frame, state->source.binding->name);
	state->ids.size = 0;
	view_find_keys(&state->source.view, &state->keys,
				   (RowId *) buf_extend(&state->ids, state->keys.count * sizeof(RowId)));
	state->keys_may_repeat = view_may_repeat_keys(&state->source.view);
	table_errors_end(&frame);
}

static RowId
next_match(KeyJoinState *state)
{
	const RowId *ids = (const RowId *) state->ids.data;
	const ChangeSet *changes = state->source.view.changes;

	if (changes != NULL && state->keys.count - state->next > PREFETCH_DISTANCE)
		changes_prefetch(changes, ids[state->next + PREFETCH_DISTANCE]);
	return ids[state->next++];
}

static RowId
next_copy(KeyJoinState *state)
{
	state->copies.size -= sizeof(RowId);
	return load_u64(state->copies.data + state->copies.size);
}

static RowId
first_copy(KeyJoinState *state)
{
	view_find_copies(&state->source.view, vector_value(&state->keys, state->next - 1),
					 &state->copies);
	return state->copies.size > 0 ? next_copy(state) : NO_ROW;
}

static TupleTableSlot *
run_join(CustomScanState *node)
{
	KeyJoinState *state = (KeyJoinState *) node;
	ExprContext *context = node->ss.ps.ps_ExprContext;
	RowId id;

	do
	{
		ResetExprContext(context);
		if (unlikely(state->copies.size > 0))
		{
			id = next_copy(state);
			break;
		}
		if (state->next == state->keys.count)
			join_batch(state);
		if (state->keys.count == 0)
			return NULL;
		id = next_match(state);
		if (unlikely(state->keys_may_repeat) && id != NO_ROW)
			id = first_copy(state);
	} while (id == NO_ROW && !state->keeps_unmatched);

	row_id_to_ctid(id, &node->ss.ss_ScanTupleSlot->tts_tid);
	context->ecxt_scantuple = node->ss.ss_ScanTupleSlot;
	context->ecxt_outertuple = tuple_batch_get(state->batch, state->next - 1);

	TupleTableSlot *result = state->picks != NULL
								 ? column_picks_apply(state->picks, context->ecxt_outertuple,
													  node->ss.ps.ps_ResultTupleSlot)
								 : ExecProject(node->ss.ps.ps_ProjInfo);

	result->tts_values[state->ctid_index] = PointerGetDatum(&node->ss.ss_ScanTupleSlot->tts_tid);
	result->tts_isnull[state->ctid_index] = id == NO_ROW;
	return result;
}

static void
end_join(CustomScanState *node)
{
	ExecEndNode(outerPlanState(node));
}

static void
rescan_join(CustomScanState *node)
{
	elog(ERROR, "the join of a write to a Hudi table cannot be rescanned");
}

static Node *
name_parameters(Node *node, List *parameters)
{
	ListCell *cell;

	if (node == NULL || !IsA(node, Param) || ((Param *) node)->paramkind != PARAM_EXEC)
		return expression_tree_mutator(node, name_parameters, parameters);
	foreach(cell, parameters)
		if (lfirst_node(NestLoopParam, cell)->paramno == ((Param *) node)->paramid)
			return (Node *) lfirst_node(NestLoopParam, cell)->paramval;
	return node;
}

static void
explain_join(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	const KeyJoinState *state = (const KeyJoinState *) node;

	ExplainPropertyText("Join Type", state->keeps_unmatched ? "Left" : "Inner", explain);
	explain_clauses(
		"Lookup Key",
		(List *) name_parameters((Node *) plan_of(state)->custom_exprs, state->parameters),
		node->ss.ps.plan, true, explain);
	if (explain->analyze)
		ExplainPropertyUInteger("Index Probes", NULL, state->probes, explain);
}

static const CustomExecMethods executor_methods = {
	.CustomName = "HudiKeyJoin",
	.BeginCustomScan = begin_join,
	.ExecCustomScan = run_join,
	.EndCustomScan = end_join,
	.ReScanCustomScan = rescan_join,
	.ExplainCustomScan = explain_join,
};

static Node *
create_state(CustomScan *plan)
{
	KeyJoinState *state = (KeyJoinState *) newNode(sizeof(KeyJoinState), T_CustomScanState);

	state->scan.methods = &executor_methods;
	return (Node *) state;
}

static const CustomScanMethods plan_methods = {"HudiKeyJoin", create_state};

void
key_join_register(void)
{
	RegisterCustomScanMethods(&plan_methods);
}

static bool
is_plain_lookup(const Plan *plan, Index target)
{
	const ForeignScan *scan = (const ForeignScan *) plan;
	ListCell *cell;

	if (!IsA(plan, ForeignScan) || scan->scan.scanrelid != target || plan->qual != NIL ||
		plan->initPlan != NIL)
		return false;
	foreach(cell, scan->fdw_recheck_quals)
		if (!IsA(lfirst(cell), OpExpr))
			return false;
	return scan->fdw_recheck_quals != NIL;
}

static bool
reads_inner_side(Node *node, void *unused)
{
	if (node != NULL && IsA(node, Var))
		return ((Var *) node)->varno == INNER_VAR;
	return expression_tree_walker(node, reads_inner_side, NULL);
}

/* Makes the one entry that reads the inner side read the ctid itself; NULL if that won't do. */
static TargetEntry *
redirect_ctid(List *target_list, const Plan *inner)
{
	TargetEntry *found = NULL;
	ListCell *cell;

	foreach(cell, target_list)
	{
		TargetEntry *entry = lfirst(cell);

		if (!reads_inner_side((Node *) entry->expr, NULL))
			continue;
		if (found != NULL || !IsA(entry->expr, Var))
			return NULL;
		found = entry;
		entry->expr = get_tle_by_resno(inner->targetlist, ((Var *) entry->expr)->varattno)->expr;
		if (!IsA(entry->expr, Var) ||
			((Var *) entry->expr)->varattno != SelfItemPointerAttributeNumber)
			return NULL;
	}
	return found;
}

Plan *
key_join_plan(Plan *plan, Index target)
{
	const NestLoop *loop = (const NestLoop *) plan;

	if (!IsA(plan, NestLoop) ||
		(loop->join.jointype != JOIN_INNER && loop->join.jointype != JOIN_LEFT) ||
		loop->join.joinqual != NIL || plan->qual != NIL ||
		!is_plain_lookup(innerPlan(plan), target))
		return plan;

	List *target_list = copyObject(plan->targetlist);
	const TargetEntry *ctid = redirect_ctid(target_list, innerPlan(plan));

	if (ctid == NULL)
		return plan;

	CustomScan *join = makeNode(CustomScan);

	wrap_first_outer_column(target_list);
	join->scan.plan = *plan;
	join->scan.plan.type = T_CustomScan;
	join->scan.plan.targetlist = target_list;
	join->scan.plan.righttree = NULL;
	join->scan.scanrelid = target;
	join->custom_exprs = ((const ForeignScan *) innerPlan(plan))->fdw_recheck_quals;
	join->custom_private = list_make3(loop->nestParams, makeInteger(ctid->resno),
									  makeBoolean(loop->join.jointype == JOIN_LEFT));
	join->methods = &plan_methods;
	return &join->scan.plan;
}

/* The plan node that runs INSERT, UPDATE, DELETE and MERGE on a Hudi table. */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "utils/rel.h"

#include "pg/compat.h"
#include "pg/modify/change.h"
#include "pg/modify/node.h"
#include "pg/modify/partition_delete.h"
#include "pg/modify/read_ahead.h"
#include "pg/modify/returning.h"
#include "pg/scan/key_join.h"

/* The plan's custom_private. */
enum
{
	PRIVATE_MODIFY_TABLE,
	PRIVATE_VOLATILITY,
	PRIVATE_GIVEN_ATTRIBUTES
};

typedef struct ModifyState
{
	CustomScanState scan;
	const ModifyTable *plan;
	ResultRelInfo *result;
	ResultRelInfo *front; /* where statement triggers are; `result` if there is no front */
	RowWriter *writer;    /* NULL if the plan is only explained */
	Inserter *inserter;   /* for INSERT */
	Changer *changer;     /* for the rest */
	ReadAhead *read_ahead;
	Returning *returning;
	TupleTableSlot *unfinished; /* a tuple of MERGE that has a second action to come */
	bool inserts;
	bool updates;
	bool deletes;
	bool has_started;
	bool needs_plan;
	bool has_ended;
} ModifyState;

static void *
private_item(const ModifyState *state, int item)
{
	return list_nth(((const CustomScan *) state->scan.ss.ps.plan)->custom_private, item);
}

static ResultRelInfo *
open_result(EState *estate, Index entry)
{
	ResultRelInfo *result = makeNode(ResultRelInfo);

	ExecInitResultRelation(estate, result, entry);
	return result;
}

/* replace_fronts() left the front's entry as the first for that relation after the target's. */
static void
open_front(ModifyState *state, EState *estate)
{
	Oid relid = RelationGetRelid(state->result->ri_RelationDesc);
	Oid front = user_table_of(relid);

	state->front = state->result;
	for (Index entry = state->result->ri_RangeTableIndex;
		 front != relid && entry <= estate->es_range_table_size; entry++)
	{
		const RangeTblEntry *candidate = exec_rt_fetch(entry, estate);

		if (candidate->rtekind == RTE_RELATION && candidate->relid == front &&
			candidate->relkind == RELKIND_PARTITIONED_TABLE)
		{
			/* As the root, it decides what an error may show of a row. */
			state->front = state->result->ri_RootResultRelInfo = open_result(estate, entry);
			return;
		}
	}
}

static void
prepare_check_options(ModifyState *state)
{
	ResultRelInfo *result = state->result;
	ListCell *cell;

	if (state->plan->withCheckOptionLists == NIL)
		return;
	result->ri_WithCheckOptions = linitial(state->plan->withCheckOptionLists);
	foreach(cell, result->ri_WithCheckOptions)
		result->ri_WithCheckOptionExprs = lappend(
			result->ri_WithCheckOptionExprs,
			ExecInitQual((List *) lfirst_node(WithCheckOption, cell)->qual, &state->scan.ss.ps));
}

static void
note_command(ModifyState *state, CmdType command)
{
	state->inserts |= command == CMD_INSERT;
	state->updates |= command == CMD_UPDATE;
	state->deletes |= command == CMD_DELETE;
}

static void
note_commands(ModifyState *state)
{
	const ModifyTable *plan = state->plan;
	ListCell *cell;

	note_command(state, plan->operation);
	if (plan->operation == CMD_MERGE)
		foreach(cell, (List *) linitial(plan->mergeActionLists))
			note_command(state, lfirst_node(MergeAction, cell)->commandType);
	if (plan->operation == CMD_INSERT && (plan->onConflictAction == ONCONFLICT_UPDATE ||
										  (plan->onConflictAction == ONCONFLICT_NONE &&
										   state->writer->target->options->upsert_on_duplicate)))
		note_command(state, CMD_UPDATE);
}

static void
prepare_transition_tables(ModifyState *state)
{
	Oid front = RelationGetRelid(state->front->ri_RelationDesc);
	TriggerDesc *triggers = state->front->ri_TrigDesc;
	TransitionCaptureState *capture =
		MakeTransitionCaptureState(triggers, front, state->plan->operation);
	TransitionCaptureState *update_capture = state->updates ? capture : NULL;

	if (state->updates && state->plan->operation == CMD_INSERT)
		update_capture = MakeTransitionCaptureState(triggers, front, CMD_UPDATE);
	row_writer_capture(state->writer, state->front, capture, update_capture);
}

static void
prepare_read_ahead(ModifyState *state)
{
	PlanState *self = &state->scan.ss.ps;
	Target *target = state->writer->target;
	Volatility volatility = intVal(private_item(state, PRIVATE_VOLATILITY));
	bool may_move_rows = state->changer != NULL ? changer_may_move_rows(state->changer)
												: state->inserter->assignments.changed.has_identity;
	bool reads_old_values = (state->updates || state->deletes) &&
							(state->writer->needed.columns.count > 0 || may_move_rows ||
							 target->seen.version != target->latest.version);
	bool expects_conflicts = state->inserter != NULL && state->inserter->action != CONFLICT_FAILS;

	if (volatility == VOLATILITY_ANY ||
		(volatility == VOLATILITY_BUILT_IN && state->result->ri_TrigDesc != NULL))
		return;
	if (reads_old_values || expects_conflicts)
		state->read_ahead = read_ahead_create(outerPlanState(self), target, state->inserter,
											  state->changer, reads_old_values);
}

static void
prepare_writing(ModifyState *state, EState *estate)
{
	const ModifyTable *plan = state->plan;
	PlanState *self = &state->scan.ss.ps;

	open_front(state, estate);
	prepare_check_options(state);
	if (plan->operation != CMD_DELETE)
		ExecInitGenerated(state->result, estate, plan->operation);
	state->writer =
		row_writer_create(estate, state->result, estate->es_snapshot, estate->es_output_cid);
	note_commands(state);
	prepare_transition_tables(state);
	if (plan->operation == CMD_INSERT)
	{
		state->inserter = inserter_create_for_insert(state->writer, plan, self);
		inserter_expect_attributes(state->inserter, private_item(state, PRIVATE_GIVEN_ATTRIBUTES));
	}
	else
		state->changer = changer_create(state->writer, plan, self);
	row_writer_need(state->writer, (Node *) self->plan->targetlist);
	row_writer_finish_setup(state->writer);
	prepare_read_ahead(state);
}

static void
begin_modify(CustomScanState *node, EState *estate, int flags)
{
	ModifyState *state = (ModifyState *) node;

	state->plan = private_item(state, PRIVATE_MODIFY_TABLE);
	state->result = open_result(estate, (Index) linitial_int(state->plan->resultRelations));
	state->returning = returning_create(state->plan, &node->ss.ps, state->result->ri_RelationDesc);
	outerPlanState(node) = ExecInitNode(outerPlan(node->ss.ps.plan), estate, flags);
	if ((flags & EXEC_FLAG_EXPLAIN_ONLY) == 0 && estate->es_epq_active == NULL)
		prepare_writing(state, estate);

	/* A statement in WITH runs to its end even if nothing reads it. */
	if (!state->plan->canSetTag)
		estate->es_auxmodifytables = lcons(state, estate->es_auxmodifytables);
}

static void
fire_before_statement(const ModifyState *state, EState *estate)
{
	if (state->inserts)
		ExecBSInsertTriggers(estate, state->front);
	if (state->updates)
		ExecBSUpdateTriggers(estate, state->front);
	if (state->deletes)
		ExecBSDeleteTriggers(estate, state->front);
}

static void
fire_after_statement(const ModifyState *state, EState *estate)
{
	if (state->deletes)
		ExecASDeleteTriggers(estate, state->front, state->writer->capture);
	if (state->updates)
		ExecASUpdateTriggers(estate, state->front, state->writer->update_capture);
	if (state->inserts)
		ExecASInsertTriggers(estate, state->front, state->writer->capture);
}

static void
start_statement(ModifyState *state, EState *estate)
{
	DroppedRows dropped = {0};

	fire_before_statement(state, estate);
	if (state->plan->operation == CMD_DELETE && state->plan->returningLists == NIL &&
		intVal(private_item(state, PRIVATE_VOLATILITY)) == VOLATILITY_NONE)
		dropped = drop_covered_partitions(state->writer, outerPlanState(state));
	if (state->plan->canSetTag)
		estate->es_processed += dropped.count;
	state->needs_plan = !dropped.are_all;
	state->has_started = true;
}

static inline TupleTableSlot *
next_tuple(ModifyState *state)
{
	if (unlikely(state->unfinished != NULL))
		return state->unfinished;
	return state->read_ahead != NULL ? read_ahead_next(state->read_ahead)
									 : ExecProcNode(outerPlanState(state));
}

static TupleTableSlot *
run_modify(CustomScanState *node)
{
	ModifyState *state = (ModifyState *) node;
	EState *estate = node->ss.ps.state;

	if (state->writer == NULL)
		elog(ERROR, "a Hudi table cannot be written during EvalPlanQual");
	if (state->has_ended)
		return NULL;
	if (!state->has_started)
		start_statement(state, estate);
	while (state->needs_plan)
	{
		CHECK_FOR_INTERRUPTS();
		ResetPerTupleExprContext(estate);
		ResetExprContext(state->writer->context);

		TupleTableSlot *tuple = next_tuple(state);

		if (TupIsNull(tuple))
			break;
		if (!(state->inserter != NULL ? inserter_insert(state->inserter, tuple)
									  : changer_apply(state->changer, &tuple, &state->unfinished)))
			continue;
		if (state->plan->canSetTag)
			estate->es_processed++;
		if (state->returning != NULL)
			return returning_project(state->returning, state->writer, tuple);
	}
	fire_after_statement(state, estate);
	state->has_ended = true;
	return NULL;
}

static void
end_modify(CustomScanState *node)
{
	ModifyState *state = (ModifyState *) node;

	if (state->changer != NULL)
		changer_end(state->changer);
	ExecEndNode(outerPlanState(node));
}

static void
rescan_modify(CustomScanState *node)
{
	elog(ERROR, "a write to a Hudi table cannot be rescanned");
}

static void
explain_modify(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	ModifyState *state = (ModifyState *) node;

	if (state->plan->onConflictAction != ONCONFLICT_NONE)
		ExplainPropertyText(
			"Conflict Resolution",
			state->plan->onConflictAction == ONCONFLICT_NOTHING ? "NOTHING" : "UPDATE", explain);
	if (!explain->analyze || state->writer == NULL)
		return;

	const Target *target = state->writer->target;

	/* The probes that find rows for UPDATE, DELETE and MERGE are shown by the scan below. */
	if (state->inserts || target->probes > 0 || explain->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyUInteger("Index Probes", NULL, target->probes, explain);
	ExplainPropertyUInteger("Rows Inserted", NULL, target->inserted, explain);
	ExplainPropertyUInteger("Rows Updated", NULL, target->updated, explain);
	ExplainPropertyUInteger("Rows Deleted", NULL, target->deleted, explain);
}

static const CustomExecMethods executor_methods = {
	.CustomName = "HudiModify",
	.BeginCustomScan = begin_modify,
	.ExecCustomScan = run_modify,
	.EndCustomScan = end_modify,
	.ReScanCustomScan = rescan_modify,
	.ExplainCustomScan = explain_modify,
};

static Node *
create_state(CustomScan *plan)
{
	ModifyState *state = (ModifyState *) newNode(sizeof(ModifyState), T_CustomScanState);

	state->scan.methods = &executor_methods;
	return (Node *) state;
}

static const CustomScanMethods plan_methods[] = {
	[CMD_INSERT] = {"HudiInsert", create_state},
	[CMD_UPDATE] = {"HudiUpdate", create_state},
	[CMD_DELETE] = {"HudiDelete", create_state},
	[CMD_MERGE] = {"HudiMerge", create_state},
};

void
modify_node_register(void)
{
	for (size_t command = 0; command < lengthof(plan_methods); command++)
		if (plan_methods[command].CustomName != NULL)
			RegisterCustomScanMethods(&plan_methods[command]);
	key_join_register();
}

Plan *
modify_node_plan(ModifyTable *modify, Volatility volatility)
{
	CustomScan *node = makeNode(CustomScan);

	node->scan.plan = modify->plan;
	node->scan.plan.type = T_CustomScan;
	node->scan.plan.targetlist = returning_outline(modify);
	node->scan.scanrelid = (Index) linitial_int(modify->resultRelations);
	node->custom_relids = bms_make_singleton((int) node->scan.scanrelid);
	node->custom_private =
		list_make3(modify, makeInteger((int) volatility),
				   modify->operation == CMD_INSERT ? drop_null_columns(outerPlan(modify)) : NIL);
	node->methods = &plan_methods[modify->operation];
	/* The private copy keeps the planner's own subplan, for EvalPlanQual. */
	modify->plan = (Plan){.type = T_ModifyTable, .lefttree = outerPlan(modify)};
	if (volatility == VOLATILITY_NONE)
		outerPlan(node) = key_join_plan(outerPlan(modify), node->scan.scanrelid);
	return &node->scan.plan;
}

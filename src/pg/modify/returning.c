/* RETURNING, for every statement that writes a Hudi table. */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "utils/rel.h"

#include "pg/compat.h"
#include "pg/modify/returning.h"

/* A virtual slot that also answers for system columns. */
typedef struct ReturnedRow
{
	VirtualTupleTableSlot slot;
	CommandId command;
	bool is_marked; /* has this transaction as its xmax */
} ReturnedRow;

struct Returning
{
	CmdType operation;
	ProjectionInfo *projections[CMD_DELETE + 1]; /* by what happened to the row */
	TupleTableSlot *old;
	TupleTableSlot *new;
	TupleTableSlot *absent;
};

static const char *const action_names[] = {
	[CMD_UPDATE] = "UPDATE", [CMD_INSERT] = "INSERT", [CMD_DELETE] = "DELETE"};

static TupleTableSlotOps returned_row_operations;

static Datum
system_column(TupleTableSlot *slot, int attribute, bool *is_null)
{
	const ReturnedRow *row = (const ReturnedRow *) slot;

	*is_null = false;
	if (attribute == MinCommandIdAttributeNumber || attribute == MaxCommandIdAttributeNumber)
		return CommandIdGetDatum(row->command);
	return TransactionIdGetDatum(attribute == MinTransactionIdAttributeNumber || row->is_marked
									 ? GetTopTransactionId()
									 : InvalidTransactionId);
}

static TupleTableSlot *
create_row(EState *estate, Relation table)
{
	returned_row_operations = TTSOpsVirtual;
	returned_row_operations.base_slot_size = sizeof(ReturnedRow);
	returned_row_operations.getsysattr = system_column;

	ReturnedRow *row = (ReturnedRow *) ExecInitExtraTupleSlot(estate, RelationGetDescr(table),
															  &returned_row_operations);

	row->command = estate->es_output_cid;
	row->slot.base.tts_tableOid = RelationGetRelid(table);
	return &row->slot.base;
}

static TupleTableSlot *
set_row(TupleTableSlot *returned, const TupleTableSlot *row, bool is_marked)
{
	share_slot_values(returned, row);
	returned->tts_tid = row->tts_tid;
	((ReturnedRow *) returned)->is_marked = is_marked;
	return returned;
}

/* PostgreSQL compiles merge_action() only under its own ModifyTable. */
List *
returning_outline(const ModifyTable *plan)
{
	return replace_merge_action(plan->plan.targetlist, "merge_action()");
}

static ProjectionInfo *
compile(const ModifyTable *plan, CmdType action, PlanState *node, Relation table)
{
	/* Each compilation lists the same subplans again. */
	node->subPlan = NIL;
	return ExecBuildProjectionInfo(
		replace_merge_action(linitial(plan->returningLists), action_names[action]),
		node->ps_ExprContext, node->ps_ResultTupleSlot, node, RelationGetDescr(table));
}

Returning *
returning_create(const ModifyTable *plan, PlanState *node, Relation table)
{
	if (plan->returningLists == NIL)
		return NULL;

	Returning *returning = palloc0(sizeof(Returning));

	returning->operation = plan->operation;
	returning->old = create_row(node->state, table);
	returning->new = create_row(node->state, table);
	returning->absent = ExecStoreAllNullTuple(create_row(node->state, table));

	/* Or the expressions would count on a plain virtual slot. */
	node->scanopsfixed = false;
	for (CmdType action = CMD_UPDATE; action <= CMD_DELETE; action++)
		returning->projections[action] = action == CMD_UPDATE || plan->operation == CMD_MERGE
											 ? compile(plan, action, node, table)
											 : returning->projections[CMD_UPDATE];
	node->scanopsfixed = true;
	return returning;
}

TupleTableSlot *
returning_project(Returning *returning, const RowWriter *writer, TupleTableSlot *plan_tuple)
{
	CmdType action = writer->last_action;
	ProjectionInfo *projection = returning->projections[action];
	ExprContext *context = projection->pi_exprContext;

	/* ON CONFLICT locks a row before it updates it, and the new version keeps the mark. */
	bool was_locked = returning->operation == CMD_INSERT && action == CMD_UPDATE;
	TupleTableSlot *old =
		action == CMD_INSERT ? returning->absent : set_row(returning->old, writer->old, true);
	TupleTableSlot *new =
		action == CMD_DELETE ? returning->absent : set_row(returning->new, writer->new, was_locked);

	ResetExprContext(context);
	context->ecxt_scantuple = action == CMD_DELETE ? old : new;
	context->ecxt_outertuple = plan_tuple;
	projection_set_old_and_new(projection, old, new, returning->absent);
	return ExecProject(projection);
}

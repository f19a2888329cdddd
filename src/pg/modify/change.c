/*
 * UPDATE, DELETE and MERGE.
 *
 * A statement that waited for another writer keeps its snapshot. As on a heap, a row that has
 * changed meanwhile is put through the plan again under READ COMMITTED, and is an error otherwise.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "parser/parsetree.h"
#include "utils/rel.h"

#include "pg/bridge.h"
#include "pg/column_picks.h"
#include "pg/compat.h"
#include "pg/modify/change.h"
#include "pg/modify/row_fate.h"

/* A WHEN clause of MERGE. */
typedef struct MergeClause
{
	CmdType command;
	ExprState *condition;
	ProjectionInfo *projection;
	const ColumnPicks *picks; /* a quicker way to the same values, or NULL */
	Assignments assignments;
} MergeClause;

struct Changer
{
	RowWriter *writer;
	CmdType operation;
	AttrNumber row_id_position;
	EPQState recheck;
	bool may_move_rows;
	Assignments assignments; /* of UPDATE */
	List *clauses[NUM_MERGE_MATCH_KINDS];
	ExprState *join_condition; /* NULL unless the join also gives rows that have no source */
	Inserter *inserter;
	BlindUpdate *blind_update; /* or NULL */
};

static void
prepare_recheck(Changer *changer, const ModifyTable *plan, Plan *subplan)
{
	EState *estate = changer->writer->estate;
	List *row_marks = NIL;
	ListCell *cell;

	foreach(cell, plan->rowMarks)
	{
		PlanRowMark *mark = lfirst_node(PlanRowMark, cell);

		if (!mark->isParent)
			row_marks =
				lappend(row_marks, ExecBuildAuxRowMark(ExecFindRowMark(estate, mark->rti, false),
													   subplan->targetlist));
	}
	EvalPlanQualInit(&changer->recheck, estate, subplan, row_marks, plan->epqParam,
					 plan->resultRelations);
}

static Assignments
prepare_assignments(Changer *changer, List *attributes)
{
	Assignments assignments = row_writer_prepare_update(changer->writer, attributes);

	changer->may_move_rows |= assignments.changed.has_identity;
	return assignments;
}

static void
prepare_clause(Changer *changer, const MergeAction *action, PlanState *parent)
{
	RowWriter *writer = changer->writer;
	MergeClause *clause = palloc0(sizeof(MergeClause));
	List **clauses = &changer->clauses[merge_action_kind(action)];

	clause->command = action->commandType;
	clause->condition = ExecInitQual((List *) action->qual, parent);
	row_writer_need(writer, action->qual);
	if (clause->command == CMD_INSERT || clause->command == CMD_UPDATE)
		clause->projection = project_target_list(writer, action->targetList, parent);
	if (clause->command == CMD_UPDATE)
	{
		clause->assignments = prepare_assignments(changer, action->updateColnos);
		clause->picks = column_picks_of(action->targetList, INNER_VAR, InvalidAttrNumber);
	}
	else if (clause->command == CMD_DELETE)
		row_writer_prepare_delete(writer);
	*clauses = lappend(*clauses, clause);
}

/* Without `picks`, the new values lead the plan's tuple. */
static void
prepare_blind_update(Changer *changer, const Assignments *assignments, const ColumnPicks *picks)
{
	RowWriter *writer = changer->writer;
	AttrNumber *sources =
		palloc0((size_t) writer->new->tts_tupleDescriptor->natts * sizeof(AttrNumber));
	ListCell *cell;

	foreach(cell, assignments->attributes)
	{
		int position = foreach_current_index(cell);

		sources[lfirst_int(cell) - 1] =
			picks != NULL ? picks->sources[position] : (AttrNumber) (position + 1);
	}
	changer->blind_update =
		blind_update_create(writer, &assignments->changed, &assignments->not_null, sources);
}

Changer *
changer_create(RowWriter *writer, const ModifyTable *plan, PlanState *parent)
{
	Changer *changer = palloc0(sizeof(Changer));
	Plan *subplan = outerPlan(plan);
	ListCell *cell;

	changer->writer = writer;
	changer->operation = plan->operation;
	changer->row_id_position = ExecFindJunkAttributeInTlist(subplan->targetlist, "ctid");
	if (!AttributeNumberIsValid(changer->row_id_position))
		elog(ERROR, "could not find junk ctid column");
	prepare_recheck(changer, plan, subplan);
	if (plan->operation == CMD_UPDATE)
		changer->assignments = prepare_assignments(changer, linitial(plan->updateColnosLists));
	else if (plan->operation == CMD_DELETE)
		row_writer_prepare_delete(writer);
	else
	{
		changer->inserter = inserter_create(writer);
		changer->join_condition = ExecInitQual(merge_join_condition(plan), parent);
		row_writer_need(writer, (Node *) merge_join_condition(plan));
		foreach(cell, (List *) linitial(plan->mergeActionLists))
			prepare_clause(changer, lfirst_node(MergeAction, cell), parent);
	}

	List *when_matched = changer->clauses[MERGE_WHEN_MATCHED];
	const MergeClause *first =
		when_matched != NIL && changer->join_condition == NULL ? linitial(when_matched) : NULL;

	if (plan->operation == CMD_UPDATE && plan->returningLists == NIL)
		prepare_blind_update(changer, &changer->assignments, NULL);
	else if (first != NULL && first->condition == NULL && first->picks != NULL &&
			 plan->returningLists == NIL)
		prepare_blind_update(changer, &first->assignments, first->picks);
	return changer;
}

bool
changer_may_move_rows(const Changer *changer)
{
	return changer->may_move_rows;
}

RowId
changer_row_of(const Changer *changer, TupleTableSlot *plan_tuple)
{
	bool is_null;
	Datum ctid = ExecGetJunkAttribute(plan_tuple, changer->row_id_position, &is_null);

	return is_null ? NO_ROW : row_id_of_ctid((ItemPointer) DatumGetPointer(ctid));
}

static void
require_read_committed(RowFate fate)
{
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg(fate == ROW_DELETED
						   ? "could not serialize access due to concurrent delete"
						   : "could not serialize access due to concurrent update"));
}

/* The plan's tuple for the row's newest version, or NULL if the plan gives none. */
static TupleTableSlot *
recheck_row(Changer *changer, RowId id, TupleTableSlot *plan_tuple)
{
	RowWriter *writer = changer->writer;
	Target *target = writer->target;
	Index entry = writer->result->ri_RangeTableIndex;
	TupleTableSlot *newest = EvalPlanQualSlot(&changer->recheck, target->relation, entry);

	target_read(target, &target->latest, id, &target->all, writer->old);
	ExecCopySlot(newest, writer->old);
	newest->tts_tid = writer->old->tts_tid;
	newest->tts_tableOid = writer->old->tts_tableOid;
	EvalPlanQualSetSlot(&changer->recheck, plan_tuple);

	TupleTableSlot *rechecked = EvalPlanQual(&changer->recheck, target->relation, entry, newest);

	return TupIsNull(rechecked) ? NULL : rechecked;
}

static bool
update_or_delete(Changer *changer, TupleTableSlot **plan_tuple)
{
	RowWriter *writer = changer->writer;
	RowId id = changer_row_of(changer, *plan_tuple);
	RowFate fate = row_fate(writer->target, &id);

	if (fate != ROW_UNCHANGED)
	{
		require_read_committed(fate);
		if (fate == ROW_DELETED || (*plan_tuple = recheck_row(changer, id, *plan_tuple)) == NULL)
			return false;
	}

	/* A join can offer a row twice, and the first one counts. */
	if (row_writer_changed_already(writer, &id,
								   changer->operation == CMD_UPDATE ? "updated" : "deleted"))
		return false;
	row_writer_read_old(writer, &writer->target->latest, id);
	if (changer->operation == CMD_DELETE)
		return row_writer_delete(writer, id);

	/* The new values lead the tuple, and reaching the ctid behind them has deformed them. */
	return row_writer_update(writer, id, &changer->assignments, (*plan_tuple)->tts_values,
							 (*plan_tuple)->tts_isnull);
}

static ExprContext *
context_for(const Changer *changer, TupleTableSlot *plan_tuple)
{
	ExprContext *context = changer->writer->context;

	context->ecxt_scantuple = changer->writer->old;
	context->ecxt_innertuple = plan_tuple;
	return context;
}

/* The first clause whose condition holds, unless that does nothing. */
static const MergeClause *
choose_clause(Changer *changer, MergeMatchKind kind, TupleTableSlot *plan_tuple)
{
	ExprContext *context = context_for(changer, plan_tuple);
	ListCell *cell;

	foreach(cell, changer->clauses[kind])
	{
		const MergeClause *clause = lfirst(cell);

		if (ExecQual(clause->condition, context))
			return clause->command != CMD_NOTHING ? clause : NULL;
	}
	return NULL;
}

/* Reads the row as the old one, and says whether the tuple has a source row that matches it. */
static MergeMatchKind
match_row(Changer *changer, const TableView *view, RowId id, TupleTableSlot *plan_tuple)
{
	row_writer_read_old(changer->writer, view, id);
	return ExecQual(changer->join_condition, context_for(changer, plan_tuple))
			   ? MERGE_WHEN_MATCHED
			   : MERGE_WHEN_NOT_MATCHED_BY_SOURCE;
}

static const MergeClause *
choose_clause_for_old_row(Changer *changer, MergeMatchKind kind, TupleTableSlot *plan_tuple)
{
	RowWriter *writer = changer->writer;
	const MergeClause *clause = choose_clause(changer, kind, plan_tuple);

	if (clause != NULL && writer->result->ri_WithCheckOptions != NIL)
		ExecWithCheckOptions(clause->command == CMD_UPDATE ? WCO_RLS_MERGE_UPDATE_CHECK
														   : WCO_RLS_MERGE_DELETE_CHECK,
							 writer->result, writer->old, writer->estate);
	return clause;
}

static TupleTableSlot *
assigned_values(const MergeClause *clause, TupleTableSlot *plan_tuple)
{
	if (clause->picks == NULL)
		return ExecProject(clause->projection);
	return column_picks_apply(clause->picks, plan_tuple, clause->projection->pi_state.resultslot);
}

static bool
merge_not_matched(Changer *changer, TupleTableSlot *plan_tuple)
{
	const MergeClause *clause =
		choose_clause(changer, MERGE_WHEN_NOT_MATCHED_BY_TARGET, plan_tuple);

	return clause != NULL && inserter_insert(changer->inserter, ExecProject(clause->projection));
}

/*
 * The clause for a row that another transaction has changed, or NULL. A match that no longer holds
 * leaves a source row to insert, and perhaps a target row that has no source.
 */
static const MergeClause *
choose_again(Changer *changer, RowId id, RowFate fate, MergeMatchKind kind,
			 TupleTableSlot *plan_tuple, TupleTableSlot **unfinished)
{
	bool was_matched = kind == MERGE_WHEN_MATCHED;
	TupleTableSlot *rechecked = NULL;

	require_read_committed(fate);
	if (was_matched && fate != ROW_DELETED)
		rechecked = recheck_row(changer, id, plan_tuple);
	if (fate == ROW_DELETED || (was_matched && rechecked == NULL))
	{
		*unfinished = was_matched ? plan_tuple : NULL;
		return NULL;
	}
	if (match_row(changer, &changer->writer->target->latest, id, plan_tuple) != kind ||
		(was_matched && changer_row_of(changer, rechecked) == NO_ROW))
	{
		*unfinished = was_matched ? plan_tuple : NULL;
		kind = MERGE_WHEN_NOT_MATCHED_BY_SOURCE;
	}
	return choose_clause_for_old_row(changer, kind, plan_tuple);
}

static bool
merge(Changer *changer, TupleTableSlot *plan_tuple, TupleTableSlot **unfinished)
{
	RowWriter *writer = changer->writer;
	RowId id = changer_row_of(changer, plan_tuple);

	if (id == NO_ROW || *unfinished != NULL)
	{
		*unfinished = NULL;
		return merge_not_matched(changer, plan_tuple);
	}

	MergeMatchKind kind = match_row(changer, &writer->target->seen, id, plan_tuple);
	const MergeClause *clause = choose_clause_for_old_row(changer, kind, plan_tuple);

	if (clause == NULL)
		return false;

	RowFate fate = row_fate(writer->target, &id);

	if (fate != ROW_UNCHANGED &&
		(clause = choose_again(changer, id, fate, kind, plan_tuple, unfinished)) == NULL)
		return false;

	/* Before the check, since the expressions can change the row themselves. */
	TupleTableSlot *values =
		clause->command == CMD_UPDATE ? assigned_values(clause, plan_tuple) : NULL;

	if (row_writer_changed_already(writer, &id, "updated or deleted"))
		ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
				errmsg("MERGE command cannot affect row a second time"),
				errhint("Ensure that not more than one source row matches any one target row."));
	if (values == NULL)
		return row_writer_delete(writer, id);
	return row_writer_update(writer, id, &clause->assignments, values->tts_values,
							 values->tts_isnull);
}

bool
changer_apply(Changer *changer, TupleTableSlot **plan_tuple, TupleTableSlot **unfinished)
{
	if (changer->blind_update != NULL && *unfinished == NULL)
	{
		slot_getallattrs(*plan_tuple);
		if (blind_update_try(changer->blind_update, changer_row_of(changer, *plan_tuple),
							 *plan_tuple))
			return true;
	}
	return changer->operation == CMD_MERGE ? merge(changer, *plan_tuple, unfinished)
										   : update_or_delete(changer, plan_tuple);
}

void
changer_end(Changer *changer)
{
	EvalPlanQualEnd(&changer->recheck);
}

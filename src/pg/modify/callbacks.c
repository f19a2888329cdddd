/* The wrapper's callbacks for what does not go through our plan node: COPY, routed rows, TRUNCATE.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/appendinfo.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/modify/insert.h"
#include "pg/module.h"
#include "pg/transaction/writer.h"

typedef struct RoutedInsert
{
	Inserter *inserter;
	bool has_after_triggers;
} RoutedInsert;

static int
hudi_is_updatable(Relation relation)
{
	return 1 << CMD_INSERT | 1 << CMD_UPDATE | 1 << CMD_DELETE;
}

static void
hudi_add_update_targets(PlannerInfo *root, Index entry, RangeTblEntry *table, Relation relation)
{
	add_row_identity_var(
		root, makeVar((int) entry, SelfItemPointerAttributeNumber, TIDOID, -1, InvalidOid, 0),
		entry, "ctid");
}

/* COPY would refuse to fill a transition table from a foreign table, so it is told not to. */
static void
take_over_capture(RowWriter *writer, ModifyTableState *modify)
{
	const ResultRelInfo *root = modify->rootResultRelInfo;
	TransitionCaptureState *theirs = modify->mt_transition_capture;

	if (theirs == NULL ||
		!OidIsValid(foreign_table_behind(RelationGetRelid(root->ri_RelationDesc))))
		return;

	TransitionCaptureState *ours = palloc(sizeof(TransitionCaptureState));

	*ours = *theirs;
	ours->tcs_original_insert_tuple = NULL;
	theirs->tcs_insert_new_table = false;
	row_writer_capture(writer, root, ours, NULL);
}

static void
hudi_begin_insert(ModifyTableState *modify, ResultRelInfo *result)
{
	EState *estate = modify->ps.state;
	const ModifyTable *plan = (const ModifyTable *) modify->ps.plan;
	bool is_copy = plan == NULL;

	/* The policies that would apply are those of the UPDATE, which a wrapper is not given. */
	if (!is_copy && plan->operation != CMD_INSERT)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("only INSERT and COPY can route rows into a Hudi table that is a partition"));

	RowWriter *writer =
		row_writer_create(estate, result, is_copy ? GetActiveSnapshot() : estate->es_snapshot,
						  is_copy ? GetCurrentCommandId(true) : estate->es_output_cid);
	RoutedInsert *routed = palloc(sizeof(RoutedInsert));

	take_over_capture(writer, modify);
	routed->inserter = inserter_create_for_insert(writer, plan, &modify->ps);
	routed->has_after_triggers =
		result->ri_TrigDesc != NULL && result->ri_TrigDesc->trig_insert_after_row;
	row_writer_finish_setup(writer);
	result->ri_FdwState = routed;
}

/* PostgreSQL fires the insert triggers and computes generated columns. */
static TupleTableSlot *
hudi_insert(EState *estate, ResultRelInfo *result, TupleTableSlot *tuple,
			TupleTableSlot *plan_tuple)
{
	RoutedInsert *routed = result->ri_FdwState;
	RowWriter *writer = routed->inserter->writer;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);

	ResetExprContext(writer->context);
	row_writer_load_new(writer, tuple);

	InsertOutcome outcome = inserter_store(routed->inserter);

	if (outcome == INSERT_ADDED)
		row_writer_capture_insert(writer);
	MemoryContextSwitchTo(caller);

	/* An overwritten row counts, but is no insert. The descriptor is this statement's own copy. */
	if (routed->has_after_triggers)
		result->ri_TrigDesc->trig_insert_after_row = outcome == INSERT_ADDED;
	return outcome != INSERT_SKIPPED ? tuple : NULL;
}

static void
hudi_truncate(List *relations, DropBehavior behavior, bool restart_sequences)
{
	ListCell *cell;

	foreach(cell, relations)
		writer_truncate(lfirst(cell));
}

void
modify_add_callbacks(FdwRoutine *routine)
{
	routine->IsForeignRelUpdatable = hudi_is_updatable;
	routine->AddForeignUpdateTargets = hudi_add_update_targets;
	routine->BeginForeignInsert = hudi_begin_insert;
	routine->ExecForeignInsert = hudi_insert;
	routine->ExecForeignTruncate = hudi_truncate;
}

/* Writing one row with all that a heap would do around it. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/rel.h"

#include "pg/compat.h"
#include "pg/modify/row_writer.h"

#define HAS_TRIGGER(writer, kind)                                                                  \
	((writer)->result->ri_TrigDesc != NULL && (writer)->result->ri_TrigDesc->kind)

static TupleDesc
row_type(const RowWriter *writer)
{
	return RelationGetDescr(writer->result->ri_RelationDesc);
}

static bool
has_generated_columns(const RowWriter *writer)
{
	return row_type(writer)->constr != NULL && row_type(writer)->constr->has_generated_stored;
}

static void
prepare_constraints(RowWriter *writer)
{
	TupleDesc type = row_type(writer);
	const AttributeList *key = &writer->target->key;
	Relation relation = writer->result->ri_RelationDesc;

	for (int i = 0; i < type->natts; i++)
		if (TupleDescAttr(type, i)->attnotnull)
			writer->not_null_attributes = bms_add_member(writer->not_null_attributes, i + 1);
	for (int i = 0; i < key->columns.count; i++)
		writer->not_null_attributes =
			bms_add_member(writer->not_null_attributes, key->attributes[i]);
	writer->not_null = target_attribute_list(writer->target, writer->not_null_attributes);
	for (int i = 0; type->constr != NULL && i < type->constr->num_check; i++)
		if (check_is_enforced(&type->constr->check[i]))
			writer->checks =
				lappend(writer->checks, ExecPrepareExpr(stringToNode(type->constr->check[i].ccbin),
														writer->estate));

	/* The partition of a front takes every row. */
	writer->checks_partition =
		relation->rd_rel->relispartition &&
		user_table_of(RelationGetRelid(relation)) == RelationGetRelid(relation);
}

RowWriter *
row_writer_create(EState *estate, ResultRelInfo *result, Snapshot snapshot, CommandId command)
{
	RowWriter *writer = palloc0(sizeof(RowWriter));

	writer->estate = estate;
	writer->result = result;
	writer->context = CreateExprContext(estate);
	writer->target = target_open(result->ri_RelationDesc, snapshot, command,
								 writer->context->ecxt_per_tuple_memory);
	writer->old = ExecInitExtraTupleSlot(estate, row_type(writer), &TTSOpsVirtual);
	writer->new = ExecInitExtraTupleSlot(estate, row_type(writer), &TTSOpsVirtual);
	prepare_constraints(writer);
	return writer;
}

void
row_writer_capture(RowWriter *writer, const ResultRelInfo *front, TransitionCaptureState *capture,
				   TransitionCaptureState *update_capture)
{
	writer->capture = capture;
	writer->update_capture = update_capture;

	/* PostgreSQL captures no rows from a foreign table, so they are given in the front's name. */
	writer->capture_result = makeNode(ResultRelInfo);
	InitResultRelInfo(writer->capture_result, front->ri_RelationDesc, front->ri_RangeTableIndex,
					  NULL, 0);
	writer->capture_result->ri_TrigDesc = NULL;
}

void
row_writer_need_attribute(RowWriter *writer, AttrNumber attribute)
{
	if (attribute == InvalidAttrNumber)
		writer->needed_attributes =
			bms_add_range(writer->needed_attributes, 1, row_type(writer)->natts);
	else if (attribute > 0)
		writer->needed_attributes = bms_add_member(writer->needed_attributes, attribute);
}

static void
need_whole_row(RowWriter *writer)
{
	row_writer_need_attribute(writer, InvalidAttrNumber);
}

static void
need_variables(RowWriter *writer, Node *expression, Index entry)
{
	Bitmapset *read = NULL;

	pull_varattnos(expression, entry, &read);
	for (int member = -1; (member = bms_next_member(read, member)) >= 0;)
		row_writer_need_attribute(writer,
								  (AttrNumber) (member + FirstLowInvalidHeapAttributeNumber));
}

void
row_writer_need(RowWriter *writer, Node *expression)
{
	need_variables(writer, expression, writer->result->ri_RangeTableIndex);
}

static void
need_for_check_options(RowWriter *writer)
{
	ListCell *cell;

	foreach(cell, writer->result->ri_WithCheckOptions)
	{
		WithCheckOption *option = lfirst_node(WithCheckOption, cell);

		/* A view's error shows the whole row. */
		if (option->kind == WCO_VIEW_CHECK)
			need_whole_row(writer);
		else
			row_writer_need(writer, option->qual);
	}
}

static _Noreturn void
report_meta_column(const RowWriter *writer, AttrNumber attribute)
{
	ereport(ERROR, errcode(ERRCODE_GENERATED_ALWAYS),
			errmsg("cannot set column \"%s\" of Hudi table \"%s\"",
				   NameStr(TupleDescAttr(row_type(writer), attribute - 1)->attname),
				   writer->target->binding->name),
			errdetail("Meta columns get their values when the transaction commits."));
}

static bool
is_meta_attribute(const RowWriter *writer, AttrNumber attribute)
{
	return writer->target->binding->attributes[attribute - 1].column < META_COLUMN_COUNT;
}

Assignments
row_writer_prepare_update(RowWriter *writer, List *attributes)
{
	const TupleConstr *constraints = row_type(writer)->constr;
	Bitmapset *assigned = NULL;
	ListCell *cell;

	foreach(cell, attributes)
	{
		if (is_meta_attribute(writer, (AttrNumber) lfirst_int(cell)))
			report_meta_column(writer, (AttrNumber) lfirst_int(cell));
		assigned = bms_add_member(assigned, lfirst_int(cell));
	}
	writer->changes_any_attribute =
		HAS_TRIGGER(writer, trig_update_before_row) || has_generated_columns(writer);
	if (writer->changes_any_attribute || HAS_TRIGGER(writer, trig_update_after_row) ||
		writer->update_capture != NULL || writer->checks_partition)
		need_whole_row(writer);
	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
		need_variables(writer, stringToNode(constraints->check[i].ccbin), 1);
	need_for_check_options(writer);
	return (Assignments){attributes, target_attribute_list(writer->target, assigned),
						 target_attribute_list(
							 writer->target, bms_intersect(assigned, writer->not_null_attributes))};
}

static bool
runs_user_code(const RowWriter *writer)
{
	return writer->result->ri_TrigDesc != NULL || writer->result->ri_WithCheckOptions != NIL ||
		   writer->checks != NIL;
}

bool
row_writer_updates_blindly(const RowWriter *writer)
{
	return !runs_user_code(writer) && writer->needed_attributes == NULL;
}

void
row_writer_prepare_delete(RowWriter *writer)
{
	if (HAS_TRIGGER(writer, trig_delete_before_row) || HAS_TRIGGER(writer, trig_delete_after_row) ||
		writer->capture != NULL)
		need_whole_row(writer);
	need_for_check_options(writer);
}

void
row_writer_finish_setup(RowWriter *writer)
{
	writer->needed = target_attribute_list(writer->target, writer->needed_attributes);
	if (writer->changes_any_attribute)
		writer->changed_by_update =
			target_attribute_list(writer->target, writer->needed_attributes);
}

void
row_writer_read_old(RowWriter *writer, const TableView *view, RowId id)
{
	target_read(writer->target, view, id, &writer->needed, writer->old);
}

void
row_writer_load_new(RowWriter *writer, TupleTableSlot *tuple)
{
	slot_getallattrs(tuple);
	share_slot_values(writer->new, tuple);
	writer->new->tts_tableOid = RelationGetRelid(writer->result->ri_RelationDesc);
}

static void
check_options(RowWriter *writer, WCOKind kind)
{
	if (writer->result->ri_WithCheckOptions != NIL)
		ExecWithCheckOptions(kind, writer->result, writer->new, writer->estate);
}

static AttrNumber
find_null(const RowWriter *writer, const AttributeList *list)
{
	for (int i = 0; i < list->columns.count; i++)
		if (writer->new->tts_isnull[list->attributes[i] - 1])
			return list->attributes[i];
	return InvalidAttrNumber;
}

static bool
constraints_hold(RowWriter *writer, const AttributeList *not_null)
{
	ListCell *cell;

	if (find_null(writer, not_null) != InvalidAttrNumber)
		return false;
	writer->context->ecxt_scantuple = writer->new;
	foreach(cell, writer->checks)
		if (!ExecCheck(lfirst(cell), writer->context))
			return false;
	return true;
}

/* `new` must be whole. PostgreSQL finds the same fault again, and words it as for a heap. */
static void
report_constraint(RowWriter *writer)
{
	ResultRelInfo *root = writer->result->ri_RootResultRelInfo;
	Oid relid = RelationGetRelid(writer->result->ri_RelationDesc);

	/* A front has the same constraints, and the name and schema that the user knows. */
	if (root != NULL && RelationGetRelid(root->ri_RelationDesc) == user_table_of(relid))
		ExecConstraints(root, writer->new, writer->estate);
	ExecConstraints(writer->result, writer->new, writer->estate);

	AttrNumber attribute = find_null(writer, &writer->target->key);

	if (attribute != InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("null value in key column \"%s\" of Hudi table \"%s\"",
					   NameStr(TupleDescAttr(row_type(writer), attribute - 1)->attname),
					   writer->target->binding->name),
				errtablecol(writer->result->ri_RelationDesc, attribute));
}

static void
compute_generated(RowWriter *writer, CmdType command)
{
	if (!has_generated_columns(writer))
		return;
	writer->new->tts_tableOid = RelationGetRelid(writer->result->ri_RelationDesc);
	ExecComputeStoredGenerated(writer->result, writer->estate, writer->new, command);
}

bool
row_writer_alters_inserts(const RowWriter *writer)
{
	return HAS_TRIGGER(writer, trig_insert_before_row) || has_generated_columns(writer);
}

bool
row_writer_before_insert(RowWriter *writer)
{
	if (HAS_TRIGGER(writer, trig_insert_before_row))
	{
		if (!ExecBRInsertTriggers(writer->estate, writer->result, writer->new))
			return false;
		ExecMaterializeSlot(writer->new);
	}
	compute_generated(writer, CMD_INSERT);
	return true;
}

void
row_writer_check_insert(RowWriter *writer)
{
	const Target *target = writer->target;

	for (int i = 0; target->all.columns.count > target->writable.columns.count &&
					i < target->all.columns.count;
		 i++)
		if (is_meta_attribute(writer, target->all.attributes[i]) &&
			!writer->new->tts_isnull[target->all.attributes[i] - 1])
			report_meta_column(writer, target->all.attributes[i]);
	check_options(writer, WCO_RLS_INSERT_CHECK);
	if (!constraints_hold(writer, &writer->not_null))
		report_constraint(writer);
	if (writer->checks_partition)
		(void) ExecPartitionCheck(writer->result, writer->new, writer->estate, true);
}

void
row_writer_capture_insert(RowWriter *writer)
{
	if (writer->capture != NULL)
		ExecARInsertTriggers(writer->estate, writer->capture_result, writer->new, NIL,
							 writer->capture);
}

void
row_writer_after_insert(RowWriter *writer)
{
	writer->last_action = CMD_INSERT;
	if (HAS_TRIGGER(writer, trig_insert_after_row))
		ExecARInsertTriggers(writer->estate, writer->result, writer->new, NIL, NULL);
	row_writer_capture_insert(writer);
	check_options(writer, WCO_VIEW_CHECK);
}

/* Triggers on a foreign table take the old row as a tuple, not as a place to fetch it from. */
static HeapTuple
old_tuple(RowWriter *writer)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->target->row_memory);
	HeapTuple tuple = ExecCopySlotHeapTuple(writer->old);

	MemoryContextSwitchTo(caller);
	tuple->t_self = writer->old->tts_tid;
	tuple->t_tableOid = writer->old->tts_tableOid;
	return tuple;
}

static _Noreturn void
report_triggered_change(const char *verb)
{
	ereport(
		ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
		errmsg(
			"tuple to be %s was already modified by an operation triggered by the current command",
			verb),
		errhint("Consider using an AFTER trigger instead of a BEFORE trigger to propagate changes "
				"to other rows."));
}

bool
row_writer_changed_already(RowWriter *writer, RowId *id, const char *verb)
{
	target_keep_up(writer->target, id);

	ChangeSet *changes = writer->target->latest.changes;
	uint32 command = writer->target->seen.command;
	RowChange change;

	if (!changes_find(changes, *id, ALL_COMMANDS, &change) || change.command < command)
		return false;
	if (change.command > command &&
		!(changes_find(changes, *id, command + 1, &change) && change.command == command))
		report_triggered_change(verb);
	return true;
}

/* The command that last changed the row, if one in this transaction has. */
static CommandId
last_command(const RowWriter *writer, RowId *id)
{
	RowChange change;

	target_keep_up(writer->target, id);
	return changes_find(writer->target->latest.changes, *id, ALL_COMMANDS, &change)
			   ? change.command
			   : InvalidCommandId;
}

/* After triggers or generated columns have had their say. */
static const AttributeList *
find_changed_attributes(RowWriter *writer, const Assignments *assignments)
{
	const AttributeList *candidates = &writer->target->writable;
	AttributeList *changed = &writer->changed_by_update;
	const TupleTableSlot *old = writer->old;
	const TupleTableSlot *new = writer->new;

	changed->columns.count = 0;
	for (int i = 0; i < candidates->columns.count; i++)
	{
		int index = candidates->attributes[i] - 1;
		Form_pg_attribute attribute = TupleDescAttr(row_type(writer), index);

		if (old->tts_isnull[index] == new->tts_isnull[index] &&
			(old->tts_isnull[index] ||
			 datum_image_eq(old->tts_values[index], new->tts_values[index], attribute->attbyval,
							attribute->attlen)) &&
			!list_member_int(assignments->attributes, index + 1))
			continue;
		changed->attributes[changed->columns.count] = candidates->attributes[i];
		changed->columns.columns[changed->columns.count++] = candidates->columns.columns[i];
	}
	return changed;
}

static void
assign(RowWriter *writer, const Assignments *assignments, const Datum *values, const bool *nulls)
{
	row_writer_load_new(writer, writer->old);
	set_slot_values(writer->new, assignments->attributes, values, nulls);
}

static bool
fire_before_update(RowWriter *writer)
{
	if (!fire_before_update_triggers(writer->estate, writer->result, old_tuple(writer),
									 writer->new))
		return false;
	ExecMaterializeSlot(writer->new);
	return true;
}

bool
row_writer_update(RowWriter *writer, RowId id, const Assignments *assignments, const Datum *values,
				  const bool *nulls)
{
	const AttributeList *changed = &assignments->changed;
	CommandId before = runs_user_code(writer) ? last_command(writer, &id) : InvalidCommandId;

	assign(writer, assignments, values, nulls);
	if (HAS_TRIGGER(writer, trig_update_before_row) && !fire_before_update(writer))
		return false;
	if (writer->changes_any_attribute)
	{
		compute_generated(writer, CMD_UPDATE);
		changed = find_changed_attributes(writer, assignments);
	}
	if (writer->checks_partition)
		(void) ExecPartitionCheck(writer->result, writer->new, writer->estate, true);
	check_options(writer, WCO_RLS_UPDATE_CHECK);
	if (!constraints_hold(writer, writer->changes_any_attribute ? &writer->not_null
																: &assignments->not_null))
	{
		if (!writer->changes_any_attribute)
		{
			target_read(writer->target, &writer->target->latest, id, &writer->target->all,
						writer->old);
			assign(writer, assignments, values, nulls);
		}
		report_constraint(writer);
	}
	if (runs_user_code(writer) && last_command(writer, &id) != before)
		report_triggered_change("updated");
	target_update(writer->target, id, writer->new, changed);
	writer->last_action = CMD_UPDATE;
	if (HAS_TRIGGER(writer, trig_update_after_row))
		ExecARUpdateTriggers(writer->estate, writer->result, NULL, NULL, NULL, old_tuple(writer),
							 writer->new, NIL, NULL, false);
	if (writer->update_capture != NULL)
		ExecARUpdateTriggers(writer->estate, writer->capture_result, NULL, NULL, NULL,
							 old_tuple(writer), writer->new, NIL, writer->update_capture, false);
	check_options(writer, WCO_VIEW_CHECK);
	return true;
}

bool
row_writer_delete(RowWriter *writer, RowId id)
{
	if (HAS_TRIGGER(writer, trig_delete_before_row))
	{
		CommandId before = last_command(writer, &id);

		if (!fire_before_delete_triggers(writer->estate, writer->result, old_tuple(writer)))
			return false;
		if (last_command(writer, &id) != before)
			report_triggered_change("deleted");
	}
	target_delete(writer->target, id);
	writer->last_action = CMD_DELETE;
	if (HAS_TRIGGER(writer, trig_delete_after_row))
		ExecARDeleteTriggers(writer->estate, writer->result, NULL, old_tuple(writer), NULL, false);
	if (writer->capture != NULL)
		ExecARDeleteTriggers(writer->estate, writer->capture_result, NULL, old_tuple(writer),
							 writer->capture, false);
	return true;
}

/* Inserting a row, and what to do when its key is taken. */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_collation.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/planmain.h"
#include "utils/acl.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/typcache.h"

#include "pg/modify/insert.h"
#include "pg/modify/row_fate.h"

ProjectionInfo *
project_target_list(RowWriter *writer, List *target_list, PlanState *parent)
{
	TupleTableSlot *slot =
		ExecInitExtraTupleSlot(writer->estate, ExecTypeFromTL(target_list), &TTSOpsVirtual);

	row_writer_need(writer, (Node *) target_list);
	return ExecBuildProjectionInfo(target_list, writer->context, slot, parent,
								   RelationGetDescr(writer->result->ri_RelationDesc));
}

Inserter *
inserter_create(RowWriter *writer)
{
	Inserter *inserter = palloc0(sizeof(Inserter));

	inserter->writer = writer;
	inserter->spare =
		ExecInitExtraTupleSlot(writer->estate, writer->new->tts_tupleDescriptor, &TTSOpsVirtual);
	return inserter;
}

List *
drop_null_columns(Plan *subplan)
{
	List *attributes = NIL;
	List *kept = NIL;
	ListCell *cell;

	if (!is_projection_capable_plan(subplan))
		return NIL;
	foreach(cell, subplan->targetlist)
	{
		TargetEntry *entry = flatCopyTargetEntry(lfirst(cell));

		if (IsA(entry->expr, Const) && ((Const *) entry->expr)->constisnull)
			continue;
		attributes = lappend_int(attributes, entry->resno);
		entry->resno = (AttrNumber) list_length(attributes);
		kept = lappend(kept, entry);
	}
	if (kept == NIL || list_length(kept) == list_length(subplan->targetlist))
		return NIL;
	subplan->targetlist = kept;
	return attributes;
}

void
inserter_expect_attributes(Inserter *inserter, List *attributes)
{
	RowWriter *writer = inserter->writer;
	const Target *target = writer->target;
	int count = writer->new->tts_tupleDescriptor->natts;
	ListCell *cell;

	inserter->given_attributes = attributes;
	inserter->sources = palloc0((size_t) count * sizeof(AttrNumber));
	for (int i = 0; attributes == NIL && i < count; i++)
		inserter->sources[i] = (AttrNumber) (i + 1);
	foreach(cell, attributes)
		inserter->sources[lfirst_int(cell) - 1] = (AttrNumber) (foreach_current_index(cell) + 1);

	/* A proposed row must not have values in meta columns. */
	if (inserter->copies_proposed_values &&
		target->all.columns.count == target->writable.columns.count)
		inserter->blind_update = blind_update_create(writer, &inserter->assignments.changed,
													 &writer->not_null, inserter->sources);
	inserter->widened = ExecStoreAllNullTuple(ExecInitExtraTupleSlot(
		writer->estate, inserter->spare->tts_tupleDescriptor, &TTSOpsVirtual));
}

TupleTableSlot *
inserter_widen(const Inserter *inserter, TupleTableSlot *tuple)
{
	slot_getallattrs(tuple);
	if (inserter->given_attributes == NIL)
		return tuple;
	set_slot_values(inserter->widened, inserter->given_attributes, tuple->tts_values,
					tuple->tts_isnull);
	return inserter->widened;
}

static bool
only_copies_excluded(const ModifyTable *plan)
{
	ListCell *cell;

	if (plan->onConflictWhere != NULL || plan->returningLists != NIL ||
		list_length(plan->onConflictSet) != list_length(plan->onConflictCols))
		return false;
	foreach(cell, plan->onConflictSet)
	{
		const Var *value = (const Var *) lfirst_node(TargetEntry, cell)->expr;

		if (!IsA(value, Var) || value->varno != INNER_VAR ||
			value->varattno != list_nth_int(plan->onConflictCols, foreach_current_index(cell)))
			return false;
	}
	return true;
}

static void
prepare_ordering(Inserter *inserter)
{
	RowWriter *writer = inserter->writer;
	const Target *target = writer->target;
	const TableVersion *head = target->latest.version;
	NameList names = target->options->ordering_fields.count > 0 ? target->options->ordering_fields
																: head->config->ordering_fields;

	inserter->ordering = palloc((size_t) names.count * sizeof(AttrNumber));
	inserter->ordering_count = names.count;
	inserter->comparators = palloc((size_t) names.count * sizeof(FmgrInfo *));
	for (int i = 0; i < names.count; i++)
	{
		int column = schema_find(head->schema, names.names[i]);
		AttrNumber attribute = InvalidAttrNumber;

		if (column >= 0)
			attribute = target->binding->attribute_of_column[column];
		if (attribute == InvalidAttrNumber)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("Hudi table \"%s\" does not declare its ordering column \"%s\"",
						   target->binding->name, names.names[i]));

		TypeCacheEntry *type = lookup_type_cache(
			target->binding->attributes[attribute - 1].codec.type, TYPECACHE_CMP_PROC_FINFO);

		if (!OidIsValid(type->cmp_proc))
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("ordering column \"%s\" of Hudi table \"%s\" has a type without an order",
					   names.names[i], target->binding->name));
		inserter->ordering[i] = attribute;
		inserter->comparators[i] = &type->cmp_proc_finfo;
		row_writer_need_attribute(writer, attribute);
	}
}

static void
prepare_overwrite(Inserter *inserter)
{
	const Target *target = inserter->writer->target;
	Bitmapset *key = NULL;
	List *attributes = NIL;

	for (int i = 0; i < target->key.columns.count; i++)
		if (!stands_for_folder(target->latest.version->keys, target->key.columns.columns[i]))
			key = bms_add_member(key, target->key.attributes[i]);
	for (int i = 0; i < target->writable.columns.count; i++)
		if (!bms_is_member(target->writable.attributes[i], key))
			attributes = lappend_int(attributes, target->writable.attributes[i]);
	inserter->action = CONFLICT_OVERWRITES;
	inserter->assignments = row_writer_prepare_update(inserter->writer, attributes);
	inserter->values = palloc((size_t) list_length(attributes) * sizeof(Datum));
	inserter->nulls = palloc((size_t) list_length(attributes) * sizeof(bool));
	prepare_ordering(inserter);
}

Inserter *
inserter_create_for_insert(RowWriter *writer, const ModifyTable *plan, PlanState *parent)
{
	Inserter *inserter = inserter_create(writer);
	OnConflictAction clause = plan != NULL ? plan->onConflictAction : ONCONFLICT_NONE;

	if (clause == ONCONFLICT_NOTHING)
		inserter->action = CONFLICT_DOES_NOTHING;
	else if (clause == ONCONFLICT_UPDATE)
	{
		inserter->action = CONFLICT_UPDATES;
		inserter->assignments = row_writer_prepare_update(writer, plan->onConflictCols);
		inserter->projection = project_target_list(writer, plan->onConflictSet, parent);
		inserter->condition = ExecInitQual((List *) plan->onConflictWhere, parent);
		row_writer_need(writer, plan->onConflictWhere);
		inserter->copies_proposed_values =
			only_copies_excluded(plan) && row_writer_updates_blindly(writer);
	}
	else if (writer->target->options->upsert_on_duplicate && writer->target->key.columns.count > 0)
		prepare_overwrite(inserter);
	return inserter;
}

/* An update's values may live in the proposed row, so it builds its own in another slot. */
static void
set_proposed_row_aside(Inserter *inserter)
{
	TupleTableSlot *proposed = inserter->writer->new;

	inserter->writer->new = inserter->spare;
	inserter->spare = proposed;
}

static bool
update_on_conflict(Inserter *inserter, RowId id)
{
	RowWriter *writer = inserter->writer;
	Target *target = writer->target;
	RowChange change;

	if (changes_find(target->latest.changes, id, ALL_COMMANDS, &change) &&
		change.command >= target->seen.command)
		ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
				errmsg("ON CONFLICT DO UPDATE command cannot affect row a second time"),
				errhint("Ensure that no rows proposed for insertion within the same command have "
						"duplicate constrained values."));
	/* The proposed row has passed NOT NULL already, and nothing else looks at the update. */
	if (inserter->copies_proposed_values)
	{
		target_update(target, id, writer->new, &inserter->assignments.changed);
		return true;
	}
	row_writer_read_old(writer, &target->latest, id);
	writer->context->ecxt_scantuple = writer->old;
	writer->context->ecxt_innertuple = writer->new;
	if (!ExecQual(inserter->condition, writer->context))
		return false;
	if (writer->result->ri_WithCheckOptions != NIL)
		ExecWithCheckOptions(WCO_RLS_CONFLICT_CHECK, writer->result, writer->old, writer->estate);

	TupleTableSlot *values = ExecProject(inserter->projection);

	/* The expressions can have changed the row themselves. */
	if (row_writer_changed_already(writer, &id, "updated"))
		return false;

	set_proposed_row_aside(inserter);
	return row_writer_update(writer, id, &inserter->assignments, values->tts_values,
							 values->tts_isnull);
}

/* The statement was checked as an INSERT, and has none of the policies of an UPDATE. */
static void
require_right_to_overwrite(const Target *target)
{
	Oid table = user_table_of(RelationGetRelid(target->relation));

	if (pg_class_aclcheck(table, GetUserId(), ACL_UPDATE) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for table %s", target->binding->name),
				errdetail("Under on_duplicate = 'upsert', a row whose key is taken needs the "
						  "UPDATE privilege."));
	if (check_enable_rls(table, InvalidOid, false) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("on_duplicate = 'upsert' cannot overwrite a row of table \"%s\" under "
					   "row-level security",
					   target->binding->name),
				errhint("Use INSERT ... ON CONFLICT DO UPDATE."));
}

/* As in Hudi, strings compare by bytes, a null is least, and a tie goes to the later row. */
static bool
new_row_wins(const Inserter *inserter)
{
	const TupleTableSlot *old = inserter->writer->old;
	const TupleTableSlot *new = inserter->writer->new;
	MemoryContext caller = MemoryContextSwitchTo(inserter->writer->target->row_memory);
	int order = 0;

	for (int i = 0; order == 0 && i < inserter->ordering_count; i++)
	{
		int index = inserter->ordering[i] - 1;

		if (old->tts_isnull[index] || new->tts_isnull[index])
			order = (int) old->tts_isnull[index] - (int) new->tts_isnull[index];
		else
			order =
				DatumGetInt32(FunctionCall2Coll(inserter->comparators[i], C_COLLATION_OID,
												new->tts_values[index], old->tts_values[index]));
	}
	MemoryContextSwitchTo(caller);
	return order >= 0;
}

static bool
overwrite(Inserter *inserter, RowId id)
{
	RowWriter *writer = inserter->writer;
	TupleTableSlot *proposed = writer->new;
	ListCell *cell;

	if (!inserter->may_overwrite)
		require_right_to_overwrite(writer->target);
	inserter->may_overwrite = true;
	row_writer_read_old(writer, &writer->target->latest, id);
	if (!new_row_wins(inserter))
		return false;

	set_proposed_row_aside(inserter);
	foreach(cell, inserter->assignments.attributes)
	{
		inserter->values[foreach_current_index(cell)] = proposed->tts_values[lfirst_int(cell) - 1];
		inserter->nulls[foreach_current_index(cell)] = proposed->tts_isnull[lfirst_int(cell) - 1];
	}
	return row_writer_update(writer, id, &inserter->assignments, inserter->values, inserter->nulls);
}

/* One proposed row gives one result, so it cannot stand for the updates of several. */
static void
require_single_copy(const Inserter *inserter)
{
	Target *target = inserter->writer->target;
	MemPool *pool = pool_create(target->pool);
	ByteBuf copies = buf_new(pool);

	view_find_copies(&target->latest,
					 target->probed_key.is_null ? buf_slice(&target->encoded_key)
												: target->probed_key.bytes,
					 &copies);
	if (copies.size > sizeof(RowId))
		ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
				errmsg("cannot upsert a key that %zu rows of Hudi table \"%s\" have",
					   copies.size / sizeof(RowId), target->binding->name),
				errdetail("Another engine has stored the key more than once."),
				errhint("Use MERGE or UPDATE, which change every copy, or delete the extra rows by "
						"their ctid."));
	pool_destroy(pool);
}

InsertOutcome
inserter_store(Inserter *inserter)
{
	RowWriter *writer = inserter->writer;
	RowId id;

	row_writer_check_insert(writer);
	if (inserter->action == CONFLICT_FAILS)
	{
		if (!target_try_insert(writer->target, writer->new))
			target_report_duplicate(writer->target, writer->new);
		return INSERT_ADDED;
	}
	if (!target_find_key(writer->target, writer->new, &id))
	{
		target_insert(writer->target, writer->new);
		return INSERT_ADDED;
	}
	if (IsolationUsesXactSnapshot() && row_is_newer(writer->target, id))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent update"));
	if (inserter->action == CONFLICT_DOES_NOTHING)
	{
		target_forgo_key(writer->target);
		return INSERT_SKIPPED;
	}
	if (unlikely(view_may_repeat_keys(&writer->target->latest)))
		require_single_copy(inserter);
	return (inserter->action == CONFLICT_UPDATES ? update_on_conflict : overwrite)(inserter, id)
			   ? INSERT_UPDATED
			   : INSERT_SKIPPED;
}

/* While a stored row is untouched, no inserted row has its key. */
static inline bool
try_blind_update(const Inserter *inserter, const TupleTableSlot *tuple)
{
	Target *target = inserter->writer->target;

	if (inserter->blind_update == NULL || target->probed_key.is_null ||
		view_may_repeat_keys(&target->latest) ||
		!blind_update_try(inserter->blind_update, target->probed_row, tuple))
		return false;
	target->probes++;
	return true;
}

bool
inserter_insert(Inserter *inserter, TupleTableSlot *tuple)
{
	if (try_blind_update(inserter, tuple))
		return true;
	row_writer_load_new(inserter->writer, inserter_widen(inserter, tuple));
	if (!row_writer_before_insert(inserter->writer))
		return false;

	InsertOutcome outcome = inserter_store(inserter);

	if (outcome == INSERT_ADDED)
		row_writer_after_insert(inserter->writer);
	return outcome != INSERT_SKIPPED;
}

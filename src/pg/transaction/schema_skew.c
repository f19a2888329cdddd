/* The catalog is always current, but a snapshot's files can be older than a change of schema. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "engine/changes/evolve.h"
#include "pg/catalog/column_name.h"
#include "pg/catalog/options.h"
#include "pg/transaction/schema_skew.h"
#include "pg/transaction/snapshot.h"
#include "pg/types/codec.h"

static bool
has_columns(const TableSchema *schema, TupleDesc description)
{
	for (int i = 0; i < description->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(description, i);

		if (attribute->attisdropped)
			continue;

		int column = column_name_find(schema, NameStr(attribute->attname));

		if (column < 0 ||
			!codec_can_read(attribute->atttypid, attribute->atttypmod, schema->fields[column].type))
			return false;
	}
	return true;
}

static bool
is_declared_since(Relation table, AttrNumber number, Snapshot snapshot)
{
	HeapTuple row =
		SearchSysCache2(ATTNUM, ObjectIdGetDatum(RelationGetRelid(table)), Int16GetDatum(number));

	if (!HeapTupleIsValid(row))
		return false;

	TransactionId writer = HeapTupleHeaderGetXmin(row->t_data);

	ReleaseSysCache(row);
	return !TransactionIdIsCurrentTransactionId(writer) && XidInMVCCSnapshot(writer, snapshot);
}

/* Files know a column by its name, so a dropped one's values could pass for a later one's. */
static bool
may_have_reused_name(Relation table, Snapshot snapshot)
{
	TupleDesc description = RelationGetDescr(table);
	bool has_dropped = false;

	for (int i = 0; i < description->natts && IsMVCCSnapshot(snapshot); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(description, i);

		if (attribute->attisdropped)
			has_dropped |= is_declared_since(table, attribute->attnum, snapshot);
		else if (has_dropped && is_declared_since(table, attribute->attnum, snapshot))
			return true;
	}
	return false;
}

/* Under READ COMMITTED too, a function can lock the table after its snapshot was taken. */
static bool
is_outdated(MemPool *pool, Relation table, const TableView *view, Snapshot snapshot)
{
	TupleDesc description = RelationGetDescr(table);
	const TableSchema *seen = view->version->schema;
	const TableSchema *written = view->changes != NULL ? changes_base(view->changes)->schema : seen;

	if ((written != seen && !schema_extends(written, seen)) ||
		may_have_reused_name(table, snapshot))
		return true;
	return !has_columns(seen, description) &&
		   has_columns(
			   snapshot_newest_version(pool, view->version->config->location, false)->schema,
			   description);
}

void
require_current_schema(MemPool *pool, Relation foreign_table, const TableView *view,
					   Snapshot snapshot)
{
	if (is_outdated(pool, foreign_table, view, snapshot))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent change of columns"));
}

Snapshot
snapshot_for_columns(MemPool *pool, Relation foreign_table, Snapshot snapshot)
{
	if (IsolationUsesXactSnapshot() || IsInParallelMode())
		return snapshot;

	const char *location = table_options_of(RelationGetRelid(foreign_table), false)->location;
	TableView view = snapshot_view(pool, location, snapshot);

	return is_outdated(pool, foreign_table, &view, snapshot) ? GetLatestSnapshot() : snapshot;
}

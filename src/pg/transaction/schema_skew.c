/* The catalog is always current, but a snapshot's files can be older than a change of schema. */
#include "postgres.h"

#include "access/xact.h"
#include "utils/rel.h"

#include "engine/changes/evolve.h"
#include "pg/catalog/column_name.h"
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
is_outdated(MemPool *pool, TupleDesc description, const TableView *view)
{
	const TableSchema *seen = view->version->schema;
	const TableSchema *written = view->changes != NULL ? changes_base(view->changes)->schema : seen;

	if (written != seen && !schema_extends(written, seen))
		return true;

	/* Elsewhere the snapshot is younger than the lock, which ALTER TABLE excludes. */
	return IsolationUsesXactSnapshot() && !has_columns(seen, description) &&
		   has_columns(
			   snapshot_newest_version(pool, view->version->config->location, false)->schema,
			   description);
}

void
require_current_schema(MemPool *pool, Relation foreign_table, const TableView *view)
{
	if (is_outdated(pool, RelationGetDescr(foreign_table), view))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent change of columns"));
}

/* Opening a relation's stored table for reading. */
#include "postgres.h"

#include "nodes/parsenodes.h"
#include "storage/lockdefs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/catalog/hudi_table.h"
#include "pg/scan/source.h"
#include "pg/transaction/snapshot.h"

const char *
source_name(Oid foreign_relid)
{
	return get_rel_name(user_table_of(foreign_relid));
}

TableVersion *
source_recent_version(MemPool *pool, Oid foreign_relid)
{
	return snapshot_recent_version(pool, table_options_of(foreign_relid, false)->location);
}

RowSource
source_open(MemPool *pool, Relation foreign_table, Snapshot snapshot)
{
	const TableOptions *options = table_options_of(RelationGetRelid(foreign_table), false);
	TableView view = snapshot_view(pool, options->location, snapshot);

	return (RowSource){view, bind_table(foreign_table, view.version->keys)};
}

ColumnList
source_columns(MemPool *pool, const RowSource *source, const bool *needed)
{
	const TableBinding *binding = source->binding;
	ColumnList list = {POOL_ARRAY(pool, int, binding->attribute_count), 0};

	for (int i = 0; i < binding->attribute_count; i++)
		if (binding->attributes[i].column >= 0 && (needed == NULL || needed[i]))
			list.columns[list.count++] = binding->attributes[i].column;
	return list;
}

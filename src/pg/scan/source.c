/* Opening a relation's stored table for reading. */
#include "postgres.h"

#include "access/table.h"
#include "foreign/foreign.h"
#include "nodes/parsenodes.h"
#include "storage/lockdefs.h"
#include "storage/predicate.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "engine/keys/version_index.h"
#include "pg/catalog/hudi_table.h"
#include "pg/catalog/parquet_table.h"
#include "pg/scan/source.h"
#include "pg/transaction/head_index.h"
#include "pg/transaction/schema_skew.h"
#include "pg/transaction/snapshot.h"

const char *
source_name(Oid foreign_relid)
{
	return get_rel_name(user_table_of(foreign_relid));
}

static TableVersion *
open_plain_files(MemPool *pool, Oid foreign_relid, const TableOptions *options)
{
	Location location =
		location_resolve(GetForeignTable(foreign_relid)->serverid, options->location);
	Relation relation = table_open(foreign_relid, NoLock);
	TableVersion *version =
		parquet_table_open(pool, &location, table_owner_of(foreign_relid), relation);

	table_close(relation, NoLock);
	return version;
}

TableVersion *
source_recent_version(MemPool *pool, Oid foreign_relid, const TableOptions *options)
{
	return options->is_plain_parquet ? open_plain_files(pool, foreign_relid, options)
									 : snapshot_recent_version(pool, options->location);
}

RowSource
source_open(MemPool *pool, Relation foreign_table, Snapshot snapshot)
{
	Oid relid = RelationGetRelid(foreign_table);
	const TableOptions *options = table_options_of(relid, false);
	TableView view = {0};

	if (options->is_plain_parquet)
		view.version = open_plain_files(pool, relid, options);
	else
	{
		PredicateLockRelation(foreign_table, snapshot);
		view = snapshot_view(pool, options->location, snapshot);
		require_current_schema(pool, foreign_table, &view, snapshot);
		version_choose_index(view.version, index_choice_of(options, view.version->config));
	}
	return (RowSource){view, bind_table(foreign_table, view.version->keys)};
}

RowSource
source_open_in_worker(MemPool *pool, Relation foreign_table, Snapshot snapshot,
					  const CommittedWrites *writes)
{
	const TableOptions *options = table_options_of(RelationGetRelid(foreign_table), false);
	Visibility visibility = {snapshot_sees, snapshot, writes};
	TableVersion *version = version_open(pool, options->location, &visibility, NULL);

	if (!committed_writes_equal(&version->committed, writes))
		fail_version_gone(version->config, "another engine has undone a commit of it");
	version_choose_index(version, index_choice_of(options, version->config));
	return (RowSource){{.version = version}, bind_table(foreign_table, version->keys)};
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

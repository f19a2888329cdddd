/* Recognising Hudi tables in the catalog. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/partition.h"
#include "catalog/pg_foreign_data_wrapper.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_foreign_table.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/catalog/hudi_table.h"
#include "pg/catalog/listing.h"
#include "pg/catalog/location.h"
#include "pg/catalog/object_store.h"
#include "pg/catalog/options.h"
#include "pg/compat.h"
#include "storage/storage.h"

/* An oid column of a cached catalog row; InvalidOid if there is no such row. */
static Oid
cached_oid(int cache, Oid key, AttrNumber column)
{
	return GetSysCacheOid1(cache, column, ObjectIdGetDatum(key));
}

/* By its handler, since a wrapper can be renamed, and others made with the same handler. */
bool
is_hudi_server(Oid server)
{
	Oid wrapper = cached_oid(FOREIGNSERVEROID, server, Anum_pg_foreign_server_srvfdw);
	char *handler = get_func_name(
		cached_oid(FOREIGNDATAWRAPPEROID, wrapper, Anum_pg_foreign_data_wrapper_fdwhandler));

	if (handler == NULL)
		return false;

	bool is_ours = strcmp(handler, "hudi_fdw_handler") == 0;

	pfree(handler);
	return is_ours;
}

bool
is_hudi_foreign_table(Oid relid)
{
	return get_rel_relkind(relid) == RELKIND_FOREIGN_TABLE &&
		   is_hudi_server(cached_oid(FOREIGNTABLEREL, relid, Anum_pg_foreign_table_ftserver));
}

/* The DDL hook lets a Hudi foreign table be a partition of nothing but its front. */
Oid
foreign_table_behind(Oid relid)
{
	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
		return InvalidOid;

	Oid partition = get_default_partition_oid(relid);

	return is_hudi_foreign_table(partition) ? partition : InvalidOid;
}

Oid
hudi_foreign_table_of(Oid relid)
{
	return is_hudi_foreign_table(relid) ? relid : foreign_table_behind(relid);
}

Oid
user_table_of(Oid foreign_relid)
{
	return get_rel_relispartition(foreign_relid) ? get_partition_parent(foreign_relid, true)
												 : foreign_relid;
}

bool
is_plain_parquet_table(Oid foreign_relid)
{
	return options_parse(GetForeignTable(foreign_relid)->options)->table.is_plain_parquet;
}

static Oid
require_hudi_table(Oid relid, AclMode needed)
{
	const char *name = get_rel_name(relid);

	if (name == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid));

	Oid foreign_relid = hudi_foreign_table_of(relid);
	ObjectType kind = get_relkind_objtype(get_rel_relkind(relid));

	if (!OidIsValid(foreign_relid))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a Hudi table", name));
	if (is_plain_parquet_table(foreign_relid))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a Hudi table", name),
				errdetail("It is made of plain Parquet files."));

	/* An OID reaches the foreign table without any right to its schema. */
	Oid user_relid = user_table_of(foreign_relid);

	if (needed == 0 && !object_ownercheck(RelationRelationId, user_relid, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, kind, name);
	if (needed != 0 && pg_class_aclcheck(user_relid, GetUserId(), needed) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, kind, name);
	return foreign_relid;
}

Relation
hudi_table_open(Oid relid, LOCKMODE lock, AclMode needed)
{
	/* Checked first so that strangers cannot queue for the lock, and again after the wait. */
	require_hudi_table(relid, needed);
	LockRelationOid(relid, lock);
	return table_open(require_hudi_table(relid, needed), lock);
}

Relation
hudi_table_open_argument(FunctionCallInfo fcinfo, LOCKMODE lock)
{
	const char *procedure = psprintf("%s()", get_func_name(fcinfo->flinfo->fn_oid));

	/* A procedure cannot be declared strict. */
	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the table must not be null"));
	PreventCommandIfReadOnly(procedure);
	return hudi_table_open(PG_GETARG_OID(0), lock, 0);
}

Oid
table_owner_of(Oid relid)
{
	return cached_oid(RELOID, relid, Anum_pg_class_relowner);
}

static Location
locate(const ForeignTable *table, const DeclaredOptions *declared)
{
	if (declared->location == NULL)
		ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
				errmsg("Hudi table \"%s\" has no location", get_rel_name(table->relid)));
	return location_resolve(table->serverid, declared->location);
}

static void
refuse_plain_parquet(const DeclaredOptions *declared, const char *name)
{
	if (declared->table.is_plain_parquet)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot change table \"%s\", which is made of plain Parquet files", name),
				errhint("Copy its rows with CREATE TABLE ... USING hudi AS SELECT."));
}

TableOptions *
table_options_of(Oid foreign_relid, bool for_writing)
{
	const ForeignTable *table = GetForeignTable(foreign_relid);
	DeclaredOptions *declared = options_parse(table->options);
	Location location = locate(table, declared);
	const char *name = get_rel_name(foreign_relid);
	Oid owner = table_owner_of(foreign_relid);

	if (for_writing)
		refuse_plain_parquet(declared, name);
	location_require_access(&location, owner, for_writing, name);
	location_require_current(&location, name);
	declared->table.location = location.path;
	if (for_writing && declared->lock_folder != NULL)
	{
		Location lock = location_resolve(table->serverid, declared->lock_folder);

		location_require_access(&lock, owner, true, name);
		declared->table.lock_folder = lock.path;
	}
	return &declared->table;
}

char *
table_location_of(Oid foreign_relid)
{
	const ForeignTable *table = GetForeignTable(foreign_relid);
	char *path = locate(table, options_parse(table->options)).path;

	object_store_connect(path, table->serverid, table_owner_of(foreign_relid));
	return path;
}

bool
location_connect_by_table(const char *location)
{
	ListCell *cell;

	if (!storage_is_remote(location))
		return true;
	foreach(cell, hudi_tables_of_database())
	{
		Oid foreign_relid = hudi_foreign_table_of(lfirst_oid(cell));

		if (OidIsValid(foreign_relid) && strcmp(table_location_of(foreign_relid), location) == 0)
			return true;
	}
	return false;
}

Oid
internal_relation(const char *name)
{
	Oid relid = get_relname_relid(name, get_namespace_oid(INTERNAL_SCHEMA, true));

	if (!OidIsValid(relid))
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("relation \"%s.%s\" does not exist", INTERNAL_SCHEMA, name),
			errhint(
				"A transaction cannot both change a Hudi table and drop the extension hudi_fdw."));
	return relid;
}

void
internal_table_require_columns(Relation table, int count)
{
	if (RelationGetNumberOfAttributes(table) != count)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table \"%s.%s\" is of another version of hudi_fdw than the loaded library",
					   INTERNAL_SCHEMA, RelationGetRelationName(table)),
				errhint("Restart the server, and run ALTER EXTENSION hudi_fdw UPDATE."));
}

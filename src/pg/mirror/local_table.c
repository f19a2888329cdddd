/* Describing a table of this database. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_index.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "pg/acting_role.h"
#include "pg/compat.h"
#include "pg/mirror/local_table.h"

static void
note_problem(Definition *definition, char *problem, char *remedy)
{
	if (definition->problem != NULL)
		return;
	definition->problem = problem;
	definition->remedy = remedy;
}

static List *
index_column_names(Oid table, Oid index)
{
	HeapTuple row = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));
	List *names = NIL;

	for (int i = 0; row != NULL && i < ((Form_pg_index) GETSTRUCT(row))->indnkeyatts; i++)
		names = lappend(
			names, get_attname(table, ((Form_pg_index) GETSTRUCT(row))->indkey.values[i], false));
	return names;
}

static List *
key_of(Relation table)
{
	Oid index = RelationGetReplicaIndex(table);

	return index_column_names(RelationGetRelid(table),
							  OidIsValid(index) ? index : RelationGetPrimaryKeyIndex(table, false));
}

/* Whether the log has the old key of each row that is deleted, or gets a new one. */
static bool
logs_key(Relation leaf, const List *key)
{
	List *identity = index_column_names(RelationGetRelid(leaf), RelationGetReplicaIndex(leaf));
	ListCell *cell;

	foreach(cell, key)
		if (leaf->rd_rel->relreplident != REPLICA_IDENTITY_FULL &&
			!names_include(identity, lfirst(cell)))
			return false;
	return true;
}

static void
check_leaf(Definition *definition, Relation leaf, const List *key, bool has_children)
{
	const char *name = RelationGetRelationName(leaf);

	if (leaf->rd_rel->relkind != RELKIND_RELATION || !RelationIsPermanent(leaf) ||
		IsCatalogRelation(leaf))
		note_problem(definition,
					 psprintf("the rows of \"%s\" are not in the write-ahead log", name),
					 "Only ordinary, logged tables can be mirrored, and partitioned tables that "
					 "are made of those.");
	else if (has_children)
		note_problem(definition, psprintf("other tables inherit from \"%s\"", name),
					 "Mirror each of those, or use declarative partitioning.");
	else if (key == NIL)
		note_problem(definition, "it has no key",
					 "Give it a primary key that is not deferrable, or REPLICA IDENTITY USING "
					 "INDEX.");
	else if (!logs_key(leaf, key))
		note_problem(definition, psprintf("the replica identity of \"%s\" lacks the key", name),
					 "Set its REPLICA IDENTITY to DEFAULT.");
}

static char *
bound_stamp(Oid partition)
{
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(partition));
	bool is_null = true;
	Datum bound = row == NULL ? (Datum) 0
							  : SysCacheGetAttr(RELOID, row, Anum_pg_class_relpartbound, &is_null);

	return is_null ? NULL : TextDatumGetCString(DirectFunctionCall1(md5_text, bound));
}

static void
add_parts(Definition *definition, Oid id, Oid parent, const List *key)
{
	Relation table = RelationIdGetRelation(id);
	SourcePart *part = palloc0(sizeof(SourcePart));
	ListCell *cell;

	if (table == NULL)
		return;

	/* Writers may still reach a partition that is being detached. */
	List *children = find_inheritance_children_extended(id, false, NoLock, NULL, NULL);
	bool is_leaf = table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE;

	part->id = id;
	part->parent = parent;
	part->file = table->rd_rel->relfilenode;
	part->stamp = id == definition->id ? NULL : bound_stamp(id);
	definition->parts = lappend(definition->parts, part);
	if (is_leaf)
		check_leaf(definition, table, key, children != NIL);
	RelationClose(table);
	foreach(cell, is_leaf ? NIL : children)
		add_parts(definition, lfirst_oid(cell), id, key);
}

static SourceColumn *
describe_column(Form_pg_attribute attribute, const List *key)
{
	SourceColumn *column = palloc(sizeof(SourceColumn));

	*column = (SourceColumn){.name = pstrdup(NameStr(attribute->attname)),
							 .number = attribute->attnum,
							 .is_key = names_include(key, NameStr(attribute->attname)),
							 .is_sent = attribute->attgenerated != ATTRIBUTE_GENERATED_VIRTUAL,
							 .modifier = attribute->atttypmod,
							 .collation = attribute->attcollation};

	/* The source has checked a domain's constraints, and is free to change them. */
	column->type = getBaseTypeAndTypmod(attribute->atttypid, &column->modifier);
	if (type_is_array(column->type))
		column->dimensions = Max(attribute->attndims, 1);
	return column;
}

/* A partitioned table has none of its own. Those of its partitions that predate a column agree. */
static void
add_missing_values(Definition *definition, Oid leaf)
{
	Relation table = RelationIdGetRelation(leaf);
	TupleDesc description = RelationGetDescr(table);

	for (int i = 0; i < description->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(description, i);
		SourceColumn *column =
			attribute->atthasmissing
				? definition_column_named(definition, NameStr(attribute->attname))
				: NULL;
		bool is_null = true;
		Datum value = column != NULL ? getmissingattr(description, i + 1, &is_null) : (Datum) 0;
		Oid output;
		bool is_varlena;

		if (is_null || column->missing != NULL)
			continue;
		getTypeOutputInfo(column->type, &output, &is_varlena);
		column->missing = OidOutputFunctionCall(output, value);
	}
	RelationClose(table);
}

Definition *
local_table_describe(Oid id)
{
	if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(id)))
		return NULL;

	Relation table = RelationIdGetRelation(id);
	Definition *definition = palloc(sizeof(Definition));
	List *key = key_of(table);
	ListCell *cell;

	*definition = (Definition){.id = id,
							   .schema = get_namespace_name(RelationGetNamespace(table)),
							   .name = pstrdup(RelationGetRelationName(table)),
							   .attribute_count = RelationGetNumberOfAttributes(table)};
	for (int i = 0; i < definition->attribute_count; i++)
		if (!TupleDescAttr(RelationGetDescr(table), i)->attisdropped)
			definition->columns =
				lappend(definition->columns,
						describe_column(TupleDescAttr(RelationGetDescr(table), i), key));
	RelationClose(table);
	add_parts(definition, id, InvalidOid, key);
	if (key == NIL)
		note_problem(definition, "it has no key", "Give it a primary key that is not deferrable.");
	foreach(cell, definition->parts)
		add_missing_values(definition, ((SourcePart *) lfirst(cell))->id);
	return definition;
}

/*
 * Loading a partition key calls the immutable functions in it, which must not get a worker's
 * rights. It stays loaded for as long as the table is open.
 */
static Relation
open_with_partition_key(Oid id)
{
	Relation table = table_open(id, AccessShareLock);
	OuterRole outer = acting_role_begin(table->rd_rel->relowner, 0);

	/* While decoding, this is the catalog's snapshot, and no other is active. */
	PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
	(void) RelationGetPartitionKey(table);
	PopActiveSnapshot();
	acting_role_end(outer);
	return table;
}

static char *
bound_of(Oid partition)
{
	List *ancestors = NIL;
	ListCell *cell;

	foreach(cell, get_partition_ancestors(partition))
		ancestors = lappend(ancestors, open_with_partition_key(lfirst_oid(cell)));

	LOCAL_FCINFO(call, 1);
	InitFunctionCallInfoData(*call, NULL, 1, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){.value = ObjectIdGetDatum(partition)};

	Datum bound = pg_get_partition_constraintdef(call);

	foreach(cell, ancestors)
		table_close(lfirst(cell), NoLock);
	return call->isnull ? NULL : TextDatumGetCString(bound);
}

void
local_table_add_bounds(Definition *definition)
{
	ListCell *cell;

	for_each_from(cell, definition->parts, 1)
		((SourcePart *) lfirst(cell))->bound = bound_of(((SourcePart *) lfirst(cell))->id);
}

Definition *
local_table_find(const Definition *last)
{
	Oid id = SearchSysCacheExists1(RELOID, ObjectIdGetDatum(last->id))
				 ? last->id
				 : get_relname_relid(last->name, get_namespace_oid(last->schema, true));
	Definition *definition = NULL;

	if (OidIsValid(id))
	{
		LockRelationOid(id, AccessShareLock);
		(void) find_all_inheritors(id, AccessShareLock, NULL);
		definition = local_table_describe(id);
	}
	if (definition == NULL)
		return definition_gone(last, "it has been dropped");
	definition_inherit(definition, last);
	local_table_add_bounds(definition);
	return definition;
}

static bool
may_read(const Definition *definition, Oid role)
{
	bool is_gone = false;
	ListCell *cell;

	if (pg_class_aclcheck_ext(definition->id, role, ACL_SELECT, &is_gone) == ACLCHECK_OK || is_gone)
		return true;
	foreach(cell, definition_mirrored_columns(definition))
		if (pg_attribute_aclcheck_ext(definition->id,
									  (AttrNumber) ((SourceColumn *) lfirst(cell))->number, role,
									  ACL_SELECT, &is_gone) != ACLCHECK_OK &&
			!is_gone)
			return false;
	return true;
}

void
local_table_require_rights(const Definition *definition, Oid role)
{
	const char *role_name = GetUserNameFromId(role, false);

	if (!superuser_arg(role) && !has_rolreplication(role))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("role \"%s\" may not use replication slots", role_name),
				errhint("Give the mirror's owner the attribute REPLICATION."));
	if (!may_read(definition, role))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for table %s", definition->name),
				errhint("Grant \"%s\" SELECT on the mirrored columns.", role_name));
	if (check_enable_rls(definition->id, role, true) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("row security limits what role \"%s\" may read of table %s", role_name,
					   definition->name),
				errhint("A mirror has every row, so its owner must bypass row security."));
}

/* Making a front and its foreign table, and keeping the two alike. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_foreign_table.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "common/hashfn.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/lock.h"
#include "utils/acl.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/acting_role.h"
#include "pg/catalog/column_name.h"
#include "pg/ddl/columns.h"
#include "pg/ddl/guards.h"
#include "pg/ddl/pair.h"
#include "pg/ddl/utility.h"

/*
 * Another engine may store a key twice. PostgreSQL draws no conclusion from a deferrable key, such
 * as that grouping by it gives single rows.
 */
void
pair_qualify_primary_key(const Declaration *declaration, Constraint *primary_key)
{
	primary_key->deferrable = declaration->stored != NULL && !declaration->config.created_by_us;
}

Constraint *
pair_implied_primary_key(const Declaration *declaration, List *columns)
{
	NameList unique = declaration->unique;
	Constraint *primary_key = makeNode(Constraint);

	if (unique.count == 0 || declaration->never_null.count < unique.count)
		return NULL;
	primary_key->contype = CONSTR_PRIMARY;
	primary_key->location = -1;
	pair_qualify_primary_key(declaration, primary_key);
	for (int i = 0; i < unique.count; i++)
	{
		const ColumnDef *column = columns_find(columns, column_name_for(unique.names[i]));

		if (column == NULL)
			return NULL;
		primary_key->keys = lappend(primary_key->keys, makeString(column->colname));
	}
	return primary_key;
}

static Node *
is_null_test(List *fields)
{
	ColumnRef *reference = makeNode(ColumnRef);
	NullTest *test = makeNode(NullTest);

	reference->fields = fields;
	reference->location = test->location = -1;
	test->arg = (Expr *) reference;
	test->nulltesttype = IS_NULL;
	return (Node *) test;
}

/*
 * A primary key must include the partition key, so a keyed front takes a key column. A keyless one
 * takes its whole row, which ties no column down. Neither may involve a generated column.
 */
PartitionElem *
pair_partition_key(const char *name, List *columns, const Constraint *primary_key)
{
	PartitionElem *key = makeNode(PartitionElem);
	List *candidates = primary_key == NULL ? columns : NIL;
	List *plain = NIL;
	ListCell *cell;

	foreach(cell, primary_key == NULL ? NIL : primary_key->keys)
	{
		const ColumnDef *column = columns_find(columns, strVal(lfirst(cell)));

		if (column == NULL || strcmp(column->colname, strVal(lfirst(cell))) != 0)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("column \"%s\" named in key does not exist", strVal(lfirst(cell))));
		candidates = lappend(candidates, (void *) column);
	}
	foreach(cell, candidates)
	{
		if (!lfirst_node(ColumnDef, cell)->generated)
			plain = lappend(plain, lfirst_node(ColumnDef, cell)->colname);
	}
	if (plain == NIL)
		refuse_for_table(name, "a key or row of generated columns alone",
						 "Include a column that is not generated.");
	key->location = -1;
	if (primary_key != NULL)
		key->name = linitial(plain);
	else if (list_length(plain) < list_length(columns))
		key->expr = is_null_test(list_make1(makeString(linitial(plain))));
	else
		key->expr = is_null_test(list_make2(makeString(pstrdup(name)), makeNode(A_Star)));
	return key;
}

/*
 * Fronts in different schemas may share a name. The lock, which is never waited for, keeps two
 * transactions from both finding the name free.
 */
static bool
reserve_internal_name(const char *name)
{
	Oid schema = get_namespace_oid(INTERNAL_SCHEMA, false);
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, ForeignTableRelationId,
					   hash_bytes((const unsigned char *) name, (int) strlen(name)), 0);
	if (LockAcquire(&tag, ExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return false;
	AcceptInvalidationMessages();
	return !OidIsValid(get_relname_relid(name, schema));
}

static char *
choose_internal_name(Oid front)
{
	char *front_name = get_rel_name(front);
	char *name = front_name;

	for (int suffix = 1; !reserve_internal_name(name); suffix++)
		name = makeObjectName(front_name, NULL, psprintf("%d", suffix));
	return name;
}

/* Nobody has rights in the internal schema. No expression of the user's is evaluated in here. */
static Oid
define_partition(CreateStmt *statement, Oid owner)
{
	OuterRole outer = acting_role_begin(BOOTSTRAP_SUPERUSERID, 0);
	Oid relid = DefineRelation(statement, RELKIND_FOREIGN_TABLE, owner, NULL, "").objectId;

	acting_role_end(outer);
	return relid;
}

void
pair_complete(Oid front, Oid server, List *options, Constraint *primary_key)
{
	CreateForeignTableStmt *statement = makeNode(CreateForeignTableStmt);
	CreateStmt *table = &statement->base;

	table->relation = makeRangeVar(INTERNAL_SCHEMA, choose_internal_name(front), -1);
	table->inhRelations = list_make1(
		makeRangeVar(get_namespace_name(get_rel_namespace(front)), get_rel_name(front), -1));
	table->partbound = makeNode(PartitionBoundSpec);
	table->partbound->is_default = true;
	table->partbound->location = -1;
	statement->servername = GetForeignServer(server)->servername;
	statement->options = options;
	CreateForeignTable(statement, define_partition(table, table_owner_of(front)));
	pair_tie_to_server(front, server);
	pair_follow_access(front);
	if (primary_key == NULL)
		return;

	AlterTableCmd *command = makeNode(AlterTableCmd);

	/* With ONLY, PostgreSQL asks no index of the partition, and marks the front's as invalid. */
	command->subtype = AT_AddConstraint;
	command->def = (Node *) primary_key;
	utility_alter_table(front, list_make1(command), false);
}

void
pair_tie_to_server(Oid front, Oid server)
{
	ObjectAddress dependent;
	ObjectAddress referenced;

	ObjectAddressSet(dependent, RelationRelationId, front);
	ObjectAddressSet(referenced, ForeignServerRelationId, server);
	deleteDependencyRecordsForClass(RelationRelationId, front, ForeignServerRelationId,
									DEPENDENCY_NORMAL);
	recordDependencyOn(&dependent, &referenced, DEPENDENCY_NORMAL);
	CommandCounterIncrement();
}

void
pair_follow_name(Oid front)
{
	Oid foreign_relid = foreign_table_behind(front);

	if (strcmp(get_rel_name(foreign_relid), get_rel_name(front)) != 0)
		RenameRelationInternal(foreign_relid, choose_internal_name(front), true, false);
}

static bool
has_row_security(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	bool is_enabled = table->rd_rel->relrowsecurity;

	table_close(table, NoLock);
	return is_enabled;
}

static void
forget_grantees(Relation classes, HeapTuple row)
{
	Form_pg_class form = (Form_pg_class) GETSTRUCT(row);
	bool is_null;
	Datum privileges = heap_getattr(row, Anum_pg_class_relacl, RelationGetDescr(classes), &is_null);
	Oid *members = NULL;
	int count = is_null ? 0 : aclmembers(DatumGetAclP(privileges), &members);

	updateAclDependencies(RelationRelationId, form->oid, 0, form->relowner, count, members, 0,
						  NULL);
}

/*
 * pg_stats and the planner give out the foreign table's statistics by its own privileges and row
 * security. Default privileges would stay on it after a REVOKE on the front, so it keeps none. No
 * statement can give a foreign table row security, and no query heeds it there, but pg_stats does.
 */
static void
shield_foreign_table(Oid foreign_relid, bool row_security_applies)
{
	Relation classes = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(foreign_relid));
	Datum values[Natts_pg_class] = {[Anum_pg_class_relrowsecurity - 1] =
										BoolGetDatum(row_security_applies)};
	bool nulls[Natts_pg_class] = {[Anum_pg_class_relacl - 1] = true};
	bool replaces[Natts_pg_class] = {[Anum_pg_class_relrowsecurity - 1] = true,
									 [Anum_pg_class_relacl - 1] = true};

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for relation %u", foreign_relid);
	if (((Form_pg_class) GETSTRUCT(row))->relrowsecurity != row_security_applies ||
		!heap_attisnull(row, Anum_pg_class_relacl, NULL))
	{
		forget_grantees(classes, row);
		CatalogTupleUpdate(
			classes, &row->t_self,
			heap_modify_tuple(row, RelationGetDescr(classes), values, nulls, replaces));
	}
	table_close(classes, RowExclusiveLock);
}

void
pair_follow_access(Oid front)
{
	ATExecChangeOwner(foreign_table_behind(front), table_owner_of(front), true,
					  AccessExclusiveLock);
	CommandCounterIncrement();
	shield_foreign_table(foreign_table_behind(front), has_row_security(front));
	CommandCounterIncrement();
}

/*
 * Files hold an enum's labels and a composite's field names, where a heap holds OIDs and positions.
 * And PostgreSQL checks a domain's new constraint only against heaps.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "pg/catalog/hudi_table.h"
#include "pg/types/type_guard.h"

#define HINT_NEW_TYPE "Make a new type, and copy the values to a column or a table that has it."

/* The foreign table of a Hudi table that has the type somewhere in a column, or InvalidOid. */
static Oid
find_table_using(Oid type)
{
	Relation dependencies = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	Oid found = InvalidOid;
	HeapTuple tuple;

	check_stack_depth();
	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(TypeRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(type));

	SysScanDesc scan =
		systable_beginscan(dependencies, DependReferenceIndexId, true, NULL, 2, keys);

	while (!OidIsValid(found) && HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend user = (Form_pg_depend) GETSTRUCT(tuple);

		if (user->classid == TypeRelationId)
			found = find_table_using(user->objid);
		else if (user->classid != RelationRelationId || user->objsubid <= 0)
			continue;
		else if (is_hudi_foreign_table(user->objid))
			found = user->objid;
		else if (OidIsValid(get_rel_type_id(user->objid)))
			found = find_table_using(get_rel_type_id(user->objid));
	}
	systable_endscan(scan);
	table_close(dependencies, AccessShareLock);
	return found;
}

static void
refuse_if_used(Oid type, const char *action, const char *hint)
{
	Oid table = OidIsValid(type) ? find_table_using(type) : InvalidOid;

	if (OidIsValid(table))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot %s type %s, because Hudi table \"%s\" uses it", action,
					   format_type_be(type), get_rel_name(user_table_of(table))),
				errhint("%s", hint));
}

static Oid
type_named(List *name)
{
	return LookupTypeNameOid(NULL, makeTypeNameFromNameList(name), true);
}

static void
guard_fields(const RangeVar *name)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);

	if (OidIsValid(relid))
		refuse_if_used(get_rel_type_id(relid), "change the fields of", HINT_NEW_TYPE);
}

static void
guard_alter_table(const AlterTableStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		AlterTableType action = lfirst_node(AlterTableCmd, cell)->subtype;

		if (action == AT_AddColumn || action == AT_DropColumn || action == AT_AlterColumnType)
			guard_fields(statement->relation);
	}
}

static bool
validates_values(const AlterDomainStmt *statement)
{
	if (statement->subtype == 'C')
		return !((const Constraint *) statement->def)->skip_validation;
	return statement->subtype == 'O' || statement->subtype == 'V';
}

void
guard_types_in_use(Node *statement)
{
	if (IsA(statement, AlterTableStmt))
		guard_alter_table((AlterTableStmt *) statement);
	else if (IsA(statement, RenameStmt))
	{
		const RenameStmt *rename = (RenameStmt *) statement;

		if (rename->renameType == OBJECT_ATTRIBUTE || rename->renameType == OBJECT_COLUMN)
			guard_fields(rename->relation);
	}
	else if (IsA(statement, AlterEnumStmt) && ((AlterEnumStmt *) statement)->oldVal != NULL)
		refuse_if_used(type_named(((AlterEnumStmt *) statement)->typeName), "rename a value of",
					   "Add the new value, and update the rows that have the old one.");
	else if (IsA(statement, AlterDomainStmt) && validates_values((AlterDomainStmt *) statement))
		refuse_if_used(type_named(((AlterDomainStmt *) statement)->typeName),
					   "validate a constraint of",
					   "Check the rows with a query, and add a CHECK constraint as NOT VALID.");
}

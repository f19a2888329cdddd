/* ALTER TABLE, where it concerns a Hudi table. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "foreign/foreign.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/compat.h"
#include "pg/ddl/alter_columns.h"
#include "pg/ddl/columns.h"
#include "pg/ddl/guards.h"
#include "pg/ddl/pair.h"
#include "pg/ddl/row_rules.h"
#include "pg/ddl/utility.h"
#include "pg/mirror/mirror.h"
#include "pg/services/table_events.h"

typedef struct Alteration
{
	Oid relid; /* the one that the statement names */
	Oid foreign_relid;
	const char *name;
	AlterTableStmt *statement; /* what is left for PostgreSQL to do */
	List *options;             /* as they are to be */
	bool changes_options;
	bool names_services;
} Alteration;

static bool
attribute_numbers_match(Relation first, Relation second)
{
	int count = RelationGetNumberOfAttributes(first);

	if (count != RelationGetNumberOfAttributes(second))
		return false;
	for (int i = 0; i < count; i++)
	{
		if (strcmp(NameStr(TupleDescAttr(RelationGetDescr(first), i)->attname),
				   NameStr(TupleDescAttr(RelationGetDescr(second), i)->attname)) != 0)
			return false;
	}
	return true;
}

/* Whether this is how a dump puts a pair together again. */
static bool
restores_pair(const RangeVar *parent_name, const PartitionCmd *attach)
{
	Oid foreign_relid = hudi_table_named(attach->name);

	if (!is_hudi_foreign_table(foreign_relid) || !attach->bound->is_default ||
		get_rel_namespace(foreign_relid) != get_namespace_oid(INTERNAL_SCHEMA, true))
		return false;

	Relation parent = table_openrv(parent_name, ShareUpdateExclusiveLock);
	Relation child = table_open(foreign_relid, AccessShareLock);
	bool fits = !parent->rd_rel->relispartition &&
				find_inheritance_children(RelationGetRelid(parent), NoLock) == NIL &&
				attribute_numbers_match(parent, child);

	table_close(child, NoLock);
	table_close(parent, NoLock);
	return fits;
}

static bool
attach_partition(const UtilityCall *call, const AlterTableStmt *statement,
				 const PartitionCmd *attach)
{
	if (!restores_pair(statement->relation, attach))
	{
		guard_inheritance(attach->name);
		return false;
	}
	utility_run(call, copyObject((Node *) statement));

	Oid front = RangeVarGetRelid(statement->relation, NoLock, false);

	pair_tie_to_server(front, GetForeignTable(foreign_table_behind(front))->serverid);
	pair_follow_access(front);
	return true;
}

/* The table is not ours, but the statement may tie it to one that is. */
static bool
alter_other_table(const UtilityCall *call, const AlterTableStmt *statement)
{
	ListCell *cell;
	ListCell *inner;

	foreach(cell, statement->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);

		switch (command->subtype)
		{
			case AT_AttachPartition:
				return attach_partition(call, statement, (PartitionCmd *) command->def);
			case AT_AddInherit:
				guard_inheritance((RangeVar *) command->def);
				break;
			case AT_AddConstraint:
				guard_reference((Constraint *) command->def);
				break;
			case AT_AddColumn:
				foreach(inner, ((ColumnDef *) command->def)->constraints)
					guard_reference(lfirst(inner));
				break;
			case AT_SetAccessMethod:
				if (is_hudi_access_method(command->name))
					refuse_for_table(statement->relation->relname, "SET ACCESS METHOD",
									 "Copy the rows with CREATE TABLE ... USING hudi AS SELECT.");
				break;
			default:
				break;
		}
	}
	return false;
}

/* InvalidOid if there is none. */
static Oid
primary_key_of(Oid relid)
{
	Oid constraint;

	get_primary_key_attnos(relid, true, &constraint);
	return constraint;
}

/* A dump adds the front's primary key last, perhaps while the files are missing. */
static void
check_new_constraint(const Alteration *alteration, const Constraint *constraint)
{
	if (constraint->contype == CONSTR_PRIMARY && utility_is_restoring())
		return;
	guard_constraint(alteration->name, constraint);
	if (constraint->contype != CONSTR_PRIMARY || OidIsValid(primary_key_of(alteration->relid)))
		return;

	const Declaration *declaration = declaration_for_existing(alteration->foreign_relid);

	if (declaration->unique.count == 0 || alteration->relid == alteration->foreign_relid ||
		alteration->statement->relation->inh)
		refuse_for_table(alteration->name, "adding a primary key", HINT_FIXED_LAYOUT);
	declaration_check_primary_key(declaration, constraint->keys);
}

static void
check_nullable_column(const Alteration *alteration, const char *column)
{
	AttrNumber attribute = get_attnum(alteration->relid, column);
	const Declaration *declaration = declaration_for_existing(alteration->foreign_relid);

	if (attribute > 0 && bms_is_member(attribute, columns_required(declaration, alteration->relid)))
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("column \"%s\" of Hudi table \"%s\" cannot hold nulls", column,
					   alteration->name),
				errdetail("It is part of the key, or the stored schema requires a value."));
}

/* A restore with --clean drops the primary key before the table. */
static void
check_dropped_constraint(const Alteration *alteration, const char *name)
{
	Oid constraint = get_relation_constraint_oid(alteration->relid, name, true);

	if (OidIsValid(constraint) && constraint == primary_key_of(alteration->relid) &&
		!utility_is_restoring())
		refuse_for_table(alteration->name, "dropping the primary key", HINT_FIXED_LAYOUT);

	AttrNumber column = column_of_not_null_constraint(constraint);

	if (column != InvalidAttrNumber)
		check_nullable_column(alteration, get_attname(alteration->relid, column, false));
}

/* A mirror gives its target the source's columns, and checks no constraint. */
static void
guard_mirror(const Alteration *alteration, const AlterTableCmd *command)
{
	AlterTableType type = command->subtype;

	if (type == AT_AddColumn || type == AT_DropColumn || type == AT_AlterColumnType ||
		type == AT_SetNotNull || type == AT_AddConstraint || command_sets_expression(command))
		mirror_guard_target(user_table_of(alteration->foreign_relid),
							"change the columns or constraints of");
}

static void
guard_command(const Alteration *alteration, const AlterTableCmd *command)
{
	const char *name = alteration->name;

	switch (command->subtype)
	{
		case AT_AddOf:
			refuse_for_table(name, "a typed table", "Leave out OF.");
		case AT_SetUnLogged:
			refuse_for_table(name, "SET UNLOGGED", HINT_ALWAYS_DURABLE);
		case AT_SetTableSpace:
		case AT_SetAccessMethod:
			refuse_for_table(name, "changing the tablespace or access method",
							 "Copy the rows with CREATE TABLE ... AS SELECT.");
		case AT_AttachPartition:
		case AT_DetachPartition:
		case AT_DetachPartitionFinalize:
		case AT_AddInherit:
			guard_inheritance(alteration->statement->relation);
			break;
		case AT_AddConstraint:
			check_new_constraint(alteration, castNode(Constraint, command->def));
			break;
		case AT_DropConstraint:
			check_dropped_constraint(alteration, command->name);
			break;
		case AT_DropNotNull:
			check_nullable_column(alteration, command->name);
			break;
		default:
			break;
	}
}

/* The rules of ALTER ... OPTIONS, which unlike SET and RESET minds what is there already. */
static void
check_option_action(const Alteration *alteration, const DefElem *option)
{
	bool exists = options_get(alteration->options, option->defname) != NULL;
	bool adds = option->defaction == DEFELEM_ADD || option->defaction == DEFELEM_UNSPEC;

	if (adds && exists)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("option \"%s\" provided more than once", option->defname));
	if (!adds && !exists)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("option \"%s\" not found", option->defname));
}

/* False if the command is not about options. */
static bool
take_option_command(Alteration *alteration, const AlterTableCmd *command)
{
	AlterTableType type = command->subtype;
	ListCell *cell;

	if (type != AT_SetRelOptions && type != AT_ResetRelOptions && type != AT_GenericOptions)
		return false;
	foreach(cell, options_normalize((List *) command->def))
	{
		DefElem *option = lfirst(cell);
		bool removes = type == AT_ResetRelOptions || option->defaction == DEFELEM_DROP;

		options_require_known(option->defname);
		alteration->names_services |= strcmp(option->defname, "services") == 0;
		if (type == AT_GenericOptions)
			check_option_action(alteration, option);
		alteration->options = options_set(alteration->options, option->defname,
										  removes ? NULL : defGetString(option));
	}
	alteration->changes_options = true;
	return true;
}

static void
store_options(const Alteration *alteration)
{
	static const char *const fixed[] = {"location", "record_key", "partition_by", "key_scope"};
	List *before = options_normalize(GetForeignTable(alteration->foreign_relid)->options);

	for (size_t i = 0; i < COUNT_OF(fixed); i++)
	{
		const char *was = options_get(before, fixed[i]);
		const char *now = options_get(alteration->options, fixed[i]);

		if (was == NULL ? now != NULL : now == NULL || strcmp(was, now) != 0)
			refuse_for_table(alteration->name, psprintf("changing option \"%s\"", fixed[i]),
							 i == 0 ? "Declare another table with the new location."
									: HINT_FIXED_LAYOUT);
	}

	bool was_plain_parquet = is_plain_parquet_table(alteration->foreign_relid);

	options_store(alteration->foreign_relid, alteration->options);
	if (is_plain_parquet_table(alteration->foreign_relid) != was_plain_parquet)
		refuse_for_table(alteration->name, "changing option \"format\"",
						 "Declare another table for those files.");
}

static void
alter_hudi_table(const UtilityCall *call, Alteration *alteration)
{
	AlterTableStmt *statement = alteration->statement;
	bool is_front = alteration->relid != alteration->foreign_relid;
	RowRules known = row_rules_of(alteration->foreign_relid);
	bool adds_key = false;
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);

		guard_mirror(alteration, command);
		guard_command(alteration, command);
		if (command_sets_expression(command))
			known = (RowRules){0};
		adds_key |= command->subtype == AT_AddConstraint &&
					((Constraint *) command->def)->contype == CONSTR_PRIMARY;
		if (take_option_command(alteration, command))
			statement->cmds = foreach_delete_current(statement->cmds, cell);
	}

	/* To users a pair is one table, so ONLY changes nothing. The key is the front's alone. */
	statement->relation->inh = !adds_key;

	const ColumnChanges *column_changes =
		column_changes_begin(alteration->foreign_relid, statement);

	utility_run(call, (Node *) statement);
	if (alteration->changes_options)
		store_options(alteration);
	if (column_changes != NULL)
		column_changes_finish(column_changes);
	else if (alteration->changes_options)
		columns_check(declaration_for_existing(alteration->foreign_relid), alteration->relid);
	if (is_front)
		pair_follow_access(alteration->relid);
	row_rules_validate(alteration->foreign_relid, known);
	if (alteration->changes_options)
		workers_hear_of_options(alteration->relid, alteration->names_services);
}

static LOCKMODE
lock_level(List *commands)
{
	ListCell *cell;

	foreach(cell, commands)
	{
		AlterTableType type = lfirst_node(AlterTableCmd, cell)->subtype;

		if (type == AT_SetRelOptions || type == AT_ResetRelOptions)
			return AccessExclusiveLock;
	}
	return AlterTableGetLockLevel(commands);
}

bool
alter_table(const UtilityCall *call, const AlterTableStmt *statement)
{
	if (!OidIsValid(hudi_table_named(statement->relation)))
		return alter_other_table(call, statement);

	AlterTableStmt *copy = copyObject(unconstify(AlterTableStmt *, statement));
	Oid relid = AlterTableLookupRelation(copy, lock_level(copy->cmds));
	Oid foreign_relid = hudi_foreign_table_of(relid);

	/* The name may mean another table after the wait for the lock. */
	if (!OidIsValid(foreign_relid))
		return alter_other_table(call, statement);
	alter_hudi_table(call,
					 &(Alteration){
						 .relid = relid,
						 .foreign_relid = foreign_relid,
						 .name = copy->relation->relname,
						 .statement = copy,
						 .options = options_normalize(GetForeignTable(foreign_relid)->options),
					 });
	return true;
}

bool
rename_table(const UtilityCall *call, const RenameStmt *statement)
{
	Oid relid = hudi_table_named(statement->relation);
	ObjectType what = statement->renameType;

	if (!OidIsValid(relid))
		return false;
	if (what == OBJECT_COLUMN || what == OBJECT_ATTRIBUTE)
		refuse_for_table(statement->relation->relname, "renaming a column",
						 "Other engines find a stored column by its name. Use a view, or add a "
						 "column, fill it and drop the old one.");
	if (what != OBJECT_TABLE && what != OBJECT_INDEX)
		return false;
	utility_run(call, copyObject((Node *) statement));
	if (OidIsValid(foreign_table_behind(relid)))
		pair_follow_name(relid);
	return true;
}

/*
 * ADD COLUMN, DROP COLUMN, and ALTER COLUMN with TYPE or SET EXPRESSION.
 *
 * PostgreSQL changes the catalog first, and the stored schema then follows the difference. Where
 * another engine has made the change already, only the declaration is left to change.
 */
#include "postgres.h"

#include "access/table.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/value_convert.h"
#include "pg/bridge.h"
#include "pg/catalog/column_name.h"
#include "pg/compat.h"
#include "pg/ddl/alter_columns.h"
#include "pg/ddl/column_fill.h"
#include "pg/ddl/columns.h"
#include "pg/ddl/drop.h"
#include "pg/ddl/front_key.h"
#include "pg/ddl/guards.h"
#include "pg/ddl/utility.h"
#include "pg/ddl/widening.h"
#include "pg/scan/source.h"
#include "pg/transaction/writer.h"

#define HINT_WIDENING                                                                              \
	"A type can only be widened. Add a column of the new type, fill it, and drop the old one."

struct ColumnChanges
{
	Oid foreign_relid;
	const char *table_name;
	TupleDesc before;
	FrontKey *released_key; /* or NULL */
	List *later_commands;   /* new defaults, which the rows that are already there must not get */
	List *regenerated;      /* attribute numbers of generated columns that have a new expression */
};

/* The stored schema, as it is to be. */
typedef struct Evolution
{
	MemPool *pool;
	const char *table_name;
	const KeyLayout *keys; /* as they were */
	const TableSchema *schema;
	int *origins;
	Oid relid;   /* as users name it */
	List *added; /* attribute numbers */
	List *fills;
} Evolution;

static bool
is_ordering_field(const TableVersion *version, int column)
{
	const NameList *fields = &version->config->ordering_fields;

	for (int i = 0; i < fields->count; i++)
		if (schema_find(version->schema, fields->names[i]) == column)
			return true;
	return false;
}

/* Tools spell out the cast that PostgreSQL would make anyway. */
static bool
is_plain_cast(const char *column, const ColumnDef *definition)
{
	const Node *value = definition->raw_default;

	if (IsA(value, TypeCast) && equal(((const TypeCast *) value)->typeName, definition->typeName))
		value = ((const TypeCast *) value)->arg;
	return IsA(value, ColumnRef) &&
		   equal(((const ColumnRef *) value)->fields, list_make1(makeString(pstrdup(column))));
}

/* Before 17 no identity column can be added to a front, but a column can be made one. */
static AlterTableCmd *
split_off_identity(ColumnDef *definition, ListCell *cell)
{
	AlterTableCmd *command = makeNode(AlterTableCmd);
	Constraint *not_null = makeNode(Constraint);

	command->subtype = AT_AddIdentity;
	command->name = definition->colname;
	command->def = lfirst(cell);
	not_null->contype = CONSTR_NOTNULL;
	not_null->location = -1;
	lfirst(cell) = not_null;
	return command;
}

/* Returns further commands that the column takes. */
static List *
guard_new_column(const ColumnChanges *changes, ColumnDef *definition)
{
	List *commands = NIL;
	ListCell *cell;

	foreach(cell, definition->constraints)
	{
		ConstrType type = lfirst_node(Constraint, cell)->contype;

		guard_constraint(changes->table_name, lfirst(cell));
		if (type == CONSTR_PRIMARY)
			refuse_for_table(changes->table_name, "adding a primary key", HINT_FIXED_LAYOUT);
		if (type == CONSTR_IDENTITY && !PARTITIONS_SHARE_IDENTITY &&
			get_attnum(changes->foreign_relid, definition->colname) == InvalidAttrNumber)
			commands = lappend(commands, split_off_identity(definition, cell));
	}
	return commands;
}

static void
guard_old_column(ColumnChanges *changes, const AlterTableCmd *command)
{
	if (is_plain_parquet_table(changes->foreign_relid))
		return;

	MemPool *pool = pool_create(pool_of_context(CurrentMemoryContext));
	const TableVersion *version = source_recent_version(
		pool, changes->foreign_relid, table_options_of(changes->foreign_relid, false));
	int column = column_name_find(version->schema, command->name);
	bool drops = command->subtype == AT_DropColumn;
	bool retypes = command->subtype == AT_AlterColumnType;
	ColumnDef *definition = (ColumnDef *) command->def;

	if (column >= 0 && drops && is_identity_column(version->keys, column))
		refuse_for_table(changes->table_name,
						 psprintf("dropping key or partition column \"%s\"", command->name),
						 HINT_FIXED_LAYOUT);
	if (column >= 0 && drops && is_ordering_field(version, column))
		refuse_for_table(changes->table_name,
						 psprintf("dropping ordering column \"%s\"", command->name),
						 "Other engines need it to write to the table.");
	if (command_sets_expression(command))
	{
		if (column >= 0 && is_identity_column(version->keys, column))
			refuse_for_table(
				changes->table_name,
				psprintf("a new expression for key or partition column \"%s\"", command->name),
				HINT_FIXED_LAYOUT);
		changes->regenerated = list_append_unique_int(
			changes->regenerated, get_attnum(changes->foreign_relid, command->name));
	}
	if (retypes && definition->raw_default != NULL)
	{
		if (!is_plain_cast(command->name, definition))
			refuse_for_table(changes->table_name, "ALTER COLUMN TYPE with USING", HINT_WIDENING);
		definition->raw_default = NULL;
	}
	if (retypes && changes->released_key == NULL)
		changes->released_key =
			front_key_release(user_table_of(changes->foreign_relid), command->name);
	pool_destroy(pool);
}

static void
put_off_new_defaults(ColumnChanges *changes, AlterTableStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->cmds)
	{
		AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_ColumnDefault && command->def != NULL)
		{
			changes->later_commands = lappend(changes->later_commands, command);
			statement->cmds = foreach_delete_current(statement->cmds, cell);
		}
	}
}

/* Those of the front, if there is one, since it alone keeps an array's dimensions. */
static TupleDesc
declared_columns(Oid foreign_relid)
{
	Relation table = table_open(user_table_of(foreign_relid), AccessShareLock);
	TupleDesc description = CreateTupleDescCopy(RelationGetDescr(table));

	table_close(table, NoLock);
	return description;
}

ColumnChanges *
column_changes_begin(Oid foreign_relid, AlterTableStmt *statement)
{
	ColumnChanges *changes = palloc(sizeof(ColumnChanges));
	bool changes_columns = false;
	ListCell *cell;

	*changes =
		(ColumnChanges){.foreign_relid = foreign_relid, .table_name = source_name(foreign_relid)};
	foreach(cell, statement->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_AddColumn)
			statement->cmds = list_concat(
				statement->cmds, guard_new_column(changes, castNode(ColumnDef, command->def)));
		else if (command->subtype == AT_DropColumn || command->subtype == AT_AlterColumnType ||
				 command_sets_expression(command))
			guard_old_column(changes, command);
		else
			continue;
		changes_columns = true;
	}
	if (!changes_columns)
		return NULL;

	changes->before = declared_columns(foreign_relid);
	put_off_new_defaults(changes, statement);
	return changes;
}

static ValueType
type_to_store(const Evolution *evolution, Form_pg_attribute attribute)
{
	Codec *codec = palloc(sizeof(Codec));

	codec_of_attribute(codec, evolution->table_name, attribute);
	return codec->stored;
}

static void
follow_drop(Evolution *evolution, int column)
{
	evolution->schema = schema_drop_column(evolution->pool, evolution->schema, column);
	memmove(&evolution->origins[column], &evolution->origins[column + 1],
			(size_t) (evolution->schema->count - column) * sizeof(int));
}

static void
follow_retype(Evolution *evolution, int column, Form_pg_attribute before, Form_pg_attribute after)
{
	ValueType stored = evolution->schema->fields[column].type;
	ValueType wanted = type_to_store(evolution, after);

	if (!codec_can_read(before->atttypid, before->atttypmod, stored))
		return;
	if (!type_change_widens(before, after))
		refuse_for_table(evolution->table_name,
						 psprintf("changing column \"%s\" from %s to %s", NameStr(after->attname),
								  format_type_with_typemod(before->atttypid, before->atttypmod),
								  format_type_with_typemod(after->atttypid, after->atttypmod)),
						 HINT_WIDENING);
	if (value_type_equal(wanted, stored) ||
		value_type_equal(wanted, type_to_store(evolution, before)) ||
		!value_type_converts(stored, wanted))
		return;

	/* Stored record keys and folder names must stay what the values would be spelled as. */
	if (is_identity_column(evolution->keys, evolution->origins[column]) &&
		(stored.kind != KIND_INT32 || wanted.kind != KIND_INT64))
		refuse_for_table(
			evolution->table_name,
			psprintf("this change to key or partition column \"%s\"", NameStr(after->attname)),
			HINT_FIXED_LAYOUT);
	evolution->schema = schema_retype_column(evolution->pool, evolution->schema, column, wanted);

	/* Hudi widens a float by way of its text, which gives another number than PostgreSQL's cast. */
	while (stored.kind == KIND_LIST)
		stored = stored.children[0].type;
	if (stored.kind == KIND_FLOAT)
		evolution->fills = fills_add_recast(evolution->fills, after, getBaseType(before->atttypid));
}

static void
follow_add(Evolution *evolution, Form_pg_attribute attribute)
{
	/* Nullable whatever the catalog says, since older files lack it. */
	Field field = {NameStr(attribute->attname), type_to_store(evolution, attribute), true};

	evolution->origins[evolution->schema->count] = -1;
	evolution->schema = schema_add_column(evolution->pool, evolution->schema, &field);
	evolution->added = lappend_int(evolution->added, attribute->attnum);
	evolution->fills = fills_add_default(evolution->fills, evolution->relid, attribute->attnum);
}

static void
follow_attribute(Evolution *evolution, Form_pg_attribute before, Form_pg_attribute after)
{
	if (before != NULL && before->attisdropped)
		return;

	int column =
		column_name_find(evolution->schema, NameStr((before != NULL ? before : after)->attname));

	if (before == NULL)
	{
		if (column < 0 && !after->attisdropped)
			follow_add(evolution, after);
	}
	else if (column >= META_COLUMN_COUNT && after->attisdropped)
		follow_drop(evolution, column);
	else if (column >= META_COLUMN_COUNT &&
			 (before->atttypid != after->atttypid || before->atttypmod != after->atttypmod))
		follow_retype(evolution, column, before, after);
}

static Evolution
evolve(MemPool *pool, const ColumnChanges *changes, TupleDesc after, const TableVersion *version)
{
	const TableSchema *stored = version->schema;
	Evolution evolution = {.pool = pool,
						   .relid = user_table_of(changes->foreign_relid),
						   .keys = version->keys,
						   .table_name = changes->table_name,
						   .schema = stored,
						   .origins = POOL_ARRAY(pool, int, stored->count + after->natts)};
	ListCell *cell;

	for (int column = 0; column < stored->count; column++)
		evolution.origins[column] = column;
	for (int i = 0; i < after->natts; i++)
		follow_attribute(&evolution,
						 i < changes->before->natts ? TupleDescAttr(changes->before, i) : NULL,
						 TupleDescAttr(after, i));
	foreach(cell, changes->regenerated)
		if (lfirst_int(cell) > 0 && !TupleDescAttr(after, lfirst_int(cell) - 1)->attisdropped)
			evolution.fills =
				fills_add_default(evolution.fills, evolution.relid, (AttrNumber) lfirst_int(cell));
	if (evolution.schema->count == META_COLUMN_COUNT)
		refuse_for_table(changes->table_name, "dropping the last column", "Use DROP TABLE.");
	return evolution;
}

static void
report_declared_columns(const ColumnChanges *changes, TupleDesc after, List *added)
{
	for (int i = changes->before->natts; i < after->natts; i++)
		if (!list_member_int(added, i + 1))
			ereport(
				NOTICE,
				errmsg("column \"%s\" of Hudi table \"%s\" is stored already, and keeps its values",
					   NameStr(TupleDescAttr(after, i)->attname), changes->table_name));
}

static void
follow_catalog(const ColumnChanges *changes)
{
	MemPool *pool = pool_create(pool_of_context(CurrentMemoryContext));
	Relation table = table_open(changes->foreign_relid, NoLock);
	TupleDesc after = declared_columns(changes->foreign_relid);
	const TableVersion *recent = source_recent_version(
		pool, changes->foreign_relid, table_options_of(changes->foreign_relid, false));
	Evolution evolution = evolve(pool, changes, after, recent);

	/* The first look took no lock, so that a declaration can follow a read-only table. */
	if (evolution.schema != recent->schema || evolution.fills != NIL)
	{
		const TableVersion *base = changes_base(writer_changes(table));

		evolution = evolve(pool, changes, after, base);
		if (evolution.schema != base->schema || changes->regenerated == NIL)
			writer_change_schema(table, evolution.schema, evolution.origins);
		if (evolution.fills != NIL)
			columns_fill(table, evolution.fills);
	}
	report_declared_columns(changes, after, evolution.added);
	table_close(table, NoLock);
	pool_destroy(pool);
}

void
column_changes_finish(const ColumnChanges *changes)
{
	Oid relid = user_table_of(changes->foreign_relid);

	drop_forget_lost_columns();
	if (changes->released_key != NULL)
		front_key_restore(changes->released_key);
	if (!is_plain_parquet_table(changes->foreign_relid))
		follow_catalog(changes);
	columns_check(declaration_for_existing(changes->foreign_relid), relid);
	if (changes->later_commands != NIL)
		utility_alter_table(relid, changes->later_commands, true);
}

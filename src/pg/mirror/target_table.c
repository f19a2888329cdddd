/* Statements on a mirror's target. */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "commands/defrem.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "pg/catalog/options.h"
#include "pg/ddl/widening.h"
#include "pg/mirror/obstacles.h"
#include "pg/mirror/target_table.h"
#include "pg/services/keeper.h"
#include "pg/transaction/writer.h"

/* Returns the number of rows. */
static uint64
run_sql(const char *sql)
{
	CommandCounterIncrement();
	if (SPI_connect() != SPI_OK_CONNECT || SPI_execute(sql, false, 0) < 0)
		elog(ERROR, "could not run %s", sql);

	uint64 rows = SPI_processed;

	SPI_finish();
	CommandCounterIncrement();
	return rows;
}

static char *
name_of(Oid table)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(table)),
									  get_rel_name(table));
}

static char *
type_clause(const SourceColumn *column)
{
	StringInfo sql = makeStringInfo();

	appendStringInfoString(
		sql, format_type_extended(column->type, column->modifier,
								  FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY));
	for (int dimension = 1; dimension < Min(column->dimensions, MAXDIM); dimension++)
		appendStringInfoString(sql, "[]");
	if (column->collation != get_typcollation(column->type))
		appendStringInfo(sql, " COLLATE %s", generate_collation_name(column->collation));
	return sql->data;
}

static void
append_item(StringInfo list, const char *item)
{
	appendStringInfo(list, "%s%s", list->len > 0 ? ", " : "", item);
}

static void
require_same_key(Oid target, const Definition *definition)
{
	Oid constraint;
	Bitmapset *stored = get_primary_key_attnos(target, true, &constraint);
	Bitmapset *wanted = NULL;
	ListCell *cell;

	foreach(cell, definition->columns)
	{
		const SourceColumn *column = lfirst(cell);

		if (column->is_key)
			wanted = bms_add_member(wanted, get_attnum(target, column->name) -
												FirstLowInvalidHeapAttributeNumber);
	}
	if (!bms_equal(stored, wanted))
		ereport(
			ERROR, errcode(ERRCODE_NEEDS_RESYNC),
			errmsg("the key of %s is not that of Hudi table \"%s\"",
				   definition_table_name(definition), get_rel_name(target)),
			errhint("A Hudi table keeps its key. Drop the target and create the mirror anew, or "
					"restore the source's key."));
}

static void
require_new_folder(Oid target)
{
	const char *location = table_location_of(hudi_foreign_table_of(target));
	Keeper keeper = keeper_of(location);

	if (!keeper_is(keeper, target) || !keeper.is_creator)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_FILE),
				errmsg("location \"%s\" already holds a Hudi table", location),
				errhint("A mirror needs a new folder."));
}

Oid
target_table_create(RangeVar *name, const Definition *definition, List *options)
{
	Oid schema = RangeVarGetCreationNamespace(name);
	StringInfo columns = makeStringInfo();
	StringInfo key = makeStringInfo();
	StringInfo with = makeStringInfo();
	ListCell *cell;

	foreach(cell, definition_mirrored_columns(definition))
	{
		const SourceColumn *column = lfirst(cell);

		append_item(columns,
					psprintf("%s %s", quote_identifier(column->name), type_clause(column)));
		if (column->is_key)
			append_item(key, quote_identifier(column->name));
	}
	if (options_get(options, "table_type") == NULL)
		options = options_set(options, "table_type", "mor");
	foreach(cell, options)
		append_item(with, psprintf("%s = %s", quote_identifier(lfirst_node(DefElem, cell)->defname),
								   quote_literal_cstr(defGetString(lfirst(cell)))));
	(void) run_sql(psprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s)) USING hudi WITH (%s)",
							quote_qualified_identifier(get_namespace_name(schema), name->relname),
							columns->data, key->data, with->data));

	Oid target = get_relname_relid(name->relname, schema);

	require_new_folder(target);
	require_same_key(target, definition);
	return target;
}

/* Returns whether the attribute stays. */
static bool
alter_attribute(StringInfo commands, Form_pg_attribute attribute, const Definition *definition)
{
	const char *name = NameStr(attribute->attname);
	const SourceColumn *column = definition_column_named(definition, name);

	if (column == NULL || !definition_mirrors(definition, column) ||
		column->dimensions != attribute->attndims ||
		!type_change_widens(attribute, &(FormData_pg_attribute){.atttypid = column->type,
																.atttypmod = column->modifier}))
	{
		append_item(commands, psprintf("DROP COLUMN %s", quote_identifier(name)));
		return false;
	}
	if (column->type != attribute->atttypid || column->modifier != attribute->atttypmod ||
		column->collation != attribute->attcollation)
		append_item(commands, psprintf("ALTER COLUMN %s TYPE %s", quote_identifier(name),
									   type_clause(column)));
	return true;
}

static void
alter_target(Oid target, const StringInfoData *commands)
{
	if (commands->len > 0)
		(void) run_sql(psprintf("ALTER TABLE %s %s", name_of(target), commands->data));
}

void
target_table_reshape(Oid target, const Definition *definition)
{
	Relation table = table_open(target, RowExclusiveLock);
	StringInfo changes = makeStringInfo();
	StringInfo additions = makeStringInfo();
	StringInfo defaults = makeStringInfo();
	List *kept = NIL;
	ListCell *cell;

	require_same_key(target, definition);
	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(table), i);

		if (!attribute->attisdropped && alter_attribute(changes, attribute, definition))
			kept = lappend(kept, pstrdup(NameStr(attribute->attname)));
	}
	table_close(table, NoLock);
	foreach(cell, definition_mirrored_columns(definition))
	{
		const SourceColumn *column = lfirst(cell);
		const char *name = quote_identifier(column->name);

		if (names_include(kept, column->name))
			continue;
		append_item(additions, psprintf("ADD COLUMN %s %s", name, type_clause(column)));
		if (column->missing == NULL)
			continue;
		appendStringInfo(additions, " DEFAULT %s", quote_literal_cstr(column->missing));
		append_item(defaults, psprintf("ALTER COLUMN %s DROP DEFAULT", name));
	}
	alter_target(target, changes);
	alter_target(target, additions);
	alter_target(target, defaults);
}

bool
target_table_is_empty(Oid target)
{
	return run_sql(psprintf("SELECT FROM %s LIMIT 1", name_of(target))) == 0;
}

void
target_table_delete(Oid target, const char *condition)
{
	if (condition != NULL)
	{
		(void) run_sql(psprintf("DELETE FROM %s WHERE %s", name_of(target), condition));
		return;
	}

	/* TRUNCATE would lock readers out. They keep the rows of their snapshots. */
	Relation table = table_open(hudi_foreign_table_of(target), RowExclusiveLock);

	writer_truncate(table);
	table_close(table, NoLock);
}

/* Questions to a source's definition, and what it inherits from an earlier one. */
#include "postgres.h"

#include "utils/builtins.h"

#include "pg/mirror/definition.h"

bool
names_include(const List *names, const char *name)
{
	ListCell *cell;

	foreach(cell, names)
		if (strcmp(lfirst(cell), name) == 0)
			return true;
	return false;
}

bool
texts_equal(const char *left, const char *right)
{
	return left == NULL || right == NULL ? left == right : strcmp(left, right) == 0;
}

void
definition_inherit(Definition *definition, const Definition *earlier)
{
	ListCell *cell;

	definition->exclusions = list_copy(earlier->exclusions);
	if (definition->id != earlier->id)
		return;
	definition->dropped = list_copy(earlier->dropped);
	foreach(cell, earlier->columns)
	{
		SourceColumn *was = lfirst(cell);
		SourceColumn *now = definition_column_numbered(definition, was->number);

		if (now == NULL)
		{
			if (definition->publishing != NULL)
				definition->dropped = lappend(definition->dropped, was->name);
			continue;
		}

		/* VACUUM FULL takes it out of the catalog. */
		now->missing = was->missing;

		/* A new name must not let a column into the lake. */
		if (names_include(earlier->exclusions, was->name) &&
			!names_include(definition->exclusions, now->name))
			definition->exclusions = lappend(definition->exclusions, now->name);
	}
}

Definition *
definition_gone(const Definition *last, const char *problem)
{
	Definition *gone = palloc(sizeof(Definition));

	*gone = *last;
	gone->is_gone = true;
	gone->problem = pstrdup(problem);
	gone->remedy = "Call hudi_mirror_drop to keep the target as a table of its own, or bring the "
				   "source back.";
	return gone;
}

char *
definition_table_name(const Definition *definition)
{
	return quote_qualified_identifier(definition->schema, definition->name);
}

bool
definition_is_partitioned(const Definition *definition)
{
	return !OidIsValid(((SourcePart *) linitial(definition->parts))->file);
}

bool
definition_mirrors(const Definition *definition, const SourceColumn *column)
{
	return column->is_sent && !names_include(definition->exclusions, column->name);
}

List *
definition_mirrored_columns(const Definition *definition)
{
	List *mirrored = NIL;
	ListCell *cell;

	foreach(cell, definition->columns)
		if (definition_mirrors(definition, lfirst(cell)))
			mirrored = lappend(mirrored, lfirst(cell));
	return mirrored;
}

SourceColumn *
definition_column_named(const Definition *definition, const char *name)
{
	ListCell *cell;

	foreach(cell, definition->columns)
		if (strcmp(((SourceColumn *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	return NULL;
}

SourceColumn *
definition_column_numbered(const Definition *definition, int number)
{
	ListCell *cell;

	foreach(cell, definition->columns)
		if (((SourceColumn *) lfirst(cell))->number == number)
			return lfirst(cell);
	return NULL;
}

SourcePart *
definition_part(const Definition *definition, Oid id)
{
	ListCell *cell;

	foreach(cell, definition->parts)
		if (((SourcePart *) lfirst(cell))->id == id)
			return lfirst(cell);
	return NULL;
}

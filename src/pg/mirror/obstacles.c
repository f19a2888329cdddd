/* Changes of a source that a mirror cannot follow. In doubt, it does not follow. */
#include "postgres.h"

#include "pg/ddl/widening.h"
#include "pg/mirror/obstacles.h"

static bool
is_remote(const Definition *definition)
{
	return definition->publishing != NULL;
}

/* By a rewrite of any kind, or by TRUNCATE. */
static bool
has_new_files(const Definition *before, const Definition *after)
{
	ListCell *cell;

	foreach(cell, after->parts)
	{
		const SourcePart *now = lfirst(cell);
		const SourcePart *was = definition_part(before, now->id);

		if (was != NULL && was->file != now->file)
			return true;
	}
	return false;
}

/* Rows may have come or gone that the stream does not tell of. */
static const char *
obstacle_in_rows(const Definition *before, const Definition *after)
{
	ListCell *cell;

	if (!texts_equal(before->publishing, after->publishing))
		return "its publication has been altered";
	if (before->routes != NULL && !texts_equal(before->routes, after->routes))
		return "some of its rows may have left or joined the publication";
	foreach(cell, after->parts)
	{
		const SourcePart *part = lfirst(cell);

		if (OidIsValid(part->file) && !part->began_empty &&
			definition_part(before, part->id) == NULL)
			return "a table that may have had rows has become its partition";
	}
	if (!is_remote(after) || !definition_is_partitioned(after))
		return NULL;
	foreach(cell, before->parts)
		if (definition_part(after, ((SourcePart *) lfirst(cell))->id) == NULL)
			return "one of its partitions has been dropped or detached";
	return has_new_files(before, after) ? "one of its partitions has been truncated or rewritten"
										: NULL;
}

static bool
has_same_type(const SourceColumn *was, const SourceColumn *now)
{
	return was->type == now->type && was->modifier == now->modifier &&
		   was->sent_type == now->sent_type && was->sent_modifier == now->sent_modifier &&
		   was->dimensions == now->dimensions;
}

static bool
is_widened(const SourceColumn *was, const SourceColumn *now)
{
	return was->dimensions == now->dimensions &&
		   type_change_widens(
			   &(FormData_pg_attribute){.atttypid = was->type, .atttypmod = was->modifier},
			   &(FormData_pg_attribute){.atttypid = now->type, .atttypmod = now->modifier});
}

static const char *
obstacle_in_old_column(const SourceColumn *was, const SourceColumn *now, bool is_rewritten)
{
	if (strcmp(was->name, now->name) != 0)
		return psprintf("column \"%s\" has been renamed to \"%s\"", was->name, now->name);
	if (was->is_sent != now->is_sent)
		return psprintf("column \"%s\" has joined or left the publication", now->name);
	if (!has_same_type(was, now) && (is_rewritten || !is_widened(was, now)))
		return psprintf("column \"%s\" has a new type", now->name);
	if (is_rewritten && !texts_equal(was->stamp, now->stamp))
		return psprintf("column \"%s\" has been altered, and the table rewritten", now->name);
	if (was->form != NULL &&
		(now->form == NULL || strncmp(was->form, now->form, strlen(was->form)) != 0))
		return psprintf("the type of column \"%s\" has been altered", now->name);
	return NULL;
}

/* Another server's stream names columns, so two that had one name cannot be told apart. */
static bool
may_have_namesake(const Definition *before, const Definition *after, const SourceColumn *added)
{
	for (int number = before->attribute_count + 1; is_remote(after) && number < added->number;
		 number++)
		if (definition_column_numbered(after, number) == NULL)
			return true;
	return definition_column_named(before, added->name) != NULL ||
		   names_include(before->dropped, added->name);
}

static const char *
obstacle_in_new_column(const Definition *before, const Definition *after, const SourceColumn *added,
					   bool is_rewritten)
{
	if (may_have_namesake(before, after, added))
		return psprintf("column \"%s\" may have replaced another of that name", added->name);
	if (is_rewritten && added->missing == NULL)
		return psprintf("column \"%s\" has been added, and the table rewritten", added->name);
	return NULL;
}

const char *
obstacle_in_columns(const Definition *before, const Definition *after)
{
	bool is_rewritten = has_new_files(before, after);
	const char *cause = NULL;
	ListCell *cell;

	foreach(cell, after->columns)
	{
		const SourceColumn *now = lfirst(cell);
		const SourceColumn *was = definition_column_numbered(before, now->number);

		if (was == NULL && definition_mirrors(after, now))
			cause = obstacle_in_new_column(before, after, now, is_rewritten);
		else if (was != NULL && (definition_mirrors(before, was) || definition_mirrors(after, now)))
			cause = obstacle_in_old_column(was, now, is_rewritten);
		if (cause != NULL)
			break;
	}
	return cause;
}

bool
change_shows_in_stream(const Definition *before, const Definition *after)
{
	ListCell *cell;

	if (after->is_gone)
		return true;
	if (after->problem != NULL || obstacle_in_rows(before, after) != NULL)
		return false;
	foreach(cell, definition_mirrored_columns(after))
	{
		const SourceColumn *now = lfirst(cell);
		const SourceColumn *was = definition_column_named(before, now->name);

		if (was == NULL ? !names_include(before->dropped, now->name) : !has_same_type(was, now))
			return true;
	}
	return false;
}

void
require_mirrorable(const Definition *definition)
{
	ListCell *cell;

	if (definition->problem != NULL)
		ereport(
			ERROR, errcode(ERRCODE_NEEDS_RESYNC),
			errmsg("cannot mirror %s: %s", definition_table_name(definition), definition->problem),
			definition->remedy != NULL ? errhint("%s", definition->remedy) : 0);
	foreach(cell, definition->columns)
	{
		const SourceColumn *column = lfirst(cell);

		if (column->is_key && !definition_mirrors(definition, column))
			ereport(ERROR, errcode(ERRCODE_NEEDS_RESYNC),
					errmsg("cannot mirror %s without its key column \"%s\"",
						   definition_table_name(definition), column->name),
					errhint("The column must be published, and not in exclude_columns."));
	}
}

void
report_obstacle(const Definition *definition, const char *cause)
{
	ereport(ERROR, errcode(ERRCODE_NEEDS_RESYNC),
			errmsg("cannot follow %s: %s", definition_table_name(definition), cause));
}

void
require_followable_rows(const Definition *before, const Definition *after)
{
	require_mirrorable(after);

	const char *cause = obstacle_in_rows(before, after);

	if (cause != NULL)
		report_obstacle(after, cause);
}

void
require_followable(const Definition *before, const Definition *after)
{
	require_followable_rows(before, after);

	const char *cause = obstacle_in_columns(before, after);

	if (cause != NULL)
		report_obstacle(after, cause);
}

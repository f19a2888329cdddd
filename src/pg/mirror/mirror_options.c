/* The options of mirrors. */
#include "postgres.h"

#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"

#include "pg/catalog/options.h"
#include "pg/mirror/mirror_options.h"

#define EXCLUDE_COLUMNS "exclude_columns"

void
require_argument(FunctionCallInfo fcinfo, int argument, const char *name)
{
	/* A procedure cannot be declared strict. */
	if (PG_ARGISNULL(argument))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the %s must not be null", name));
}

static char *
scalar_text(const char *option, const JsonbValue *value)
{
	if (value->type == jbvString)
		return pnstrdup(value->val.string.val, value->val.string.len);
	if (value->type == jbvBool)
		return value->val.boolean ? "true" : "false";
	if (value->type != jbvNumeric)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" must be a string, a number, a boolean or an array of those",
					   option));
	return DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric)));
}

static bool
is_array(const JsonbValue *value)
{
	return value->type == jbvBinary && JsonContainerIsArray(value->val.binary.data);
}

static List *
array_items(const char *option, const JsonbValue *array)
{
	List *items = NIL;

	for (uint32 i = 0; i < JsonContainerSize(array->val.binary.data); i++)
		items = lappend(
			items, scalar_text(option, getIthJsonbValueFromContainer(array->val.binary.data, i)));
	return items;
}

static char *
joined(const List *items)
{
	StringInfo text = makeStringInfo();
	ListCell *cell;

	foreach(cell, items)
		appendStringInfo(text, "%s%s", foreach_current_index(cell) > 0 ? "," : "",
						 (char *) lfirst(cell));
	return text->data;
}

/* As in other lists, spaces around an item and double quotes mean nothing. */
static List *
split(char *text)
{
	List *items = NIL;

	for (char *item; (item = strsep(&text, ",")) != NULL;)
	{
		char *end = item += strspn(item, " \t\r\n");

		for (const char *at = item; *at != '\0'; at++)
			if (*at != '"')
				*end++ = *at;
		while (end > item && strchr(" \t\r\n", end[-1]) != NULL)
			end--;
		*end = '\0';
		if (end > item)
			items = lappend(items, item);
	}
	return items;
}

static void
take_option(MirrorOptions *options, char *name, const JsonbValue *value)
{
	if (pg_strcasecmp(name, EXCLUDE_COLUMNS) == 0)
	{
		options->has_exclude = true;
		options->exclude = list_concat(options->exclude,
									   is_array(value) ? array_items(name, value)
													   : split(pstrdup(scalar_text(name, value))));
		return;
	}
	if (pg_strncasecmp(name, "exclu", strlen("exclu")) == 0)
		option_refuse_unknown(name, list_make1(EXCLUDE_COLUMNS));
	if (pg_strcasecmp(name, "record_key") == 0 || pg_strcasecmp(name, "format") == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a mirror does not take option \"%s\"", name),
				errdetail("Its target is a Hudi table with the key of the source."));
	options->table =
		lappend(options->table,
				makeDefElem(name,
							(Node *) makeString(is_array(value) ? joined(array_items(name, value))
																: scalar_text(name, value)),
							-1));
}

MirrorOptions
mirror_options_argument(FunctionCallInfo fcinfo, int argument)
{
	MirrorOptions options = {0};
	JsonbValue key;
	JsonbValue value;

	if (PG_ARGISNULL(argument))
		return options;

	Jsonb *object = PG_GETARG_JSONB_P(argument);
	JsonbIterator *members = JsonbIteratorInit(&object->root);

	if (JsonbIteratorNext(&members, &key, true) != WJB_BEGIN_OBJECT)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the options must be a JSON object"),
				errhint("For example: {\"table_type\": \"cow\", \"" EXCLUDE_COLUMNS
						"\": [\"password\"]}"));
	while (JsonbIteratorNext(&members, &key, true) == WJB_KEY)
	{
		(void) JsonbIteratorNext(&members, &value, true);
		take_option(&options, pnstrdup(key.val.string.val, key.val.string.len), &value);
	}
	options.table = options_normalize(options.table);
	return options;
}

static bool
names_column(const char *item, const Definition *definition, const char *column)
{
	return pg_strcasecmp(item, column) == 0 ||
		   pg_strcasecmp(item, psprintf("%s.%s", definition->name, column)) == 0 ||
		   pg_strcasecmp(item,
						 psprintf("%s.%s.%s", definition->schema, definition->name, column)) == 0;
}

/* Returns whether there are any. An exact name spares those that differ from it in case. */
static bool
exclude_matches(Definition *definition, const char *item)
{
	const SourceColumn *exact = definition_column_named(definition, item);
	bool has_any = false;
	ListCell *cell;

	foreach(cell, definition->columns)
	{
		SourceColumn *column = lfirst(cell);

		if (exact != NULL ? column != exact : !names_column(item, definition, column->name))
			continue;
		if (!names_include(definition->exclusions, column->name))
			definition->exclusions = lappend(definition->exclusions, column->name);
		has_any = true;
	}
	return has_any;
}

void
mirror_options_exclude(const MirrorOptions *options, List *definitions)
{
	ListCell *item;
	ListCell *cell;

	foreach(cell, definitions)
		((Definition *) lfirst(cell))->exclusions = NIL;
	foreach(item, options->exclude)
	{
		bool has_match = false;

		foreach(cell, definitions)
			has_match |= exclude_matches(lfirst(cell), lfirst(item));
		if (!has_match)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("column \"%s\" of " EXCLUDE_COLUMNS " is not in the source",
						   (char *) lfirst(item)));
	}
}

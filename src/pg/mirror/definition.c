/* A source's definition, and its JSON form. */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/jsonb.h"

#include "pg/mirror/definition.h"

#define FORMAT_VERSION 1

typedef enum MemberKind
{
	MEMBER_TEXT,
	MEMBER_INTEGER,
	MEMBER_OID,
	MEMBER_FLAG,
	MEMBER_NAMES,
	MEMBER_OBJECTS
} MemberKind;

typedef struct Member
{
	const char *name;
	MemberKind kind;
	size_t offset;
	const struct Member *item_members;
	size_t item_size;
} Member;

#define MEMBER(type, field, of_kind)                                                               \
	.name = #field, .kind = (of_kind), .offset = offsetof(type, field)

static const Member column_members[] = {
	{MEMBER(SourceColumn, name, MEMBER_TEXT)},
	{MEMBER(SourceColumn, number, MEMBER_INTEGER)},
	{MEMBER(SourceColumn, is_key, MEMBER_FLAG)},
	{MEMBER(SourceColumn, is_sent, MEMBER_FLAG)},
	{MEMBER(SourceColumn, missing, MEMBER_TEXT)},
	{MEMBER(SourceColumn, type, MEMBER_OID)},
	{MEMBER(SourceColumn, modifier, MEMBER_INTEGER)},
	{MEMBER(SourceColumn, dimensions, MEMBER_INTEGER)},
	{MEMBER(SourceColumn, collation, MEMBER_OID)},
	{MEMBER(SourceColumn, sent_type, MEMBER_OID)},
	{MEMBER(SourceColumn, sent_modifier, MEMBER_INTEGER)},
	{MEMBER(SourceColumn, stamp, MEMBER_TEXT)},
	{MEMBER(SourceColumn, form, MEMBER_TEXT)},
	{0},
};

static const Member part_members[] = {
	{MEMBER(SourcePart, id, MEMBER_OID)},
	{MEMBER(SourcePart, parent, MEMBER_OID)},
	{MEMBER(SourcePart, file, MEMBER_OID)},
	{MEMBER(SourcePart, began_empty, MEMBER_FLAG)},
	{MEMBER(SourcePart, stamp, MEMBER_TEXT)},
	{MEMBER(SourcePart, bound, MEMBER_TEXT)},
	{0},
};

static const Member definition_members[] = {
	{MEMBER(Definition, id, MEMBER_OID)},
	{MEMBER(Definition, schema, MEMBER_TEXT)},
	{MEMBER(Definition, name, MEMBER_TEXT)},
	{MEMBER(Definition, is_gone, MEMBER_FLAG)},
	{MEMBER(Definition, problem, MEMBER_TEXT)},
	{MEMBER(Definition, remedy, MEMBER_TEXT)},
	{MEMBER(Definition, publishing, MEMBER_TEXT)},
	{MEMBER(Definition, routes, MEMBER_TEXT)},
	{MEMBER(Definition, attribute_count, MEMBER_INTEGER)},
	{MEMBER(Definition, columns, MEMBER_OBJECTS), column_members, sizeof(SourceColumn)},
	{MEMBER(Definition, parts, MEMBER_OBJECTS), part_members, sizeof(SourcePart)},
	{MEMBER(Definition, exclusions, MEMBER_NAMES)},
	{MEMBER(Definition, dropped, MEMBER_NAMES)},
	{0},
};

static void format_members(StringInfo text, const Member *members, const void *object);

static void
format_list(StringInfo text, const Member *member, const List *items)
{
	ListCell *cell;

	appendStringInfoChar(text, '[');
	foreach(cell, items)
	{
		if (foreach_current_index(cell) > 0)
			appendStringInfoChar(text, ',');
		if (member->kind == MEMBER_NAMES)
			escape_json(text, lfirst(cell));
		else
		{
			appendStringInfoChar(text, '{');
			format_members(text, member->item_members, lfirst(cell));
			appendStringInfoChar(text, '}');
		}
	}
	appendStringInfoChar(text, ']');
}

static void
format_members(StringInfo text, const Member *members, const void *object)
{
	for (const Member *member = members; member->name != NULL; member++)
	{
		const void *value = (const char *) object + member->offset;

		appendStringInfo(text, "%s\"%s\":", member == members ? "" : ",", member->name);
		switch (member->kind)
		{
			case MEMBER_TEXT:
				if (*(char *const *) value == NULL)
					appendStringInfoString(text, "null");
				else
					escape_json(text, *(char *const *) value);
				break;
			case MEMBER_INTEGER:
				appendStringInfo(text, "%d", *(const int32 *) value);
				break;
			case MEMBER_OID:
				appendStringInfo(text, "%u", *(const Oid *) value);
				break;
			case MEMBER_FLAG:
				appendStringInfoString(text, *(const bool *) value ? "true" : "false");
				break;
			case MEMBER_NAMES:
			case MEMBER_OBJECTS:
				format_list(text, member, *(List *const *) value);
				break;
		}
	}
}

char *
definition_format(const Definition *definition)
{
	StringInfo text = makeStringInfo();

	appendStringInfo(text, "{\"version\":%d,", FORMAT_VERSION);
	format_members(text, definition_members, definition);
	appendStringInfoChar(text, '}');
	return text->data;
}

static void
require_sound(bool is_sound)
{
	if (!is_sound)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the definition of a mirror's source is damaged, or of a later version"));
}

static char *
text_of(const JsonbValue *value)
{
	require_sound(value->type == jbvString);
	return pnstrdup(value->val.string.val, value->val.string.len);
}

static int64
number_of(const JsonbValue *value)
{
	require_sound(value != NULL && value->type == jbvNumeric);
	return DatumGetInt64(DirectFunctionCall1(numeric_int8, NumericGetDatum(value->val.numeric)));
}

static JsonbValue *
member_of(JsonbContainer *object, const char *name)
{
	require_sound(JsonContainerIsObject(object));
	return getKeyJsonValueFromContainer(object, name, (int) strlen(name), NULL);
}

static void *parse_object(JsonbContainer *from, const Member *members, size_t size);

static List *
parse_list(const JsonbValue *array, const Member *member)
{
	List *items = NIL;

	require_sound(array->type == jbvBinary && JsonContainerIsArray(array->val.binary.data));
	for (uint32 i = 0; i < JsonContainerSize(array->val.binary.data); i++)
	{
		JsonbValue *item = getIthJsonbValueFromContainer(array->val.binary.data, i);

		require_sound(member->kind == MEMBER_NAMES || item->type == jbvBinary);
		items = lappend(items, member->kind == MEMBER_NAMES
								   ? text_of(item)
								   : parse_object(item->val.binary.data, member->item_members,
												  member->item_size));
	}
	return items;
}

/* A member that is null or absent stays zero. */
static void *
parse_object(JsonbContainer *from, const Member *members, size_t size)
{
	char *object = palloc0(size);

	for (const Member *member = members; member->name != NULL; member++)
	{
		const JsonbValue *found = member_of(from, member->name);
		void *value = object + member->offset;

		if (found == NULL || found->type == jbvNull)
			continue;
		switch (member->kind)
		{
			case MEMBER_TEXT:
				*(char **) value = text_of(found);
				break;
			case MEMBER_INTEGER:
				*(int32 *) value = (int32) number_of(found);
				break;
			case MEMBER_OID:
				*(Oid *) value = (Oid) number_of(found);
				break;
			case MEMBER_FLAG:
				*(bool *) value = found->type == jbvBool && found->val.boolean;
				break;
			case MEMBER_NAMES:
			case MEMBER_OBJECTS:
				*(List **) value = parse_list(found, member);
				break;
		}
	}
	return object;
}

Definition *
definition_parse(const char *text)
{
	Jsonb *json = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text)));
	ListCell *cell;

	require_sound(number_of(member_of(&json->root, "version")) == FORMAT_VERSION);

	Definition *definition = parse_object(&json->root, definition_members, sizeof(Definition));

	require_sound(definition->schema != NULL && definition->name != NULL &&
				  definition->parts != NIL);
	foreach(cell, definition->columns)
		require_sound(((SourceColumn *) lfirst(cell))->name != NULL);
	return definition;
}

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

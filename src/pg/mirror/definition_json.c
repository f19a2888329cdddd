/* The stored form of a source's definition, which is JSON. */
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

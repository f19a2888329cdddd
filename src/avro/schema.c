/* Avro schemas, parsed from their JSON. */
#include "avro/schema.h"

#include "base/cache.h"
#include "base/size_limits.h"

static const char *const kind_names[] = {
	[AVRO_NULL] = "null",   [AVRO_BOOLEAN] = "boolean", [AVRO_INT] = "int",
	[AVRO_LONG] = "long",   [AVRO_FLOAT] = "float",     [AVRO_DOUBLE] = "double",
	[AVRO_BYTES] = "bytes", [AVRO_STRING] = "string",   [AVRO_RECORD] = "record",
	[AVRO_ENUM] = "enum",   [AVRO_FIXED] = "fixed",     [AVRO_ARRAY] = "array",
	[AVRO_MAP] = "map"};

typedef struct Parser
{
	MemPool *pool;
	const char *source;
	const AvroSchema **named;
	size_t named_count;
} Parser;

static const AvroSchema *parse_type(Parser *parser, struct json_object *json, const char *space);

static const char *
required_text(const Parser *parser, struct json_object *json, const char *key)
{
	return jsonc_text(json_object_object_get(json, key), key, parser->source);
}

static const char *
full_name(const Parser *parser, const char *space, const char *name)
{
	if (space[0] == '\0' || strchr(name, '.') != NULL)
		return name;
	require_within_limit(parser->source, "bytes in an Avro name", strlen(space) + 1 + strlen(name),
						 MAX_NAME_BYTES);
	return pool_printf(parser->pool, "%s.%s", space, name);
}

static AvroSchema *
new_type(const Parser *parser, AvroKind kind)
{
	AvroSchema *type = POOL_NEW(parser->pool, AvroSchema);

	*type = (AvroSchema){.kind = kind, .logical = ""};
	return type;
}

/* The latest definition, since Hudi has written schemas that define a name more than once. */
static const AvroSchema *
find_named(const Parser *parser, const char *name)
{
	for (size_t i = parser->named_count; i-- > 0;)
		if (strcmp(parser->named[i]->name, name) == 0)
			return parser->named[i];
	return NULL;
}

static const AvroSchema *
resolve_name(const Parser *parser, const char *name, const char *space)
{
	check_cancel();

	const AvroSchema *type = find_named(parser, full_name(parser, space, name));

	if (type == NULL)
		type = find_named(parser, name);
	if (type == NULL)
		fail_damaged(parser->source, "its Avro schema uses the undefined type \"%s\"", name);
	return type;
}

/* Returns the namespace of whatever the type encloses. */
static const char *
define_name(Parser *parser, AvroSchema *type, struct json_object *json, const char *space)
{
	if (json_object_object_get(json, "namespace") != NULL)
		space = required_text(parser, json, "namespace");
	type->name = full_name(parser, space, required_text(parser, json, "name"));
	*POOL_PUSH(parser->pool, parser->named, parser->named_count) = type;

	const char *dot = strrchr(type->name, '.');

	return dot == NULL ? "" : pool_strndup(parser->pool, type->name, (size_t) (dot - type->name));
}

static void
parse_members(Parser *parser, AvroSchema *type, struct json_object *list, const char *space)
{
	if (!json_object_is_type(list, json_type_array))
		fail_damaged(parser->source, "Avro type \"%s\" has no members", type->name);
	type->member_count = json_object_array_length(list);
	type->members = POOL_ARRAY(parser->pool, AvroMember, type->member_count);
	for (size_t i = 0; i < type->member_count; i++)
	{
		struct json_object *json = json_object_array_get_idx(list, i);
		AvroMember *member = &type->members[i];

		if (type->kind == AVRO_ENUM)
			member->name = jsonc_text(json, "symbols", parser->source);
		else if (type->kind == AVRO_UNION)
		{
			member->type = parse_type(parser, json, space);
			if (member->type->kind == AVRO_UNION)
				fail_damaged(parser->source, "its Avro schema has a union within a union");
		}
		else
		{
			member->name = required_text(parser, json, "name");
			member->type = parse_type(parser, json_object_object_get(json, "type"), space);
			member->default_value = json_object_object_get(json, "default");
		}
	}
}

static void
parse_attributes(Parser *parser, AvroSchema *type, struct json_object *json, const char *space)
{
	struct json_object *logical = json_object_object_get(json, "logicalType");
	struct json_object *size = json_object_object_get(json, "size");

	if (json_object_is_type(logical, json_type_string))
		type->logical = json_object_get_string(logical);
	type->precision = json_object_get_int(json_object_object_get(json, "precision"));
	type->scale = json_object_get_int(json_object_object_get(json, "scale"));
	if (type->kind == AVRO_RECORD || type->kind == AVRO_ENUM || type->kind == AVRO_FIXED)
		space = define_name(parser, type, json, space);
	if (type->kind == AVRO_RECORD || type->kind == AVRO_ENUM)
		parse_members(parser, type,
					  json_object_object_get(json, type->kind == AVRO_ENUM ? "symbols" : "fields"),
					  space);
	else if (type->kind == AVRO_ARRAY || type->kind == AVRO_MAP)
		type->items = parse_type(
			parser, json_object_object_get(json, type->kind == AVRO_MAP ? "values" : "items"),
			space);
	else if (type->kind == AVRO_FIXED)
	{
		if (!json_object_is_type(size, json_type_int) || json_object_get_int(size) < 0)
			fail_damaged(parser->source, "Avro type \"%s\" has no valid size", type->name);
		type->size = (size_t) json_object_get_int(size);
	}
}

/* The JSON parser has bounded the depth. */
static const AvroSchema *
parse_type(Parser *parser, struct json_object *json, const char *space)
{
	AvroSchema *type;

	if (json_object_is_type(json, json_type_array))
	{
		type = new_type(parser, AVRO_UNION);
		parse_members(parser, type, json, space);
		return type;
	}

	bool is_object = json_object_is_type(json, json_type_object);
	const char *name =
		jsonc_text(is_object ? json_object_object_get(json, "type") : json, "type", parser->source);
	AvroKind last = is_object ? AVRO_MAP : AVRO_STRING;

	for (AvroKind kind = AVRO_NULL; kind <= last; kind++)
	{
		if (strcmp(name, kind_names[kind]) != 0)
			continue;
		type = new_type(parser, kind);
		if (is_object)
			parse_attributes(parser, type, json, space);
		return type;
	}
	return resolve_name(parser, name, space);
}

const AvroSchema *
avro_schema_parse(MemPool *pool, Slice json, const char *source)
{
	Parser parser = {.pool = pool, .source = source};

	return parse_type(&parser, jsonc_parse(pool, json, source), "");
}

typedef struct SchemaText
{
	Slice json;
	const char *source;
} SchemaText;

static const void *
make_schema(MemPool *pool, void *arg)
{
	const SchemaText *text = arg;

	return avro_schema_parse(pool, slice_copy(pool, text->json), text->source);
}

const AvroSchema *
avro_schema_recall(MemPool *pool, Slice json, const char *source)
{
	return cache_get(pool, json, make_schema, &(SchemaText){json, source});
}

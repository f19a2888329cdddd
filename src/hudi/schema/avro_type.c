/* Value types, and their form in an Avro schema. */
#include "hudi/schema/avro_type.h"

#define OTHER_TYPE ((ValueType){.kind = KIND_OTHER})

struct NamedType
{
	const char *name;
	struct json_object *definition;
	bool is_open; /* being parsed, so that a reference to it is a recursion */
};

typedef struct PrimitiveType
{
	const char *name;
	const char *logical; /* empty if there is none */
	ValueKind kind;
	uint8_t precision;
} PrimitiveType;

/*
 * Logical types come first. Avro reads any other as its underlying type, and so do Hudi and Spark:
 * a uuid is a string, and a timestamp in nanoseconds is a long.
 */
static const PrimitiveType primitives[] = {
	{"int", "date", KIND_DATE, 0},
	{"int", "time-millis", KIND_TIME, MILLISECOND_PRECISION},
	{"long", "time-micros", KIND_TIME, 0},
	{"long", "timestamp-millis", KIND_TIMESTAMPTZ, MILLISECOND_PRECISION},
	{"long", "timestamp-micros", KIND_TIMESTAMPTZ, 0},
	{"long", "local-timestamp-millis", KIND_TIMESTAMP, MILLISECOND_PRECISION},
	{"long", "local-timestamp-micros", KIND_TIMESTAMP, 0},
	{"boolean", "", KIND_BOOLEAN, 0},
	{"int", "", KIND_INT32, 0},
	{"long", "", KIND_INT64, 0},
	{"float", "", KIND_FLOAT, 0},
	{"double", "", KIND_DOUBLE, 0},
	{"string", "", KIND_STRING, 0},
	{"bytes", "", KIND_BINARY, 0},
};

static Field parse_child(AvroTypeParser *parser, const char *name, struct json_object *type,
						 const char *enclosing, int depth);

/* The text of a string, and "" for anything else. */
static const char *
text_or_empty(struct json_object *value)
{
	return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
}

static const char *
text_member(struct json_object *object, const char *key)
{
	return text_or_empty(json_object_object_get(object, key));
}

static int
number_member(struct json_object *object, const char *key)
{
	return json_object_get_int(json_object_object_get(object, key));
}

static const char *
qualify(const AvroTypeParser *parser, const char *name, const char *enclosing)
{
	const char *last_dot = strrchr(enclosing, '.');
	size_t space =
		last_dot == NULL || strchr(name, '.') != NULL ? 0 : (size_t) (last_dot + 1 - enclosing);

	require_within_limit(parser->source, "bytes in an Avro name", space + strlen(name),
						 MAX_NAME_BYTES);
	return pool_printf(parser->pool, "%.*s%s", (int) space, enclosing, name);
}

const char *
avro_full_name(AvroTypeParser *parser, struct json_object *type, const char *enclosing)
{
	const char *name = jsonc_text(json_object_object_get(type, "name"), "name", parser->source);
	const char *space = text_member(type, "namespace");

	if (json_object_object_get(type, "namespace") != NULL)
		enclosing = space[0] == '\0' ? "" : pool_printf(parser->pool, "%s.", space);
	return qualify(parser, name, enclosing);
}

static NamedType *
find_named(const AvroTypeParser *parser, const char *name)
{
	for (size_t i = 0; i < parser->named_count; i++)
		if (strcmp(parser->named[i].name, name) == 0)
			return &parser->named[i];
	return NULL;
}

/* Bytes or a fixed, which may be a decimal. */
static ValueType
parse_bytes(AvroTypeParser *parser, struct json_object *avro, bool is_fixed)
{
	if (strcmp(text_member(avro, "logicalType"), "decimal") != 0)
	{
		if (is_fixed)
			parser->unwritable = "fixed";
		return (ValueType){.kind = KIND_BINARY};
	}

	int precision = number_member(avro, "precision");
	int scale = number_member(avro, "scale");
	ValueType type = decimal_type(precision, scale);

	if (precision < 1 || precision > MAX_DECIMAL_PRECISION || scale < 0 || scale > precision)
		return OTHER_TYPE;
	if (!is_fixed)
		parser->unwritable = "decimal in bytes";
	else if (number_member(avro, "size") != (int) value_width(type))
		parser->unwritable = "decimal with padding";
	return type;
}

static ValueType
nested_type(ValueKind kind, const Field *children, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (children[i].type.kind == KIND_OTHER)
			return OTHER_TYPE;
	if (count == 0 || count > MAX_TYPES_IN_COLUMN)
		return OTHER_TYPE;
	return (ValueType){.kind = kind, .child_count = (uint16_t) count, .children = children};
}

static Field
parse_field(AvroTypeParser *parser, struct json_object *avro, const char *record_name, int depth)
{
	const char *name = jsonc_text(json_object_object_get(avro, "name"), "name", parser->source);
	struct json_object *type = json_object_object_get(avro, "type");

	if (type == NULL)
		fail_damaged(parser->source, "column \"%s\" has no type", name);
	return parse_child(parser, qualify(parser, name, ""), type, record_name, depth);
}

static ValueType
parse_record(AvroTypeParser *parser, struct json_object *avro, const char *name, int depth)
{
	struct json_object *fields = jsonc_member(avro, "fields", json_type_array, parser->source);
	size_t count = fields != NULL ? json_object_array_length(fields) : 0;
	Field *children = POOL_ARRAY(parser->pool, Field, count);

	for (size_t i = 0; i < count; i++)
		children[i] = parse_field(parser, json_object_array_get_idx(fields, i), name, depth + 1);

	/* Each file may shred a variant in its own way, so its fields are not its value. */
	if (strcmp(text_member(avro, "logicalType"), "variant") == 0)
		return OTHER_TYPE;
	return nested_type(KIND_STRUCT, children, count);
}

static ValueType
parse_named(AvroTypeParser *parser, NamedType *named, int depth)
{
	if (named == NULL || named->is_open)
		return OTHER_TYPE;

	const char *kind = text_member(named->definition, "type");
	ptrdiff_t position = named - parser->named; /* the array may move */

	if (strcmp(kind, "fixed") == 0)
		return parse_bytes(parser, named->definition, true);
	if (strcmp(kind, "enum") == 0)
	{
		parser->unwritable = "enum";
		return (ValueType){.kind = KIND_STRING};
	}
	named->is_open = true;

	ValueType type = parse_record(parser, named->definition, named->name, depth);

	parser->named[position].is_open = false;
	return type;
}

static NamedType *
define_named(AvroTypeParser *parser, struct json_object *avro, const char *enclosing)
{
	const char *name = avro_full_name(parser, avro, enclosing);
	NamedType *named = find_named(parser, name);

	if (named == NULL)
		named = POOL_PUSH(parser->pool, parser->named, parser->named_count);
	*named = (NamedType){name, avro, named->is_open};
	return named;
}

static ValueType
parse_collection(AvroTypeParser *parser, struct json_object *avro, bool is_map,
				 const char *enclosing, int depth)
{
	Field *children = POOL_ARRAY(parser->pool, Field, 2);

	children[0] = (Field){"key", {.kind = KIND_STRING}, false};
	children[is_map] = parse_child(parser, is_map ? "value" : "element",
								   json_object_object_get(avro, is_map ? "values" : "items"),
								   enclosing, depth + 1);
	return nested_type(is_map ? KIND_MAP : KIND_LIST, children, is_map ? 2 : 1);
}

static ValueType
parse_type(AvroTypeParser *parser, struct json_object *avro, const char *enclosing, int depth)
{
	bool is_object = json_object_is_type(avro, json_type_object);
	const char *name = is_object ? text_member(avro, "type") : text_or_empty(avro);
	const char *logical = text_member(avro, "logicalType");

	if (depth >= MAX_NESTING_DEPTH || ++parser->type_count > MAX_TYPES_IN_COLUMN)
		return OTHER_TYPE;
	if (strcmp(name, "bytes") == 0)
		return parse_bytes(parser, avro, false);
	for (const PrimitiveType *type = primitives; type < primitives + COUNT_OF(primitives); type++)
		if (strcmp(name, type->name) == 0 &&
			(type->logical[0] == '\0' || strcmp(logical, type->logical) == 0))
			return (ValueType){.kind = type->kind, .precision = type->precision};
	if (is_object && (strcmp(name, "array") == 0 || strcmp(name, "map") == 0))
		return parse_collection(parser, avro, strcmp(name, "map") == 0, enclosing, depth);
	if (is_object &&
		(strcmp(name, "record") == 0 || strcmp(name, "enum") == 0 || strcmp(name, "fixed") == 0))
		return parse_named(parser, define_named(parser, avro, enclosing), depth);

	NamedType *named = find_named(parser, qualify(parser, name, enclosing));

	return parse_named(parser, named != NULL ? named : find_named(parser, name), depth);
}

static bool
is_null_type(struct json_object *avro)
{
	return strcmp(text_or_empty(avro), "null") == 0 ||
		   strcmp(text_member(avro, "type"), "null") == 0;
}

/* A union is of use only with one branch besides null. */
static Field
parse_child(AvroTypeParser *parser, const char *name, struct json_object *type,
			const char *enclosing, int depth)
{
	bool is_union = json_object_is_type(type, json_type_array);
	size_t count = is_union ? json_object_array_length(type) : 1;
	Field field = {name, OTHER_TYPE, false};

	check_cancel();
	require_within_limit(parser->source, "fields in a schema", ++parser->field_count,
						 MAX_SCHEMA_FIELDS);
	for (size_t i = 0, branches = 0; i < count; i++)
	{
		struct json_object *branch = is_union ? json_object_array_get_idx(type, i) : type;

		if (is_null_type(branch))
		{
			field.nullable = true;
			continue;
		}
		field.type = parse_type(parser, branch, enclosing, depth);
		if (branches++ > 0)
			field.type = OTHER_TYPE;
	}
	return field;
}

Field
avro_column_parse(AvroTypeParser *parser, struct json_object *field, const char *record_name)
{
	parser->unwritable = NULL;
	parser->type_count = 0;
	return parse_field(parser, field, record_name, 0);
}

/* NULL for a decimal or a nested type. */
static const PrimitiveType *
primitive_of(ValueType type)
{
	for (size_t i = 0; i < COUNT_OF(primitives); i++)
		if (primitives[i].kind == type.kind && primitives[i].precision == type.precision)
			return &primitives[i];
	return NULL;
}

static void set_type(MemPool *pool, struct json_object *owner, const char *key, const Field *field,
					 const char *name, const char *space);

/* Spark names a record or a fixed after the path of fields that leads to it. */
static void
describe_type(MemPool *pool, struct json_object *avro, ValueType type, const char *name,
			  const char *space)
{
	const char *path = pool_printf(pool, "%s.%s", space, name);

	if (type.kind == KIND_DECIMAL)
	{
		jsonc_set_text(avro, "type", "fixed");
		jsonc_set_text(avro, "name", "fixed");
		jsonc_set_text(avro, "namespace", path);
		jsonc_set_number(avro, "size", value_width(type));
		jsonc_set_text(avro, "logicalType", "decimal");
		jsonc_set_number(avro, "precision", type.precision);
		jsonc_set_number(avro, "scale", type.scale);
	}
	else if (type.kind == KIND_STRUCT)
	{
		jsonc_set_text(avro, "type", "record");
		jsonc_set_text(avro, "name", name);
		jsonc_set_text(avro, "namespace", space);

		struct json_object *fields = jsonc_set(avro, "fields", json_object_new_array());

		for (int i = 0; i < type.child_count; i++)
			avro_field_push(pool, fields, &type.children[i], NULL, path);
	}
	else
	{
		jsonc_set_text(avro, "type", type.kind == KIND_MAP ? "map" : "array");
		set_type(pool, avro, type.kind == KIND_MAP ? "values" : "items",
				 &type.children[type.child_count - 1], name, space);
	}
}

static void
set_type(MemPool *pool, struct json_object *owner, const char *key, const Field *field,
		 const char *name, const char *space)
{
	const PrimitiveType *primitive = primitive_of(field->type);
	bool is_plain = primitive != NULL && primitive->logical[0] == '\0';
	struct json_object *branches = NULL;

	if (field->nullable)
	{
		branches = jsonc_set(owner, key, json_object_new_array());
		jsonc_push(branches, json_object_new_string("null"));
	}

	struct json_object *avro =
		is_plain ? json_object_new_string(primitive->name) : json_object_new_object();

	avro = field->nullable ? jsonc_push(branches, avro) : jsonc_set(owner, key, avro);
	if (primitive == NULL)
		describe_type(pool, avro, field->type, name, space);
	else if (!is_plain)
	{
		jsonc_set_text(avro, "type", primitive->name);
		jsonc_set_text(avro, "logicalType", primitive->logical);
	}
}

void
avro_field_set_type(MemPool *pool, struct json_object *avro, const Field *field,
					const char *record_name)
{
	set_type(pool, avro, "type", field, field->name, record_name);
}

void
avro_field_push(MemPool *pool, struct json_object *fields, const Field *field, const char *doc,
				const char *record_name)
{
	struct json_object *avro = jsonc_push(fields, json_object_new_object());

	jsonc_set_text(avro, "name", field->name);
	avro_field_set_type(pool, avro, field, record_name);
	if (doc != NULL)
		jsonc_set_text(avro, "doc", doc);
	if (field->nullable)
		jsonc_set_text(avro, "default", NULL);
}

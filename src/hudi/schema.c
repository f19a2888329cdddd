/* A table's columns, and their Avro form. */
#include "hudi/schema.h"

#include <strings.h>

#include "base/json.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

/* Hudi strips a column of this name as it does the meta columns. */
#define OPERATION_COLUMN "_hoodie_operation"

static const char *const meta_names[META_COLUMN_COUNT] = {
	"_hoodie_commit_time", "_hoodie_commit_seqno", RECORD_KEY_COLUMN, "_hoodie_partition_path",
	"_hoodie_file_name"};

typedef struct AvroType
{
	const char *name;
	const char *logical; /* empty if there is none */
} AvroType;

static const AvroType avro_types[KIND_OTHER] = {
	[KIND_BOOLEAN] = {"boolean", ""},
	[KIND_INT32] = {"int", ""},
	[KIND_INT64] = {"long", ""},
	[KIND_FLOAT] = {"float", ""},
	[KIND_DOUBLE] = {"double", ""},
	[KIND_DECIMAL] = {"fixed", "decimal"},
	[KIND_STRING] = {"string", ""},
	[KIND_BINARY] = {"bytes", ""},
	[KIND_DATE] = {"int", "date"},
	[KIND_TIMESTAMP] = {"long", "local-timestamp-micros"},
	[KIND_TIMESTAMPTZ] = {"long", "timestamp-micros"},
};

bool
schema_is_meta_name(const char *name)
{
	for (int i = 0; i < META_COLUMN_COUNT; i++)
		if (strcmp(name, meta_names[i]) == 0)
			return true;
	return false;
}

int
schema_find(const TableSchema *schema, const char *name)
{
	int similar = -1;
	int similar_count = 0;

	for (int i = 0; i < schema->count; i++)
	{
		if (strcmp(schema->fields[i].name, name) == 0)
			return i;
		if (strcasecmp(schema->fields[i].name, name) == 0)
		{
			similar = i;
			similar_count++;
		}
	}
	return similar_count == 1 ? similar : -1;
}

/* The text of a string, and "" for anything else. */
static const char *
text_or_empty(struct json_object *value)
{
	return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
}

/* Only a decimal that is stored as we would store it, since we write files of this schema. */
static ValueType
parse_decimal(struct json_object *avro)
{
	int precision = json_object_get_int(json_object_object_get(avro, "precision"));
	int scale = json_object_get_int(json_object_object_get(avro, "scale"));
	int size = json_object_get_int(json_object_object_get(avro, "size"));
	ValueType type = decimal_type((int) precision, (int) scale);

	if (precision < 1 || precision > MAX_DECIMAL_PRECISION || scale < 0 || scale > precision ||
		size != (int) value_width(type))
		return (ValueType){.kind = KIND_OTHER};
	return type;
}

static ValueType
parse_type(struct json_object *avro)
{
	bool is_object = json_object_is_type(avro, json_type_object);
	const char *name = text_or_empty(is_object ? json_object_object_get(avro, "type") : avro);
	const char *logical = text_or_empty(json_object_object_get(avro, "logicalType"));
	ValueKind kind = 0;

	if (strcmp(logical, "uuid") == 0)
		logical = "";
	while (kind < KIND_OTHER &&
		   (avro_types[kind].name == NULL || strcmp(name, avro_types[kind].name) != 0 ||
			strcmp(logical, avro_types[kind].logical) != 0))
		kind++;
	return kind == KIND_DECIMAL ? parse_decimal(avro) : (ValueType){.kind = kind};
}

static Field
parse_field(MemPool *pool, struct json_object *avro, const char *source)
{
	const char *name = jsonc_text(json_object_object_get(avro, "name"), "name", source);
	struct json_object *type = json_object_object_get(avro, "type");
	Field field = {.name = pool_strdup(pool, name), .type.kind = KIND_OTHER};

	if (type == NULL)
		fail_damaged(source, "column \"%s\" has no type", name);
	if (!json_object_is_type(type, json_type_array))
	{
		field.type = parse_type(type);
		field.nullable = strcmp(text_or_empty(type), "null") == 0;
		return field;
	}
	for (size_t i = 0, branches = 0; i < json_object_array_length(type); i++)
	{
		struct json_object *branch = json_object_array_get_idx(type, i);

		if (strcmp(text_or_empty(branch), "null") == 0)
			field.nullable = true;
		else
			field.type = branches++ == 0 ? parse_type(branch) : (ValueType){.kind = KIND_OTHER};
	}
	return field;
}

static struct json_object *
new_type(ValueKind kind)
{
	const AvroType *type = &avro_types[kind];

	return type->logical[0] == '\0' ? json_object_new_string(type->name) : json_object_new_object();
}

static void
describe_logical_type(MemPool *pool, struct json_object *avro, const Field *field,
					  const char *record_name)
{
	jsonc_set_text(avro, "type", avro_types[field->type.kind].name);
	if (field->type.kind == KIND_DECIMAL)
	{
		jsonc_set_text(avro, "name", "fixed");
		jsonc_set_text(avro, "namespace", pool_printf(pool, "%s.%s", record_name, field->name));
		jsonc_set_number(avro, "size", value_width(field->type));
	}
	jsonc_set_text(avro, "logicalType", avro_types[field->type.kind].logical);
	if (field->type.kind == KIND_DECIMAL)
	{
		jsonc_set_number(avro, "precision", field->type.precision);
		jsonc_set_number(avro, "scale", field->type.scale);
	}
}

/* Spelled as Spark spells it. */
static void
push_field(MemPool *pool, struct json_object *fields, const Field *field, const char *record_name)
{
	struct json_object *avro = jsonc_push(fields, json_object_new_object());
	struct json_object *type;

	jsonc_set_text(avro, "name", field->name);
	if (field->nullable)
	{
		struct json_object *branches = jsonc_set(avro, "type", json_object_new_array());

		jsonc_push(branches, json_object_new_string("null"));
		type = jsonc_push(branches, new_type(field->type.kind));
	}
	else
		type = jsonc_set(avro, "type", new_type(field->type.kind));
	if (json_object_is_type(type, json_type_object))
		describe_logical_type(pool, type, field, record_name);
	if (schema_is_meta_name(field->name))
		jsonc_set_text(avro, "doc", "");
	if (field->nullable)
		jsonc_set_text(avro, "default", NULL);
}

static const char *
parse_record_name(MemPool *pool, struct json_object *record, const char *source)
{
	const char *name = jsonc_text(json_object_object_get(record, "name"), "name", source);
	const char *space = text_or_empty(json_object_object_get(record, "namespace"));

	if (space[0] == '\0' || strchr(name, '.') != NULL)
		return pool_strdup(pool, name);
	return pool_printf(pool, "%s.%s", space, name);
}

TableSchema *
schema_parse(MemPool *pool, const char *avro, const char *source)
{
	MemPool *scratch = pool_create(pool);
	struct json_object *record = jsonc_parse(scratch, slice_of_text(avro), source);
	struct json_object *fields = jsonc_member(record, "fields", json_type_array, source);

	if (fields == NULL)
		fail_damaged(source, "its schema is not an Avro record");

	TableSchema *schema = POOL_NEW(pool, TableSchema);
	size_t count = json_object_array_length(fields);
	struct json_object *with_meta =
		jsonc_set(jsonc_new_root(scratch), "fields", json_object_new_array());

	schema->record_name = parse_record_name(pool, record, source);
	schema->fields = POOL_ARRAY(pool, Field, META_COLUMN_COUNT + count);
	for (int i = 0; i < META_COLUMN_COUNT; i++)
	{
		schema->fields[schema->count++] = (Field){meta_names[i], {.kind = KIND_STRING}, true};
		push_field(scratch, with_meta, &schema->fields[i], schema->record_name);
	}
	for (size_t i = 0; i < count; i++)
	{
		struct json_object *entry = json_object_array_get_idx(fields, i);
		Field field = parse_field(pool, entry, source);

		/* Some writers record the meta columns too. */
		if (schema_is_meta_name(field.name))
			continue;
		schema->fields[schema->count++] = field;
		jsonc_push(with_meta, json_object_get(entry));
	}
	jsonc_set(record, "fields", json_object_get(with_meta));
	schema->avro = pool_strdup(pool, avro);
	schema->avro_with_meta = jsonc_format(pool, record, false);
	pool_destroy(scratch);
	return schema;
}

static bool
starts_with_digit(const char *name)
{
	return name[0] >= '0' && name[0] <= '9';
}

static bool
is_reserved_name(const char *name)
{
	for (int i = 0; i < META_COLUMN_COUNT; i++)
		if (strcasecmp(name, meta_names[i]) == 0)
			return true;
	return strcasecmp(name, OPERATION_COLUMN) == 0;
}

static void
require_valid_field(const Field *fields, int position)
{
	const char *name = fields[position].name;

	if (name[0] == '\0' || starts_with_digit(name) || name[strspn(name, NAME_CHARACTERS)] != '\0')
		fail_with_hint(SQLSTATE_INVALID_NAME,
					   "Use ASCII letters, digits and underscores, and do not start with a digit.",
					   "column name \"%s\" is not allowed in a Hudi table", name);
	if (is_reserved_name(name))
		fail(SQLSTATE_DUPLICATE_COLUMN, "column name \"%s\" is reserved by Hudi", name);
	if (fields[position].type.kind == KIND_OTHER)
		fail(SQLSTATE_NOT_SUPPORTED, "column \"%s\" has a type that cannot be stored", name);
	for (int i = 0; i < position; i++)
		if (strcasecmp(name, fields[i].name) == 0)
			fail_with_hint(
				SQLSTATE_DUPLICATE_COLUMN, "Other engines ignore case in the names of columns.",
				"column names \"%s\" and \"%s\" differ only in case", fields[i].name, name);
}

/* Hudi's way of making an Avro name: whatever is not allowed becomes two underscores. */
static const char *
avro_name_of(MemPool *pool, const char *table_name)
{
	ByteBuf name = buf_new(pool);

	for (const char *at = table_name; *at != '\0'; at++)
	{
		if (strchr(NAME_CHARACTERS, *at) != NULL && !(at == table_name && starts_with_digit(at)))
			buf_append_byte(&name, (uint8_t) *at);
		else if ((*at & 0xc0) != 0x80)
			buf_append_text(&name, "__");
	}
	return name.size > 0 ? buf_text(&name) : "__";
}

TableSchema *
schema_create(MemPool *pool, const char *table_name, const Field *fields, int count)
{
	MemPool *scratch = pool_create(pool);
	const char *name = avro_name_of(scratch, table_name);
	struct json_object *record = jsonc_new_root(scratch);

	jsonc_set_text(record, "type", "record");
	jsonc_set_text(record, "name", pool_printf(scratch, "%s_record", name));
	jsonc_set_text(record, "namespace", pool_printf(scratch, "hoodie.%s", name));

	const char *record_name = parse_record_name(scratch, record, table_name);
	struct json_object *list = jsonc_set(record, "fields", json_object_new_array());

	for (int i = 0; i < count; i++)
	{
		require_valid_field(fields, i);
		push_field(scratch, list, &fields[i], record_name);
	}

	TableSchema *schema = schema_parse(pool, jsonc_format(scratch, record, false), table_name);

	pool_destroy(scratch);
	return schema;
}

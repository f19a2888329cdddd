/* A table's columns, and their Avro form. */
#include "hudi/schema/schema.h"

#include <strings.h>

#include "hudi/schema/avro_type.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

/* Hudi strips a column of this name as it does the meta columns. */
#define OPERATION_COLUMN "_hoodie_operation"

#define UNION_MEMBER_PREFIX "member"

static const char *const meta_names[META_COLUMN_COUNT] = {
	"_hoodie_commit_time", "_hoodie_commit_seqno", RECORD_KEY_COLUMN, "_hoodie_partition_path",
	"_hoodie_file_name"};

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
	return field_find(schema->fields, schema->count, name);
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
	AvroTypeParser parser = {.pool = pool, .source = source};
	size_t count = json_object_array_length(fields);
	struct json_object *with_meta =
		jsonc_set(jsonc_new_root(scratch), "fields", json_object_new_array());

	schema->record_name = avro_full_name(&parser, record, "");
	schema->fields = POOL_ARRAY(pool, Field, META_COLUMN_COUNT + count);
	schema->unwritable = POOL_ARRAY(pool, const char *, META_COLUMN_COUNT + count);
	for (int i = 0; i < META_COLUMN_COUNT; i++)
	{
		schema->fields[schema->count++] = (Field){meta_names[i], {.kind = KIND_STRING}, true};
		avro_field_push(scratch, with_meta, &schema->fields[i], "", schema->record_name);
	}
	for (size_t i = 0; i < count; i++)
	{
		struct json_object *entry = json_object_array_get_idx(fields, i);
		Field field = avro_column_parse(&parser, entry, schema->record_name);

		/* Some writers record the meta columns too. */
		if (schema_is_meta_name(field.name))
			continue;
		schema->unwritable[schema->count] = parser.unwritable;
		schema->fields[schema->count++] = field;
		jsonc_push(with_meta, json_object_get(entry));
	}
	jsonc_set(record, "fields", json_object_get(with_meta));
	schema->avro = pool_strdup(pool, avro);
	schema->avro_with_meta = jsonc_format(pool, record, false);
	pool_destroy(scratch);
	return schema;
}

void
schema_require_writable(const TableSchema *schema)
{
	for (int i = 0; i < schema->count; i++)
		if (schema->unwritable[i] != NULL)
			fail_with_hint(SQLSTATE_NOT_SUPPORTED,
						   "The table can be read. To write, copy it to a new table.",
						   "cannot write column \"%s\", which has the Avro type %s",
						   schema->fields[i].name, schema->unwritable[i]);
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

static bool
is_avro_name(const char *name)
{
	return name[0] != '\0' && !starts_with_digit(name) &&
		   name[strspn(name, NAME_CHARACTERS)] == '\0';
}

/* Hudi takes a struct of nothing but member0, member1 and so on for an Avro union. */
static bool
looks_like_union(ValueType type)
{
	for (int i = 0; i < type.child_count; i++)
	{
		const char *name = type.children[i].name;
		size_t prefix = strlen(UNION_MEMBER_PREFIX);

		if (strncmp(name, UNION_MEMBER_PREFIX, prefix) != 0 || name[prefix] == '\0' ||
			name[prefix + strspn(name + prefix, "0123456789")] != '\0')
			return false;
	}
	return true;
}

/* `earlier` are its siblings. `role` and `place` say what it is the name of. */
static void
require_valid_name(const char *name, const Field *earlier, int count, const char *role,
				   const char *place)
{
	if (!is_avro_name(name))
		fail_with_hint(SQLSTATE_INVALID_NAME,
					   "Use ASCII letters, digits and underscores, and do not start with a digit.",
					   "%s name \"%s\"%s is not allowed in a Hudi table", role, name, place);
	for (int i = 0; i < count; i++)
		if (strcasecmp(name, earlier[i].name) == 0)
			fail_with_hint(SQLSTATE_DUPLICATE_COLUMN,
						   "Other engines ignore case in the names of columns.",
						   "%s names \"%s\" and \"%s\"%s differ only in case", role,
						   earlier[i].name, name, place);
}

/* Returns how many types it is made of. */
static size_t
require_valid_type(MemPool *pool, const char *column, ValueType type, int depth)
{
	size_t types = 1;

	if (type.kind == KIND_OTHER ||
		(type.kind == KIND_MAP && type.children[0].type.kind != KIND_STRING))
		fail(SQLSTATE_NOT_SUPPORTED, "column \"%s\" has a type that cannot be stored", column);
	if (depth >= MAX_NESTING_DEPTH)
		fail(SQLSTATE_LIMIT_EXCEEDED, "column \"%s\" has more than %d levels of nesting", column,
			 MAX_NESTING_DEPTH);
	if (type.kind == KIND_STRUCT && looks_like_union(type))
		fail_with_hint(SQLSTATE_INVALID_NAME, "Rename one of the fields.",
					   "Hudi would take the fields of column \"%s\" for the members of a union",
					   column);
	for (int i = 0; i < type.child_count; i++)
	{
		if (type.kind == KIND_STRUCT)
			require_valid_name(type.children[i].name, type.children, i, "field",
							   pool_printf(pool, " in column \"%s\"", column));
		types += require_valid_type(pool, column, type.children[i].type, depth + 1);
		if (types > MAX_TYPES_IN_COLUMN)
			fail(SQLSTATE_LIMIT_EXCEEDED, "column \"%s\" has more than %d fields", column,
				 MAX_TYPES_IN_COLUMN);
	}
	return types;
}

static void
require_valid_column(MemPool *pool, const Field *column, const Field *earlier, int count)
{
	if (is_reserved_name(column->name))
		fail(SQLSTATE_DUPLICATE_COLUMN, "column name \"%s\" is reserved by Hudi", column->name);
	require_valid_name(column->name, earlier, count, "column", "");
	(void) require_valid_type(pool, column->name, column->type, 0);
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

	const char *record_name = pool_printf(scratch, "hoodie.%s.%s_record", name, name);
	struct json_object *list = jsonc_set(record, "fields", json_object_new_array());

	for (int i = 0; i < count; i++)
	{
		require_valid_column(scratch, &fields[i], fields, i);
		avro_field_push(scratch, list, &fields[i], NULL, record_name);
	}

	TableSchema *schema = schema_parse(pool, jsonc_format(scratch, record, false), table_name);

	pool_destroy(scratch);
	return schema;
}

/* A schema's JSON, being changed. */
typedef struct SchemaEdit
{
	MemPool *scratch;
	struct json_object *record;
	struct json_object *fields;
} SchemaEdit;

static SchemaEdit
begin_edit(MemPool *pool, const TableSchema *schema)
{
	MemPool *scratch = pool_create(pool);
	struct json_object *record =
		jsonc_parse(scratch, slice_of_text(schema->avro), schema->record_name);

	return (SchemaEdit){scratch, record, json_object_object_get(record, "fields")};
}

/* The JSON may or may not have the meta columns. */
static size_t
position_in_edit(const SchemaEdit *edit, const char *column)
{
	for (size_t i = 0;; i++)
	{
		struct json_object *field = json_object_array_get_idx(edit->fields, i);

		if (field == NULL || schema_is_meta_name(column))
			fail(SQLSTATE_NOT_SUPPORTED, "column \"%s\" is not a data column", column);
		if (strcmp(json_object_get_string(json_object_object_get(field, "name")), column) == 0)
			return i;
	}
}

/* The changed column may have defined a named type that another one refers to. */
static TableSchema *
finish_edit(MemPool *pool, const SchemaEdit *edit, const TableSchema *old, const char *changed)
{
	TableSchema *schema =
		schema_parse(pool, jsonc_format(edit->scratch, edit->record, false), old->record_name);

	for (int i = 0; i < old->count; i++)
	{
		const Field *field = &old->fields[i];

		if (strcmp(field->name, changed) != 0 &&
			!value_type_equal(field->type, schema->fields[schema_find(schema, field->name)].type))
			fail(SQLSTATE_NOT_SUPPORTED,
				 "cannot change column \"%s\", which defines the Avro type of column \"%s\"",
				 changed, field->name);
	}
	pool_destroy(edit->scratch);
	return schema;
}

TableSchema *
schema_add_column(MemPool *pool, const TableSchema *schema, const Field *field)
{
	SchemaEdit edit = begin_edit(pool, schema);

	require_valid_column(edit.scratch, field, schema->fields, schema->count);
	avro_field_push(edit.scratch, edit.fields, field, NULL, schema->record_name);
	return finish_edit(pool, &edit, schema, field->name);
}

TableSchema *
schema_drop_column(MemPool *pool, const TableSchema *schema, int column)
{
	SchemaEdit edit = begin_edit(pool, schema);
	const char *name = schema->fields[column].name;

	json_object_array_del_idx(edit.fields, position_in_edit(&edit, name), 1);
	return finish_edit(pool, &edit, schema, name);
}

TableSchema *
schema_retype_column(MemPool *pool, const TableSchema *schema, int column, ValueType type)
{
	SchemaEdit edit = begin_edit(pool, schema);
	Field field = {schema->fields[column].name, type, schema->fields[column].nullable};
	struct json_object *avro =
		json_object_array_get_idx(edit.fields, position_in_edit(&edit, field.name));

	(void) require_valid_type(edit.scratch, field.name, type, 0);
	avro_field_set_type(edit.scratch, avro, &field, schema->record_name);

	/* Avro rejects a default that is not of the field's type, or of its union's first. */
	if (field.nullable)
		jsonc_set_text(avro, "default", NULL);
	else
		json_object_object_del(avro, "default");
	return finish_edit(pool, &edit, schema, field.name);
}

const char *
schema_partial_avro(MemPool *pool, const TableSchema *schema, const bool *is_kept)
{
	MemPool *scratch = pool_create(pool);
	struct json_object *record =
		jsonc_parse(scratch, slice_of_text(schema->avro_with_meta), schema->record_name);

	for (int column = schema->count; column-- > 0;)
		if (!is_kept[column])
			json_object_array_del_idx(json_object_object_get(record, "fields"), (size_t) column, 1);

	const char *avro = jsonc_format(pool, record, false);

	pool_destroy(scratch);
	return avro;
}

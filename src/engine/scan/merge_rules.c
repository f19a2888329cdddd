/* What merging needs to know of a record. */
#include "engine/scan/merge_rules.h"

#include "base/nested.h"
#include "base/value_text.h"

#define IS_DELETED_COLUMN "_hoodie_is_deleted"
#define OPERATION_COLUMN "_hoodie_operation"

static _Noreturn void
refuse_merging(const TableConfig *config, const char *cause)
{
	fail_with_hint(SQLSTATE_NOT_SUPPORTED, "Compact the table with another engine.",
				   "cannot merge the log files of the table at \"%s\": %s", config->location,
				   cause);
}

static int
find_child(ValueType type, const char *name)
{
	for (int i = 0; type.kind == KIND_STRUCT && i < type.child_count; i++)
		if (strcmp(type.children[i].name, name) == 0)
			return i;
	return -1;
}

static FieldPath
find_path(MemPool *pool, const TableSchema *schema, const char *dotted)
{
	char *rest = pool_strdup(pool, dotted);
	FieldPath path = {.column = schema_find(schema, strsep(&rest, "."))};

	if (path.column < 0)
		return path;
	path.type = schema->fields[path.column].type;
	while (rest != NULL)
	{
		int child = find_child(path.type, strsep(&rest, "."));

		if (child < 0)
			return (FieldPath){.column = -1};
		path.children[path.depth++] = child;
		path.type = path.type.children[child].type;
	}
	return path;
}

static Cell
path_cell(const FieldPath *path, const Cell *row)
{
	Cell cell = path->column >= 0 ? row[path->column] : (Cell){.is_null = true};

	for (int level = 0; level < path->depth && !cell.is_null; level++)
	{
		Slice rest = cell.bytes;

		for (int passed = 0; passed <= path->children[level]; passed++)
			(void) nested_next(&rest, &cell);
	}
	return cell;
}

static void
find_key(MemPool *pool, MergeRules *rules)
{
	const KeyLayout *keys = rules->keys;

	if (keys->config->populate_meta_fields)
	{
		columns_add(&rules->key_columns, META_RECORD_KEY);
		return;
	}
	if (keys->key.count == 0)
		refuse_merging(keys->config, "it has no meta fields, and no key of top-level columns");
	for (int i = 0; i < keys->key.count; i++)
	{
		const Field *field = &rules->fields[keys->key.columns[i]];

		if (!type_can_be_key(field->type))
			refuse_merging(keys->config,
						   pool_printf(pool,
									   "it has no meta fields, and key column \"%s\" is of type %s",
									   field->name, value_type_name(pool, field->type)));
	}
	columns_add_all(&rules->key_columns, &keys->key);
}

static void
find_ordering(MemPool *pool, MergeRules *rules)
{
	const TableConfig *config = rules->keys->config;

	if (config->merge_mode == MERGE_BY_EVENT_TIME)
		rules->ordering_count = config->ordering_fields.count;
	rules->ordering = POOL_ARRAY(pool, FieldPath, rules->ordering_count);
	rules->ordering_types = POOL_ARRAY(pool, ValueType, rules->ordering_count);
	for (int i = 0; i < rules->ordering_count; i++)
	{
		const char *name = config->ordering_fields.names[i];
		FieldPath path = find_path(pool, rules->keys->schema, name);

		if (path.column < 0 || type_is_nested(path.type) || path.type.kind == KIND_OTHER)
			refuse_merging(config, pool_printf(pool, "its ordering field \"%s\" %s", name,
											   path.column < 0 ? "is not in its schema"
															   : "has a type without an order"));
		rules->ordering[i] = path;
		rules->ordering_types[i] = path.type;
		columns_add(&rules->ordering_columns, path.column);
	}
}

/* Hudi compares the marker with Java's text for the engine's value. */
static bool
has_plain_text(ValueType type)
{
	return type.kind == KIND_STRING || type.kind == KIND_BOOLEAN || type.kind == KIND_INT32 ||
		   type.kind == KIND_INT64;
}

static void
find_delete_marks(MemPool *pool, MergeRules *rules)
{
	const TableConfig *config = rules->keys->config;
	const TableSchema *schema = rules->keys->schema;

	rules->is_deleted = find_path(pool, schema, IS_DELETED_COLUMN);
	if (rules->is_deleted.column >= 0 && rules->is_deleted.type.kind != KIND_BOOLEAN)
		refuse_merging(config, "its column \"" IS_DELETED_COLUMN "\" is not a boolean");

	rules->marker.column = -1;
	if (config->delete_field != NULL)
	{
		rules->marker = find_path(pool, schema, config->delete_field);
		if (rules->marker.column < 0 || !has_plain_text(rules->marker.type))
			refuse_merging(
				config,
				pool_printf(
					pool,
					"its delete field \"%s\" is not a string, integer or boolean in its schema",
					config->delete_field));
	}

	rules->operation = schema_find(schema, OPERATION_COLUMN);
	if (rules->operation < 0)
	{
		rules->operation = rules->field_count++;
		rules->fields[rules->operation] = (Field){OPERATION_COLUMN, {.kind = KIND_STRING}, true};
	}
	columns_add(&rules->deciding_columns, rules->is_deleted.column);
	columns_add(&rules->deciding_columns, rules->marker.column);
	columns_add(&rules->deciding_columns, rules->operation);
}

MergeRules *
merge_rules_create(MemPool *pool, const KeyLayout *keys)
{
	MergeRules *rules = POOL_NEW(pool, MergeRules);
	size_t room = (size_t) keys->schema->count + 1;

	if (keys->config->merge_mode == MERGE_CUSTOM)
		refuse_merging(keys->config,
					   pool_printf(pool, "it merges by %s", keys->config->custom_merge));
	rules->keys = keys;
	rules->field_count = keys->schema->count;
	rules->fields = POOL_ARRAY(pool, Field, room);
	memcpy(rules->fields, keys->schema->fields, (room - 1) * sizeof(Field));
	rules->key_columns.columns = POOL_ARRAY(pool, int, room);
	rules->ordering_columns.columns = POOL_ARRAY(pool, int, room);
	rules->deciding_columns.columns = POOL_ARRAY(pool, int, room);
	find_key(pool, rules);
	find_ordering(pool, rules);
	find_delete_marks(pool, rules);
	columns_add_all(&rules->deciding_columns, &rules->key_columns);
	columns_add_all(&rules->deciding_columns, &rules->ordering_columns);
	return rules;
}

void
merge_require_comparable_keys(const MergeRules *rules)
{
	const KeyLayout *keys = rules->keys;
	bool in_doubt = keys->config->key_style == KEYS_EITHER;

	for (int i = 0; i < keys->key.count; i++)
		in_doubt |= !type_has_one_spelling(rules->fields[keys->key.columns[i]].type);
	if (in_doubt && !keys->config->populate_meta_fields)
		refuse_merging(
			keys->config,
			"it has no meta fields, and Hudi's writers differ in how they spell its deleted keys");
}

Cell
merge_key(const MergeRules *rules, const Cell *row, ByteBuf *space)
{
	if (rules->keys->config->populate_meta_fields)
		return row[META_RECORD_KEY];
	space->size = 0;
	record_key_append(rules->keys, row, space);
	return (Cell){.bytes = buf_slice(space)};
}

Slice
merge_ordering(const MergeRules *rules, const Cell *row, ByteBuf *space)
{
	space->size = 0;
	for (int i = 0; i < rules->ordering_count; i++)
		nested_append(space, path_cell(&rules->ordering[i], row));
	return buf_slice(space);
}

static bool
is_text(Cell cell, const char *text)
{
	return !cell.is_null && slice_equal(cell.bytes, slice_of_text(text));
}

bool
merge_is_delete(const MergeRules *rules, const Cell *row, ByteBuf *space)
{
	Cell is_deleted = path_cell(&rules->is_deleted, row);
	Cell marker = path_cell(&rules->marker, row);

	/* "-U" is the image before an update. */
	if ((!is_deleted.is_null && is_deleted.bytes.data[0] != 0) ||
		is_text(row[rules->operation], "D") || is_text(row[rules->operation], "-U"))
		return true;
	if (marker.is_null)
		return false;
	space->size = 0;
	value_text_append(rules->marker.type, marker.bytes, space);
	return is_text((Cell){.bytes = buf_slice(space)}, rules->keys->config->delete_marker);
}

/* Hudi reads a null as an int 0, which it can compare only with other ints. */
static Cell
next_ordering_value(Slice *ordering, ValueType type)
{
	static const int32_t zero = 0;
	Cell value = {.is_null = true};

	(void) nested_next(ordering, &value);
	return value.is_null && type.kind == KIND_INT32 ? (Cell){.bytes = slice_of(&zero, sizeof(zero))}
													: value;
}

bool
merge_ordering_is_default(const MergeRules *rules, Slice ordering)
{
	if (ordering.size == 0 || rules->ordering_count > 1)
		return ordering.size == 0;

	Cell value = next_ordering_value(&ordering, rules->ordering_types[0]);

	return value.is_null ||
		   (rules->ordering_types[0].kind == KIND_INT32 && load_u32(value.bytes.data) == 0);
}

/* Unlike PostgreSQL, Java puts a negative zero first. The sign is in the last byte. */
static int
compare_values(ValueType type, Slice a, Slice b)
{
	int order = value_compare(type, a, b);

	if (order != 0 || (type.kind != KIND_FLOAT && type.kind != KIND_DOUBLE) ||
		(a.data[a.size - 1] & 0x7f) != 0)
		return order;
	return b.data[b.size - 1] - a.data[a.size - 1];
}

int
merge_ordering_compare(const MergeRules *rules, Slice a, Slice b)
{
	int order = 0;

	for (int i = 0; i < rules->ordering_count && order == 0; i++)
	{
		ValueType type = rules->ordering_types[i];
		Cell of_a = next_ordering_value(&a, type);
		Cell of_b = next_ordering_value(&b, type);

		order = of_a.is_null || of_b.is_null ? of_b.is_null - of_a.is_null
											 : compare_values(type, of_a.bytes, of_b.bytes);
	}
	return order;
}

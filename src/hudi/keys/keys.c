/* Which columns identify a row, and record keys as Hudi's key generators spell them. */
#include "hudi/keys/keys.h"

#include "base/value_text.h"
#include "hudi/keys/time_folder.h"

#define RECORD_SETTING_HINT                                                                        \
	"If all of its writers agree on the missing setting, add it to .hoodie/hoodie.properties, "    \
	"and remove .hoodie/.hoodie.properties.crc. Otherwise copy its rows into a new table."

bool
type_has_one_spelling(ValueType type)
{
	return type.kind == KIND_BOOLEAN || type.kind == KIND_INT32 || type.kind == KIND_INT64 ||
		   type.kind == KIND_DECIMAL || type.kind == KIND_STRING || type.kind == KIND_DATE;
}

bool
type_can_be_key(ValueType type)
{
	return type.kind != KIND_FLOAT && type.kind != KIND_DOUBLE && type.kind != KIND_OTHER &&
		   !type_is_nested(type);
}

/* How another engine spells the other types depends on options of its writer. */
static bool
spelling_is_known(const TableConfig *config, ValueType type)
{
	if (type.kind == KIND_OTHER || type_is_nested(type))
		return false;
	return type_has_one_spelling(type) || config->created_by_us || config->spelling_is_confirmed;
}

static const char *
column_name(const KeyLayout *layout, int column)
{
	return layout->schema->fields[column].name;
}

static void
set_obstacle(KeyLayout *layout, const char *obstacle, const char *hint)
{
	layout->obstacle = obstacle;
	layout->obstacle_hint = hint;
}

static void
check_type(MemPool *pool, KeyLayout *layout, int column)
{
	if (spelling_is_known(layout->config, layout->schema->fields[column].type))
		return;
	layout->unspellable = column;
	set_obstacle(layout,
				 pool_printf(pool,
							 "Hudi's writers do not all spell the type of column \"%s\" alike in "
							 "keys and partition paths",
							 column_name(layout, column)),
				 COPY_ROWS_HINT);
}

/* None, if one of the names is not a column's. */
static ColumnList
find_columns(MemPool *pool, KeyLayout *layout, NameList names)
{
	ColumnList list = {POOL_ARRAY(pool, int, (size_t) names.count), names.count};

	for (int i = 0; i < names.count; i++)
	{
		list.columns[i] = schema_find(layout->schema, names.names[i]);
		if (list.columns[i] < 0)
		{
			layout->missing_field = names.names[i];
			list.count = 0;
		}
	}
	return list;
}

static void
prepare_partitions(MemPool *pool, KeyLayout *layout)
{
	const TableConfig *config = layout->config;

	layout->time_folders = POOL_ARRAY(pool, const TimeFolder *, (size_t) layout->partition.count);
	for (int i = 0; i < layout->partition.count; i++)
	{
		int column = layout->partition.columns[i];
		const char *obstacle = NULL;

		if (partition_is_timed(config, i))
			layout->time_folders[i] = time_folder_create(
				pool, &config->time, layout->schema->fields[column].type, &obstacle);
		else
			check_type(pool, layout, column);
		if (obstacle != NULL)
			set_obstacle(layout, obstacle, RECORD_SETTING_HINT);
	}
	if (config->slash_separated_dates &&
		(config->hive_style_partitions || layout->partition.count > 1))
		set_obstacle(layout,
					 "Hudi's writers do not all spell slash-separated dates alike in hive-style "
					 "paths, or beside other fields",
					 COPY_ROWS_HINT);
}

static void
find_unique_columns(MemPool *pool, KeyLayout *layout)
{
	ColumnList *unique = &layout->unique;

	unique->columns = POOL_ARRAY(pool, int, (size_t) layout->key.count + layout->partition.count);
	if (layout->key.count == 0 || layout->missing_field != NULL)
		return;
	for (int i = 0; i < layout->key.count; i++)
		unique->columns[unique->count++] = layout->key.columns[i];
	for (int i = 0; !layout->config->key_is_global && i < layout->partition.count; i++)
	{
		int column = layout->partition.columns[i];

		if (!columns_include(unique, column))
			unique->columns[unique->count++] = column;
		layout->unique_by_folder |= stands_for_folder(layout, column);
	}
}

KeyLayout *
key_layout_create(MemPool *pool, const TableConfig *config, const TableSchema *schema)
{
	KeyLayout *layout = POOL_NEW(pool, KeyLayout);

	*layout = (KeyLayout){.config = config, .schema = schema, .unspellable = -1};
	layout->key = find_columns(pool, layout, config->key_fields);
	layout->partition = find_columns(pool, layout, config->partition_fields);
	layout->has_field_names = layout->key.count > 1 || config->key_style != KEYS_BARE;
	prepare_partitions(pool, layout);
	for (int i = 0; i < layout->key.count; i++)
		check_type(pool, layout, layout->key.columns[i]);
	find_unique_columns(pool, layout);
	if (config->key_style == KEYS_EITHER)
		set_obstacle(layout,
					 "it has a complex key of one field, which Hudi's releases spell differently, "
					 "and no stored key to follow",
					 "Let the other engine write the first row, or add "
					 "hoodie.write.complex.keygen.new.encoding to .hoodie/hoodie.properties: true "
					 "for \"1\", false for \"id:1\".");
	if (config->spelling_conflict != NULL)
		set_obstacle(layout, config->spelling_conflict, COPY_ROWS_HINT);
	if (layout->missing_field != NULL)
		set_obstacle(layout,
					 pool_printf(pool, "its key or partition field \"%s\" is not a column",
								 layout->missing_field),
					 COPY_ROWS_HINT);
	return layout;
}

void
key_layout_require_spellable(const KeyLayout *layout)
{
	if (layout->obstacle != NULL)
		fail_with_hint(SQLSTATE_NOT_SUPPORTED, layout->obstacle_hint,
					   "cannot add rows to the Hudi table at \"%s\": %s", layout->config->location,
					   layout->obstacle);
}

static bool
is_null_or_empty(Cell cell)
{
	return cell.is_null || cell.bytes.size == 0;
}

/* Hudi escapes nothing in "a:1,b:2", so a value must not look like the syntax around it. */
static void
validate_key_part(const KeyLayout *layout, int column, Slice value)
{
	const char *hint = "Hudi would spell a different key the same way.";
	const NameList *fields = &layout->config->key_fields;

	if (slice_is(value, NULL_PLACEHOLDER) || slice_is(value, EMPTY_PLACEHOLDER))
		fail_with_hint(SQLSTATE_DATA_EXCEPTION, hint,
					   "record key column \"%s\" cannot have the value \"%.*s\"",
					   column_name(layout, column), (int) value.size, value.data);
	for (const uint8_t *comma; (comma = memchr(value.data, ',', value.size)) != NULL;)
	{
		value = slice_of(comma + 1, value.size - (size_t) (comma + 1 - value.data));
		for (int i = 0; i < fields->count; i++)
			if (slice_starts_with_name(value, fields->names[i], ':'))
				fail_with_hint(SQLSTATE_DATA_EXCEPTION, hint,
							   "a value of record key column \"%s\" cannot contain \",%s:\"",
							   column_name(layout, column), fields->names[i]);
	}
}

/*
 * Null, the empty string and the default partition's own name share a folder. Where a key is unique
 * only within its partition, just one of them can be allowed, or Hudi would see duplicate keys.
 */
static void
validate_partition_part(const KeyLayout *layout, int column, Cell cell)
{
	const Field *field = &layout->schema->fields[column];

	if (field->type.kind != KIND_STRING || cell.is_null || stands_for_folder(layout, column))
		return;
	if (cell.bytes.size == 0 ? field->nullable : slice_is(cell.bytes, DEFAULT_PARTITION))
		fail_with_hint(SQLSTATE_DATA_EXCEPTION,
					   "Hudi would not tell this row's key from that of a row with a null there.",
					   "partition column \"%s\" cannot have the value \"%s\" when keys are unique "
					   "by partition",
					   field->name, cell.bytes.size == 0 ? "" : DEFAULT_PARTITION);
	if (layout->config->slash_separated_dates &&
		memchr(cell.bytes.data, '/', cell.bytes.size) != NULL)
		fail_with_hint(SQLSTATE_DATA_EXCEPTION,
					   "Hudi would not tell this row's key from that of a row with a dash there.",
					   "a value of partition column \"%s\" cannot contain a slash", field->name);
}

void
record_key_validate(const KeyLayout *layout, const Cell *row)
{
	bool has_value = layout->key.count == 0;

	key_layout_require_spellable(layout);
	for (int i = 0; i < layout->key.count; i++)
	{
		int column = layout->key.columns[i];

		if (is_null_or_empty(row[column]))
			continue;
		has_value = true;
		if (!value_text_is_certain(layout->schema->fields[column].type, row[column].bytes))
			fail_with_hint(
				SQLSTATE_DATA_EXCEPTION,
				"Java's releases spell a float alike if it is of moderate size and has at most 15 "
				"digits, or 6 for a real.",
				"this value of record key column \"%s\" has no certain spelling in a key",
				column_name(layout, column));
		if (layout->has_field_names && layout->schema->fields[column].type.kind == KIND_STRING)
			validate_key_part(layout, column, row[column].bytes);
	}
	if (!has_value)
	{
		int column = layout->key.columns[0];

		fail_with_hint(row[column].is_null ? SQLSTATE_NULL_KEY : SQLSTATE_DATA_EXCEPTION,
					   "Hudi needs a value that is neither null nor empty in every record key.",
					   "record key column \"%s\" cannot be %s", column_name(layout, column),
					   row[column].is_null ? "null" : "empty");
	}
	for (int i = layout->key.count; i < layout->unique.count; i++)
		validate_partition_part(layout, layout->unique.columns[i], row[layout->unique.columns[i]]);
}

void
record_key_append(const KeyLayout *layout, const Cell *row, ByteBuf *to)
{
	for (int i = 0; i < layout->key.count; i++)
	{
		int column = layout->key.columns[i];

		if (i > 0)
			buf_append_byte(to, ',');
		if (layout->has_field_names)
		{
			buf_append_text(to, layout->config->key_fields.names[i]);
			buf_append_byte(to, ':');
		}
		if (is_null_or_empty(row[column]))
			buf_append_text(to, row[column].is_null ? NULL_PLACEHOLDER : EMPTY_PLACEHOLDER);
		else
			value_text_append(layout->schema->fields[column].type, row[column].bytes, to);
	}
}

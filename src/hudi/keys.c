/* Record keys and partition paths, spelled as Hudi's key generators do. */
#include "hudi/keys.h"

#include <stdlib.h>

#include "base/value_text.h"

#define DEFAULT_PARTITION "__HIVE_DEFAULT_PARTITION__"
#define OLD_DEFAULT_PARTITION "default"

#define MAX_FOLDER_NAME 255
#define MAX_PARTITION_PATH 2048

bool
type_can_be_key(ValueType type)
{
	return type.kind != KIND_FLOAT && type.kind != KIND_DOUBLE && type.kind != KIND_BINARY &&
		   type.kind != KIND_OTHER;
}

/* How another engine spells a timestamp depends on options of its writer. */
static bool
spelling_is_known(const KeyLayout *layout, int column)
{
	ValueType type = layout->schema->fields[column].type;

	if (type.kind == KIND_TIMESTAMP || type.kind == KIND_TIMESTAMPTZ)
		return layout->config->created_by_us;
	return type_can_be_key(type);
}

static ColumnList
find_columns(MemPool *pool, KeyLayout *layout, NameList names, const char *role)
{
	ColumnList list = {POOL_ARRAY(pool, int, (size_t) names.count), names.count};

	for (int i = 0; i < names.count; i++)
	{
		list.columns[i] = schema_find(layout->schema, names.names[i]);
		if (list.columns[i] < 0)
			fail(SQLSTATE_NO_SUCH_COLUMN,
				 "%s field \"%s\" is not a column of the Hudi table at \"%s\"", role,
				 names.names[i], layout->config->location);
		if (!spelling_is_known(layout, list.columns[i]))
			layout->unspellable = list.columns[i];
	}
	return list;
}

KeyLayout *
key_layout_create(MemPool *pool, const TableConfig *config, const TableSchema *schema)
{
	KeyLayout *layout = POOL_NEW(pool, KeyLayout);

	*layout = (KeyLayout){.config = config, .schema = schema, .unspellable = -1};
	layout->key = find_columns(pool, layout, config->key_fields, "record key");
	layout->partition = find_columns(pool, layout, config->partition_fields, "partition");
	layout->has_field_names = layout->key.count > 1 || config->key_generator == KEYGEN_COMPLEX;

	ColumnList *unique = &layout->unique;

	unique->columns = POOL_ARRAY(pool, int, (size_t) layout->key.count + layout->partition.count);
	for (int i = 0; i < layout->key.count; i++)
		unique->columns[unique->count++] = layout->key.columns[i];
	if (layout->key.count > 0 && !config->key_is_global)
		for (int i = 0; i < layout->partition.count; i++)
			if (!columns_include(unique, layout->partition.columns[i]))
				unique->columns[unique->count++] = layout->partition.columns[i];
	return layout;
}

static const char *
column_name(const KeyLayout *layout, int column)
{
	return layout->schema->fields[column].name;
}

static bool
is_text(Slice value, const char *text)
{
	return slice_equal(value, slice_of_text(text));
}

static bool
starts_with(Slice value, const char *prefix, char then)
{
	size_t length = strlen(prefix);

	return value.size > length && memcmp(value.data, prefix, length) == 0 &&
		   value.data[length] == (uint8_t) then;
}

static bool
is_null_or_empty(Cell cell)
{
	return cell.is_null || cell.bytes.size == 0;
}

static void
require_spellable(const KeyLayout *layout)
{
	if (layout->unspellable >= 0)
		fail_with_hint(SQLSTATE_NOT_SUPPORTED, "Copy its rows into a new table, and write to that.",
					   "cannot add rows to the Hudi table at \"%s\": Hudi's writers do not all "
					   "spell the type of column \"%s\" alike in keys and partition paths",
					   layout->config->location, column_name(layout, layout->unspellable));
}

/* Hudi escapes nothing in "a:1,b:2", so a value must not look like the syntax around it. */
static void
validate_key_part(const KeyLayout *layout, int column, Slice value)
{
	const char *hint = "Hudi would spell a different key the same way.";
	const NameList *fields = &layout->config->key_fields;

	if (is_text(value, NULL_PLACEHOLDER) || is_text(value, EMPTY_PLACEHOLDER))
		fail_with_hint(SQLSTATE_DATA_EXCEPTION, hint,
					   "record key column \"%s\" cannot have the value \"%.*s\"",
					   column_name(layout, column), (int) value.size, value.data);
	for (const uint8_t *comma; (comma = memchr(value.data, ',', value.size)) != NULL;)
	{
		value = slice_of(comma + 1, value.size - (size_t) (comma + 1 - value.data));
		for (int i = 0; i < fields->count; i++)
			if (starts_with(value, fields->names[i], ':'))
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

	if (field->type.kind != KIND_STRING || cell.is_null)
		return;
	if (cell.bytes.size == 0 ? field->nullable : is_text(cell.bytes, DEFAULT_PARTITION))
		fail_with_hint(SQLSTATE_DATA_EXCEPTION,
					   "Hudi would not tell this row's key from that of a row with a null there.",
					   "partition column \"%s\" cannot have the value \"%s\" when keys are unique "
					   "by partition",
					   field->name, cell.bytes.size == 0 ? "" : DEFAULT_PARTITION);
}

void
record_key_validate(const KeyLayout *layout, const Cell *row)
{
	bool has_value = layout->key.count == 0;

	require_spellable(layout);
	for (int i = 0; i < layout->key.count; i++)
	{
		int column = layout->key.columns[i];

		if (is_null_or_empty(row[column]))
			continue;
		has_value = true;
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

static void
append_url_encoded(ByteBuf *to, Slice value)
{
	static const bool reserved[256] = {
		['"'] = true, ['#'] = true, ['%'] = true, ['\''] = true, ['*'] = true,
		['/'] = true, [':'] = true, ['='] = true, ['?'] = true,  ['\\'] = true,
		['{'] = true, ['['] = true, [']'] = true, ['^'] = true,  [0x7f] = true};
	static const char digits[] = "0123456789ABCDEF";
	uint8_t *out = buf_reserve(to, value.size * 3);

	for (size_t i = 0; i < value.size; i++)
	{
		uint8_t byte = value.data[i];

		if (byte < ' ' || reserved[byte])
		{
			*out++ = '%';
			*out++ = (uint8_t) digits[byte >> 4];
			byte = (uint8_t) digits[byte & 15];
		}
		*out++ = byte;
	}
	to->size = (size_t) (out - to->data);
}

static _Noreturn void
fail_folder_name(const KeyLayout *layout, int column, const char *sqlstate, const char *cause)
{
	fail(sqlstate, "a value of partition column \"%s\" cannot be part of a folder's name: %s",
		 column_name(layout, column), cause);
}

/* Without URL-encoding, a slash in a value makes a deeper folder. */
static void
validate_folder_names(const KeyLayout *layout, int column, Slice path)
{
	const uint8_t *slash = memchr(path.data, '/', path.size);
	Slice name = slice_of(path.data, slash != NULL ? (size_t) (slash - path.data) : path.size);
	size_t own_length = strlen(HOODIE_FOLDER);

	if (name.size > MAX_FOLDER_NAME)
		fail_folder_name(layout, column, SQLSTATE_LIMIT_EXCEEDED, "it is too long");
	if (name.size == 0 || is_text(name, ".") || is_text(name, "..") ||
		(name.size >= own_length && memcmp(name.data, HOODIE_FOLDER, own_length) == 0))
		fail_folder_name(layout, column, SQLSTATE_DATA_EXCEPTION, "the name is reserved");
	if (memchr(name.data, '\0', name.size) != NULL)
		fail_folder_name(layout, column, SQLSTATE_DATA_EXCEPTION, "it contains a zero byte");
	if (slash != NULL && layout->partition.count > 1)
		fail_folder_name(layout, column, SQLSTATE_DATA_EXCEPTION, "it contains a slash");
	if (slash != NULL)
		validate_folder_names(layout, column, slice_of(slash + 1, path.size - name.size - 1));
}

void
partition_path_append(const KeyLayout *layout, const Cell *row, ByteBuf *to)
{
	size_t path_start = to->size;

	require_spellable(layout);
	for (int i = 0; i < layout->partition.count; i++)
	{
		int column = layout->partition.columns[i];
		ValueType type = layout->schema->fields[column].type;

		if (i > 0)
			buf_append_byte(to, '/');

		size_t start = to->size;

		if (layout->config->hive_style_partitions)
		{
			buf_append_text(to, layout->config->partition_fields.names[i]);
			buf_append_byte(to, '=');
		}
		if (is_null_or_empty(row[column]))
			buf_append_text(to, DEFAULT_PARTITION);
		else if (type.kind == KIND_STRING && layout->config->url_encode_partitions)
			append_url_encoded(to, row[column].bytes);
		else
			value_text_append(type, row[column].bytes, to);
		if (to->size - path_start > MAX_PARTITION_PATH)
			fail_folder_name(layout, column, SQLSTATE_LIMIT_EXCEEDED, "it is too long");
		validate_folder_names(layout, column, slice_of(to->data + start, to->size - start));
	}
}

/* False unless the path has exactly one folder for each partition column. */
static bool
find_folder_name(const KeyLayout *layout, const char *path, int position, Slice *name)
{
	for (int i = 0;; i++)
	{
		size_t length = strcspn(path, "/");

		if (i == position)
			*name = slice_of(path, length);
		if (path[length] == '\0')
			return i + 1 == layout->partition.count;
		path += length + 1;
	}
}

/* False unless encoding the result gives the text back. */
static bool
url_decode(MemPool *pool, Slice *text)
{
	ByteBuf decoded = buf_new(pool);
	ByteBuf encoded = buf_new(pool);

	for (size_t i = 0; i < text->size; i++)
	{
		uint8_t byte = text->data[i];

		if (byte == '%' && i + 2 < text->size)
		{
			char digits[] = {(char) text->data[i + 1], (char) text->data[i + 2], '\0'};

			byte = (uint8_t) strtoul(digits, NULL, 16);
			i += 2;
		}
		buf_append_byte(&decoded, byte);
	}
	append_url_encoded(&encoded, buf_slice(&decoded));

	bool matches = slice_equal(buf_slice(&encoded), *text);

	buf_release(&encoded);
	*text = buf_slice(&decoded);
	return matches;
}

bool
partition_path_value(MemPool *pool, const KeyLayout *layout, const char *path, int position,
					 Slice *value)
{
	const TableConfig *config = layout->config;
	const char *field_name = config->partition_fields.names[position];
	int column = layout->partition.columns[position];
	Slice text = {0};

	if (config->key_generator == KEYGEN_OTHER || !spelling_is_known(layout, column) ||
		!find_folder_name(layout, path, position, &text))
		return false;

	/* A path that looks unlike what the properties promise was written under other settings. */
	if (starts_with(text, field_name, '=') != config->hive_style_partitions)
		return false;
	if (config->hive_style_partitions)
		text = slice_of(text.data + strlen(field_name) + 1, text.size - strlen(field_name) - 1);
	if (text.size == 0 || is_text(text, DEFAULT_PARTITION) ||
		(!config->created_by_us && is_text(text, OLD_DEFAULT_PARTITION)))
		return false;
	if (config->url_encode_partitions ? !url_decode(pool, &text)
									  : memchr(text.data, '%', text.size) != NULL)
		return false;
	return value_text_parse(pool, layout->schema->fields[column].type, slice_copy(pool, text),
							value);
}

bool
stands_for_folder(const KeyLayout *layout, int column)
{
	return layout->unique_by_folder && !columns_include(&layout->key, column);
}

void
folder_identity_append(const KeyLayout *layout, int column, Slice value, ByteBuf *to)
{
	value_text_append(layout->schema->fields[column].type, value, to);
	buf_append_byte(to, 0);
}

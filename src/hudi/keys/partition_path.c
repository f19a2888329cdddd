/* Partition paths: from a row's values, as Hudi's key generators spell them, and back. */
#include <stdlib.h>

#include "base/value_text.h"
#include "hudi/keys/keys.h"
#include "hudi/keys/time_folder.h"

#define OLD_DEFAULT_PARTITION "default"

#define MAX_FOLDER_NAME 255
#define MAX_PARTITION_PATH 2048

/* Starts the identity of a value that has no folder. It is in no UTF-8 text. */
#define NO_FOLDER_MARK 0xff

/* Encodes what follows `start`, in place. */
static void
url_encode(ByteBuf *text, size_t start)
{
	static const bool reserved[256] = {
		['"'] = true, ['#'] = true, ['%'] = true, ['\''] = true, ['*'] = true,
		['/'] = true, [':'] = true, ['='] = true, ['?'] = true,  ['\\'] = true,
		['{'] = true, ['['] = true, [']'] = true, ['^'] = true,  [0x7f] = true};
	static const char digits[] = "0123456789ABCDEF";
	size_t from = text->size;
	size_t escapes = 0;

	for (size_t i = start; i < from; i++)
		escapes += text->data[i] < ' ' || reserved[text->data[i]];
	buf_extend(text, 2 * escapes);
	for (size_t to = text->size; to > from;)
	{
		uint8_t byte = text->data[--from];

		if (byte < ' ' || reserved[byte])
		{
			text->data[--to] = (uint8_t) digits[byte & 15];
			text->data[--to] = (uint8_t) digits[byte >> 4];
			byte = '%';
		}
		text->data[--to] = byte;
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
	buf_append(&encoded, decoded.data, decoded.size);
	url_encode(&encoded, 0);

	bool matches = slice_equal(buf_slice(&encoded), *text);

	buf_release(&encoded);
	*text = buf_slice(&decoded);
	return matches;
}

void
url_encode_text(ByteBuf *to, Slice text, const char *also)
{
	for (size_t i = 0; i < text.size; i++)
		if (text.data[i] != '\0' && strchr(also, text.data[i]) != NULL)
			buf_append_text(to, pool_printf(to->pool, "%%%02X", text.data[i]));
		else
		{
			buf_append_byte(to, text.data[i]);
			url_encode(to, to->size - 1);
		}
}

const char *
url_decode_text(MemPool *pool, Slice text)
{
	(void) url_decode(pool, &text);
	return pool_strndup(pool, text.data, text.size);
}

static void
replace_bytes(ByteBuf *text, size_t start, uint8_t old, uint8_t new)
{
	for (size_t i = start; i < text->size; i++)
		if (text->data[i] == old)
			text->data[i] = new;
}

static const Field *
partition_field(const KeyLayout *layout, int position)
{
	return &layout->schema->fields[layout->partition.columns[position]];
}

static _Noreturn void
fail_folder_name(const KeyLayout *layout, int position, const char *sqlstate, const char *cause)
{
	fail(sqlstate, "a value of partition column \"%s\" cannot be part of a folder's name: %s",
		 partition_field(layout, position)->name, cause);
}

/* Without URL-encoding, a slash in a value makes a deeper folder. */
static void
validate_folder_names(const KeyLayout *layout, int position, Slice path)
{
	const uint8_t *slash = memchr(path.data, '/', path.size);
	Slice name = slice_of(path.data, slash != NULL ? (size_t) (slash - path.data) : path.size);
	size_t own_length = strlen(HOODIE_FOLDER);

	if (name.size > MAX_FOLDER_NAME)
		fail_folder_name(layout, position, SQLSTATE_LIMIT_EXCEEDED, "it is too long");
	if (name.size == 0 || slice_is(name, ".") || slice_is(name, "..") ||
		(name.size >= own_length && memcmp(name.data, HOODIE_FOLDER, own_length) == 0))
		fail_folder_name(layout, position, SQLSTATE_DATA_EXCEPTION, "the name is reserved");
	if (memchr(name.data, '\0', name.size) != NULL)
		fail_folder_name(layout, position, SQLSTATE_DATA_EXCEPTION, "it contains a zero byte");
	if (slash != NULL && layout->partition.count > 1 && layout->time_folders[position] == NULL)
		fail_folder_name(layout, position, SQLSTATE_DATA_EXCEPTION, "it contains a slash");
	if (slash != NULL)
		validate_folder_names(layout, position, slice_of(slash + 1, path.size - name.size - 1));
}

/* What follows "field=". Returns NULL, or else why the value has no folder. */
static const char *
append_folder_value(const KeyLayout *layout, int position, Cell cell, ByteBuf *to)
{
	const TimeFolder *time_folder = layout->time_folders[position];
	ValueType type = partition_field(layout, position)->type;
	const char *problem = NULL;
	size_t start = to->size;

	if (time_folder != NULL)
		problem = time_folder_append(time_folder, cell, to);
	else if (cell.is_null || cell.bytes.size == 0)
		buf_append_text(to, DEFAULT_PARTITION);
	else if (value_text_is_certain(type, cell.bytes))
		value_text_append(type, cell.bytes, to);
	else
		problem = "Java's releases do not all spell it alike";
	if (layout->config->url_encode_partitions && (time_folder != NULL || type.kind == KIND_STRING))
		url_encode(to, start);
	if (layout->config->slash_separated_dates && time_folder == NULL)
		replace_bytes(to, start, '-', '/');
	return problem;
}

void
partition_path_append(const KeyLayout *layout, const Cell *row, ByteBuf *to)
{
	size_t path_start = to->size;

	key_layout_require_spellable(layout);
	for (int i = 0; i < layout->partition.count; i++)
	{
		if (i > 0)
			buf_append_byte(to, '/');

		size_t start = to->size;

		if (layout->config->hive_style_partitions)
		{
			buf_append_text(to, layout->config->partition_fields.names[i]);
			buf_append_byte(to, '=');
		}

		const char *problem = append_folder_value(layout, i, row[layout->partition.columns[i]], to);

		if (problem != NULL)
			fail_folder_name(layout, i, SQLSTATE_DATA_EXCEPTION, problem);
		if (to->size - path_start > MAX_PARTITION_PATH)
			fail_folder_name(layout, i, SQLSTATE_LIMIT_EXCEEDED, "it is too long");
		validate_folder_names(layout, i, slice_of(to->data + start, to->size - start));
	}
}

/* How many folders deep a field's part of the path is; 0 if that is not known. */
static int
folder_depth(const KeyLayout *layout, int position)
{
	const TableConfig *config = layout->config;

	if (!partition_is_timed(config, position))
		return !config->slash_separated_dates                              ? 1
			   : partition_field(layout, position)->type.kind == KIND_DATE ? 3
																		   : 0;
	if (layout->time_folders[position] == NULL)
		return 0;
	return config->url_encode_partitions ? 1
										 : 1 + time_folder_slashes(layout->time_folders[position]);
}

/* False unless the path has exactly the folders that the partition fields call for. */
static bool
find_part(const KeyLayout *layout, const char *path, int position, Slice *part)
{
	const char *at = path;

	/* Where the files lack the column, a value's own slashes have to be trusted. */
	if (layout->config->drops_partition_columns && layout->partition.count == 1)
	{
		*part = slice_of_text(path);
		return true;
	}

	for (int i = 0; i < layout->partition.count; i++)
	{
		int depth = folder_depth(layout, i);
		const char *start = at + (i > 0);

		if (depth == 0)
			return false;
		for (int level = 0; level < depth; level++)
		{
			if ((i > 0 || level > 0) && *at++ != '/')
				return false;
			at += strcspn(at, "/");
		}
		if (i == position)
			*part = slice_of(start, (size_t) (at - start));
	}
	return *at == '\0';
}

/* What append_folder_value() gave. */
static bool
find_folder_value(const KeyLayout *layout, const char *path, int position, Slice *text)
{
	const TableConfig *config = layout->config;
	const char *name = config->partition_fields.names[position];
	size_t prefix = strlen(name) + 1;

	if (config->key_generator == KEYGEN_OTHER || !find_part(layout, path, position, text))
		return false;

	/* A path that looks unlike what the properties promise was written under other settings. */
	if (slice_starts_with_name(*text, name, '=') != config->hive_style_partitions)
		return false;
	if (config->hive_style_partitions)
		*text = slice_of(text->data + prefix, text->size - prefix);
	return text->size > 0;
}

static bool
find_decoded_value(MemPool *pool, const KeyLayout *layout, const char *path, int position,
				   Slice *text)
{
	if (!find_folder_value(layout, path, position, text))
		return false;
	return layout->config->url_encode_partitions
			   ? url_decode(pool, text)
			   : layout->config->created_by_us || memchr(text->data, '%', text->size) == NULL;
}

bool
partition_path_cell(MemPool *pool, const KeyLayout *layout, const char *path, int position,
					Cell *cell)
{
	ValueType type = partition_field(layout, position)->type;
	ByteBuf spelled = buf_new(pool);
	Slice text = {0};

	if (partition_is_timed(layout->config, position) || !type_has_one_spelling(type) ||
		!find_decoded_value(pool, layout, path, position, &text))
		return false;
	*cell = (Cell){.is_null = slice_is(text, DEFAULT_PARTITION)};
	buf_append(&spelled, text.data, text.size);
	if (layout->config->slash_separated_dates)
		replace_bytes(&spelled, 0, '/', '-');
	return cell->is_null || value_text_parse(pool, type, buf_slice(&spelled), &cell->bytes);
}

bool
partition_path_value(MemPool *pool, const KeyLayout *layout, const char *path, int position,
					 Slice *value)
{
	Cell cell;

	if (!partition_path_cell(pool, layout, path, position, &cell) || cell.is_null)
		return false;
	*value = cell.bytes;
	return layout->config->created_by_us || !slice_is(cell.bytes, OLD_DEFAULT_PARTITION);
}

bool
partition_path_range(MemPool *pool, const KeyLayout *layout, const char *path, int position,
					 Slice *least, Slice *greatest)
{
	const TimeFolder *time_folder = layout->time_folders[position];
	Slice text = {0};

	return time_folder != NULL && find_decoded_value(pool, layout, path, position, &text) &&
		   time_folder_range(pool, time_folder, text, least, greatest);
}

bool
stands_for_folder(const KeyLayout *layout, int column)
{
	int position = columns_position(&layout->partition, column);

	return !layout->config->key_is_global && position >= 0 &&
		   layout->time_folders[position] != NULL && !columns_include(&layout->key, column);
}

void
folder_identity_append(const KeyLayout *layout, int column, Slice value, ByteBuf *to)
{
	if (append_folder_value(layout, columns_position(&layout->partition, column),
							(Cell){value, false}, to) != NULL)
	{
		buf_append_byte(to, NO_FOLDER_MARK);
		buf_append(to, value.data, value.size);
	}
}

bool
folder_identity_of_path(const KeyLayout *layout, const char *path, int position, ByteBuf *to)
{
	Slice text = {0};

	if (layout->time_folders[position] == NULL || !find_folder_value(layout, path, position, &text))
		return false;
	buf_append(to, text.data, text.size);
	return true;
}

/* How a row's key is spelled for finding it. */
#include "engine/keys/index_key.h"

const char *
index_key_format(MemPool *pool, const KeyLayout *keys)
{
	ByteBuf format = buf_new(pool);

	for (int i = 0; i < keys->unique.count; i++)
	{
		const Field *field = &keys->schema->fields[keys->unique.columns[i]];

		buf_append_text(&format, pool_printf(pool, "%s %s%s;", field->name,
											 value_type_name(pool, field->type),
											 index_key_part_is_folder(keys, i) ? " folder" : ""));
	}
	return buf_text(&format);
}

void
index_key_append_folder(const KeyLayout *keys, int column, Slice value, ByteBuf *to)
{
	size_t start = to->size;

	(void) buf_extend(to, sizeof(uint32_t));
	folder_identity_append(keys, column, value, to);

	uint32_t size = (uint32_t) (to->size - start - sizeof(size));

	memcpy(to->data + start, &size, sizeof(size));
}

void
index_key_split(const KeyLayout *keys, Slice key, Cell *row)
{
	for (int i = 0; i < keys->unique.count; i++)
	{
		int column = keys->unique.columns[i];
		Slice value = key;

		if (index_key_part_is_folder(keys, i) || index_key_part_has_length(keys, i))
			value = slice_of(key.data + sizeof(uint32_t), load_u32(key.data));
		else if (i + 1 < keys->unique.count)
			value.size = value_width(keys->schema->fields[column].type);
		row[column] = (Cell){.bytes = value};
		key = slice_of(value.data + value.size,
					   key.size - (size_t) (value.data - key.data) - value.size);
	}
}

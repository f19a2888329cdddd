/* How a row's key is spelled for finding it: as the stored bytes of its columns. */
#pragma once

#include "hudi/keys/keys.h"

/* Describes that spelling for this table; empty if it has no key. A stored index must agree. */
const char *index_key_format(MemPool *pool, const KeyLayout *keys);

static inline bool
index_key_part_is_folder(const KeyLayout *keys, int position)
{
	return keys->unique_by_folder && stands_for_folder(keys, keys->unique.columns[position]);
}

/* For a part that is a value. */
static inline bool
index_key_part_has_length(const KeyLayout *keys, int position)
{
	if (position + 1 == keys->unique.count)
		return false;

	ValueKind kind = keys->schema->fields[keys->unique.columns[position]].type.kind;

	return kind == KIND_STRING || kind == KIND_BINARY || kind >= KIND_LIST;
}

void index_key_append_folder(const KeyLayout *keys, int column, Slice value, ByteBuf *to);

/*
 * From a row's cells in keys->unique, none of them null: each value's bytes, with a length before
 * all but the last of those whose width varies. A column that stands for its time folder gives a
 * length and the folder's identity.
 */
static inline void
index_key_append(const KeyLayout *keys, const Cell *row, ByteBuf *to)
{
	for (int i = 0; i < keys->unique.count; i++)
	{
		Slice value = row[keys->unique.columns[i]].bytes;

		if (index_key_part_is_folder(keys, i))
		{
			index_key_append_folder(keys, keys->unique.columns[i], value, to);
			continue;
		}
		if (index_key_part_has_length(keys, i))
		{
			uint32_t size = (uint32_t) value.size;

			buf_append(to, &size, sizeof(size));
		}
		buf_append(to, value.data, value.size);
	}
}

/* The reverse, except that a time folder's cell gets its identity. The cells point into the key. */
void index_key_split(const KeyLayout *keys, Slice key, Cell *row);

/* The index keys of tuples, where a key is only integers whose Datums hold their stored bytes. */
#pragma once

#include "executor/tuptable.h"

#include "base/vector.h"
#include "pg/catalog/binding.h"

typedef struct IntegerKey
{
	int count;
	struct
	{
		int index; /* in the tuple */
		uint32 width;
	} parts[FLEXIBLE_ARRAY_MEMBER];
} IntegerKey;

/* `sources` has the tuple's attribute for each of keys->unique. NULL for any other key. */
static inline IntegerKey *
integer_key_of(const KeyLayout *keys, const TableBinding *binding, const AttrNumber *sources)
{
	IntegerKey *key = palloc(sizeof(*key) + (size_t) keys->unique.count * sizeof(key->parts[0]));

	key->count = keys->unique.count;
	for (int i = 0; i < key->count; i++)
	{
		AttrNumber attribute = binding->attribute_of_column[keys->unique.columns[i]];
		const Codec *codec = &binding->attributes[attribute - 1].codec;

		if (sources[i] == InvalidAttrNumber || codec->form != FORM_DATUM ||
			(codec->stored.kind != KIND_INT32 && codec->stored.kind != KIND_INT64))
			return NULL;
		key->parts[i].index = sources[i] - 1;
		key->parts[i].width = codec->width;
	}
	return key->count > 0 && !keys->unique_by_folder ? key : NULL;
}

/* Appends a deformed tuple's key, or a null if a part of it is null. */
static inline void
integer_key_append(const IntegerKey *key, const TupleTableSlot *tuple, Vector *keys)
{
	uint8 *start = buf_reserve(&keys->values, (size_t) key->count * sizeof(uint64));
	size_t size = 0;
	bool is_null = false;

	for (int i = 0; i < key->count; i++)
	{
		is_null |= tuple->tts_isnull[key->parts[i].index];
		store_u64(start + size, tuple->tts_values[key->parts[i].index]);
		size += key->parts[i].width;
	}
	keys->values.size += is_null ? 0 : size;
	vector_end_row(keys, is_null);
}

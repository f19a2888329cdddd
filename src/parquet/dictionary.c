/* The dictionary of a chunk that is being written. */
#include "parquet/dictionary.h"

#include "base/hash.h"
#include "base/random_access.h"

#define LEAST_TABLE_BITS 8
#define FEW_ENTRIES 128

/* A larger table than this is not in the nearest cache, so buckets are asked for ahead of time. */
#define NEAR_TABLE_BITS 12
#define LOOKAHEAD 16

/* An odd multiplier, so that no two values of four bytes share a hash. */
#define GOLDEN_32 0x9e3779b1U

/* The table is probed linearly, and is at most half full. */
typedef struct Bucket
{
	uint32_t hash;
	uint32_t entry; /* the index plus one, or 0 if the bucket is free */
} Bucket;

Dictionary
dictionary_new(MemPool *pool)
{
	ByteBuf empty = buf_new(pool);

	return (Dictionary){
		.entries = vector_new(pool, 0), .table = empty, .last_use = empty, .collected = empty};
}

void
dictionary_reset(Dictionary *dictionary, uint32_t width)
{
	vector_clear(&dictionary->entries);
	dictionary->entries.width = width;
	dictionary->longest = width;
	dictionary->table_bits = 0;
	dictionary->last_use.size = 0;
	dictionary->use_count = 0;
}

void
dictionary_inherit(Dictionary *dictionary, const Vector *entries)
{
	vector_append_range(&dictionary->entries, entries, 0, entries->count);
	dictionary->table_bits = 0;
	for (uint32_t i = 0; entries->width == 0 && i < entries->count; i++)
		dictionary->longest = GREATER(dictionary->longest, vector_value(entries, i).size);
}

static SPECIALIZED uint32_t
hash_as(uint32_t width, Slice value)
{
	if (width == 4)
	{
		uint32_t number = load_u32(value.data);

		/*
		 * A decimal is big-endian, and so varies mostly in the bits that a product spreads least.
		 */
		return (number ^ number >> 16) * GOLDEN_32;
	}
	if (width == 8)
	{
		uint64_t number = load_u64(value.data);

		return (uint32_t) ((number ^ number >> 32) * GOLDEN_64 >> 32);
	}
	return (uint32_t) hash_slice(value, 0);
}

static SPECIALIZED void
enter_all_as(uint32_t width, const Vector entries, Bucket *table, int bits)
{
	uint32_t mask = (uint32_t) ((1ULL << bits) - 1);

	for (uint32_t i = 0; i < entries.count; i++)
	{
		uint32_t hash = hash_as(width, slot_value(&entries, i));
		uint32_t at = hash >> (32 - bits);

		while (table[at].entry != 0)
			at = (at + 1) & mask;
		table[at] = (Bucket){hash, i + 1};
	}
}

/* Leaves room for half as many entries again, at least. */
static void
build_table(Dictionary *dictionary)
{
	const Vector *entries = &dictionary->entries;
	int bits = GREATER(LEAST_TABLE_BITS, bits_needed(3 * (uint64_t) entries->count));
	size_t size = sizeof(Bucket) << bits;
	Bucket *table = memset(scratch_room(&dictionary->table, size), 0, size);

	dictionary->table_bits = bits;
	if (entries->width == 4)
		enter_all_as(4, *entries, table, bits);
	else
		enter_all_as(entries->width, *entries, table, bits);
}

static uint32_t
add_entry(Dictionary *dictionary, Bucket *bucket, uint32_t hash, Slice value)
{
	Vector *entries = &dictionary->entries;

	slot_append(entries, value);
	*bucket = (Bucket){hash, entries->count};
	if (entries->width == 0)
		dictionary->longest = GREATER(dictionary->longest, LENGTH_SIZE + value.size);
	if (entries->count > 1ULL << (dictionary->table_bits - 1))
		build_table(dictionary);
	return entries->count - 1;
}

static SPECIALIZED uint32_t
intern_as(uint32_t width, Dictionary *dictionary, Slice value)
{
	Bucket *table = (Bucket *) dictionary->table.data;
	uint32_t mask = (uint32_t) ((1ULL << dictionary->table_bits) - 1);
	uint32_t hash = hash_as(width, value);

	for (uint32_t at = hash >> (32 - dictionary->table_bits);; at = (at + 1) & mask)
	{
		Bucket *bucket = &table[at];

		if (bucket->entry == 0)
			return add_entry(dictionary, bucket, hash, value);
		if (bucket->hash == hash &&
			(width == 4 || slice_equal(slot_value(&dictionary->entries, bucket->entry - 1), value)))
			return bucket->entry - 1;
	}
}

/* For values of a fixed width, which lie end to end. */
static SPECIALIZED void
prefetch_bucket_as(uint32_t width, const Dictionary *dictionary, const uint8_t *value)
{
	uint32_t hash = hash_as(width, slice_of(value, width));

	prefetch_line((const Bucket *) dictionary->table.data +
				  (hash >> (32 - dictionary->table_bits)));
}

static SPECIALIZED void
intern_rows_as(uint32_t width, Dictionary *dictionary, const Vector values, uint32_t first,
			   uint32_t count, uint32_t *indices)
{
	bool looks_ahead = (width == 4 || width == 8) && dictionary->table_bits > NEAR_TABLE_BITS;

	for (uint32_t row = first; row < first + count; row++)
	{
		/* Rows past `count` are those of the next page. */
		if (looks_ahead && values.count - row > LOOKAHEAD)
			prefetch_bucket_as(width, dictionary, vector_value(&values, row + LOOKAHEAD).data);
		*indices++ = vector_is_null(&values, row)
						 ? 0
						 : intern_as(width, dictionary, vector_value(&values, row));
	}
}

void
dictionary_intern_rows(Dictionary *dictionary, const Vector *values, uint32_t first, uint32_t count,
					   uint32_t *indices)
{
	if (dictionary->table_bits == 0)
		build_table(dictionary);
	if (values->width == 4)
		intern_rows_as(4, dictionary, *values, first, count, indices);
	else if (values->width == 8)
		intern_rows_as(8, dictionary, *values, first, count, indices);
	else
		intern_rows_as(values->width, dictionary, *values, first, count, indices);
}

static SPECIALIZED void
intern_all_as(uint32_t width, Dictionary *dictionary, DenseValues values, uint32_t *indices)
{
	const uint8_t *at = values.bytes.data;
	bool looks_ahead = (width == 4 || width == 8) && dictionary->table_bits > NEAR_TABLE_BITS;

	for (uint32_t i = 0; i < values.count; i++)
	{
		if (looks_ahead && values.count - i > LOOKAHEAD)
			prefetch_bucket_as(width, dictionary, at + (size_t) LOOKAHEAD * width);
		indices[i] = intern_as(width, dictionary, take_plain_value(&at, width));
	}
}

void
dictionary_intern_all(Dictionary *dictionary, DenseValues values, uint32_t *indices)
{
	if (dictionary->table_bits == 0)
		build_table(dictionary);
	if (dictionary->entries.width == 4)
		intern_all_as(4, dictionary, values, indices);
	else if (dictionary->entries.width == 8)
		intern_all_as(8, dictionary, values, indices);
	else
		intern_all_as(dictionary->entries.width, dictionary, values, indices);
}

void
dictionary_truncate(Dictionary *dictionary, uint32_t count)
{
	Vector *entries = &dictionary->entries;

	entries->values.size = vector_offset(entries, count);
	entries->ends.size = entries->width == 0 ? count * sizeof(uint32_t) : 0;
	entries->nulls.size = entries->count = count;
	dictionary->last_use.size = LESSER(dictionary->last_use.size, count * sizeof(uint32_t));
	dictionary->table_bits = 0;
}

/* Copying a narrow value costs less than asking whether the page has had it before. */
static SPECIALIZED DenseValues
collect_all_as(uint32_t width, Dictionary *dictionary, const uint32_t *indices, uint32_t count)
{
	const uint8_t *entries = dictionary->entries.values.data;
	uint32_t *last_use = (uint32_t *) dictionary->last_use.data;
	uint8_t *to = scratch_room(&dictionary->collected, (size_t) count * width);
	uint32_t use = dictionary->use_count;

	for (size_t i = 0; i < count; i++)
	{
		size_t index = indices[i];

		memcpy(to + i * width, entries + index * width, width);
		last_use[index] = use;
	}
	return (DenseValues){slice_of(to, (size_t) count * width), count};
}

static DenseValues
collect_distinct(Dictionary *dictionary, const uint32_t *indices, uint32_t count)
{
	uint32_t *last_use = (uint32_t *) dictionary->last_use.data;
	ByteBuf *collected = &dictionary->collected;
	uint32_t use = dictionary->use_count;
	uint32_t distinct = 0;

	collected->size = 0;
	for (uint32_t i = 0; i < count; i++)
	{
		if (last_use[indices[i]] == use)
			continue;

		Slice entry = vector_value(&dictionary->entries, indices[i]);

		buf_append(collected, entry.data, entry.size);
		last_use[indices[i]] = use;
		distinct++;
	}
	buf_reserve(collected, READ_SLACK);
	return (DenseValues){buf_slice(collected), distinct};
}

DenseValues
dictionary_note_use(Dictionary *dictionary, DenseValues indices)
{
	size_t missing = dictionary->entries.count * sizeof(uint32_t) - dictionary->last_use.size;
	const uint32_t *all = (const uint32_t *) indices.bytes.data;

	memset(buf_extend(&dictionary->last_use, missing), 0, missing);
	dictionary->use_count++;
	/* With few entries, it is easy to foresee that the page has had a value before. */
	if (dictionary->entries.count > FEW_ENTRIES && dictionary->entries.width == 4)
		return collect_all_as(4, dictionary, all, indices.count);
	if (dictionary->entries.count > FEW_ENTRIES && dictionary->entries.width == 8)
		return collect_all_as(8, dictionary, all, indices.count);
	return collect_distinct(dictionary, all, indices.count);
}

uint32_t
dictionary_used_entries(const Dictionary *dictionary)
{
	uint32_t used = 0;

	for (size_t at = 0; at < dictionary->last_use.size; at += sizeof(uint32_t))
		used += load_u32(dictionary->last_use.data + at) != 0;
	return used;
}

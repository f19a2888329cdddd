/* Hudi's bloom filters: their hash function, and their form in a Parquet footer. */
#pragma once

#include "base/bytes.h"

/* A key may be in the filter if it may be in any row. Hudi reads each row's shape from the row. */
typedef struct BloomRow
{
	uint32_t hash_count;
	uint32_t bit_count;
	uint8_t *bits;
} BloomRow;

typedef struct BloomFilter
{
	BloomRow *rows;
	size_t row_count;
} BloomFilter;

/*
 * MurmurHash2 as Hadoop has it: the last bytes go in reversed, and sign-extended. A key's first
 * hash has the seed 0, and each is the seed of the next.
 */
static inline uint32_t
bloom_hash(Slice key, uint32_t seed)
{
	const uint32_t multiplier = 0x5bd1e995;
	uint32_t hash = seed ^ (uint32_t) key.size;
	size_t at = 0;

	for (; at + 4 <= key.size; at += 4)
	{
		uint32_t word = load_u32(key.data + at) * multiplier;

		hash = hash * multiplier ^ (word ^ word >> 24) * multiplier;
	}
	if (at < key.size)
	{
		uint32_t tail = 0;

		for (; at < key.size; at++)
			tail = tail << 8 ^ (uint32_t) (int8_t) key.data[at];
		hash = (hash ^ tail) * multiplier;
	}
	hash = (hash ^ hash >> 13) * multiplier;
	return hash ^ hash >> 15;
}

/* Java takes the hash as signed, and drops the sign. */
static inline uint32_t
bloom_position(uint32_t hash, uint32_t bit_count)
{
	return ((int32_t) hash < 0 ? -hash : hash) % bit_count;
}

static inline void
bloom_row_add(const BloomRow *row, Slice key)
{
	uint32_t hash = 0;

	for (uint32_t i = 0; i < row->hash_count; i++)
	{
		hash = bloom_hash(key, hash);
		bit_set(row->bits, bloom_position(hash, row->bit_count));
	}
}

bool bloom_may_contain(const BloomFilter *filter, Slice key);

/* Of type DYNAMIC_V0, or else SIMPLE. False if the text is malformed. */
bool bloom_parse(MemPool *pool, Slice text, bool is_dynamic, BloomFilter *filter);

/* As DYNAMIC_V0. The two counts matter only to a writer that adds to the filter. */
Slice bloom_format(MemPool *pool, const BloomFilter *filter, uint32_t keys_per_row,
				   uint32_t keys_in_last_row);

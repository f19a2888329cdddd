/* The deleted ordinals of a file group: a sorted list while that is shorter, and then a bitmap. */
#include "index/deletions.h"

#define WORD_BITS 64
#define WORDS_PER_RANK 8

static uint32_t
count_bits(uint64_t word)
{
	return (uint32_t) __builtin_popcountll(word);
}

/* The two forms are told apart by their size: a bitmap is used only where it is shorter. */
void
deletions_encode(const ByteBuf *bitmap, uint32_t count, ByteBuf *to)
{
	size_t size = bitmap->size;

	while (size > 0 && load_u64(bitmap->data + size - sizeof(uint64_t)) == 0)
		size -= sizeof(uint64_t);
	if (size < count * sizeof(uint32_t))
	{
		buf_append(to, bitmap->data, size);
		return;
	}
	for (size_t at = 0; at < size; at += sizeof(uint64_t))
		for (uint64_t word = load_u64(bitmap->data + at); word != 0; word &= word - 1)
		{
			uint32_t ordinal = (uint32_t) (at * 8) + (uint32_t) __builtin_ctzll(word);

			buf_append(to, &ordinal, sizeof(ordinal));
		}
}

static bool
decode_list(Slice bytes, uint32_t limit, Deletions *set)
{
	set->sorted = (const uint32_t *) bytes.data;
	for (uint32_t i = 0; i < set->count; i++)
		if (set->sorted[i] >= limit || (i > 0 && set->sorted[i] <= set->sorted[i - 1]))
			return false;
	return true;
}

static bool
decode_bitmap(MemPool *pool, Slice bytes, uint32_t limit, Deletions *set)
{
	if (bytes.size % sizeof(uint64_t) != 0 || bytes.size > limit / 8 + sizeof(uint64_t))
		return false;
	set->words = (const uint64_t *) bytes.data;
	set->word_count = (uint32_t) (bytes.size / sizeof(uint64_t));

	uint32_t *ranks = POOL_ARRAY(pool, uint32_t, set->word_count / WORDS_PER_RANK + 1);
	uint32_t total = 0;

	for (uint32_t i = 0; i < set->word_count; i++)
	{
		if (i % WORDS_PER_RANK == 0)
			ranks[i / WORDS_PER_RANK] = total;
		total += count_bits(set->words[i]);
	}
	set->ranks = ranks;
	return total == set->count && deletions_before(set, limit) == total;
}

bool
deletions_decode(MemPool *pool, Slice bytes, uint32_t count, uint32_t limit, Deletions *set)
{
	*set = (Deletions){.count = count};
	if (bytes.size == count * sizeof(uint32_t))
		return decode_list(bytes, limit, set);
	return decode_bitmap(pool, bytes, limit, set);
}

void
deletions_mark(const Deletions *set, uint8_t *bitmap)
{
	if (set->words != NULL)
		memcpy(bitmap, set->words, set->word_count * sizeof(uint64_t));
	else
		for (uint32_t i = 0; i < set->count; i++)
			bit_set(bitmap, set->sorted[i]);
}

static uint32_t
rank_in_list(const Deletions *set, uint32_t ordinal)
{
	uint32_t low = 0;

	if (set->count == 0)
		return 0;
	for (uint32_t left = set->count; left > 1; left -= left / 2)
		low += set->sorted[low + left / 2 - 1] < ordinal ? left / 2 : 0;
	return low + (set->sorted[low] < ordinal);
}

uint32_t
deletions_before(const Deletions *set, uint32_t ordinal)
{
	uint32_t word = ordinal / WORD_BITS;

	if (set->words == NULL)
		return rank_in_list(set, ordinal);
	if (word >= set->word_count)
		return set->count;

	uint32_t rank = set->ranks[word / WORDS_PER_RANK];

	for (uint32_t i = word - word % WORDS_PER_RANK; i < word; i++)
		rank += count_bits(set->words[i]);
	return rank + count_bits(set->words[word] & (((uint64_t) 1 << (ordinal % WORD_BITS)) - 1));
}

static uint64_t
word_at(const Deletions *set, uint32_t word)
{
	return word < set->word_count ? set->words[word] : 0;
}

bool
deletions_contain(const Deletions *set, uint32_t ordinal)
{
	if (set->words != NULL)
		return (word_at(set, ordinal / WORD_BITS) >> (ordinal % WORD_BITS)) & 1;

	uint32_t rank = rank_in_list(set, ordinal);

	return rank < set->count && set->sorted[rank] == ordinal;
}

/* The lowest ordinal with more than `row` live rows at or before it. */
static uint32_t
ordinal_of_row(const Deletions *set, uint32_t row)
{
	uint32_t low = row;

	for (uint32_t high = row + set->count; low < high;)
	{
		uint32_t middle = low + (high - low) / 2;

		if (middle + 1 - deletions_before(set, middle + 1) > row)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static void
select_from_list(const Deletions *set, uint32_t ordinal, uint32_t count, uint64_t base,
				 uint64_t *to)
{
	uint32_t next = rank_in_list(set, ordinal);

	for (uint32_t i = 0; i < count; i++)
	{
		for (; next < set->count && set->sorted[next] == ordinal; next++)
			ordinal++;
		to[i] = base + ordinal++;
	}
}

static void
select_from_bitmap(const Deletions *set, uint32_t ordinal, uint32_t count, uint64_t base,
				   uint64_t *to)
{
	uint32_t word = ordinal / WORD_BITS;
	uint64_t live = ~word_at(set, word) & UINT64_MAX << (ordinal % WORD_BITS);

	for (uint32_t i = 0; i < count; i++, live &= live - 1)
	{
		while (live == 0)
			live = ~word_at(set, ++word);
		to[i] = base + word * WORD_BITS + (uint32_t) __builtin_ctzll(live);
	}
}

void
deletions_select(const Deletions *set, uint32_t first_row, uint32_t count, uint64_t base,
				 uint64_t *to)
{
	uint32_t ordinal = ordinal_of_row(set, first_row);

	if (set->words != NULL)
		select_from_bitmap(set, ordinal, count, base, to);
	else
		select_from_list(set, ordinal, count, base, to);
}

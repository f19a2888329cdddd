/* The deleted ordinals of a file group, with rank and select. */
#pragma once

#include "base/bytes.h"

/* Does not change once made. All zeros is the empty set. */
typedef struct Deletions
{
	uint32_t count;
	const uint32_t *sorted; /* if there are few; or else: */
	const uint64_t *words;  /* a bit for each ordinal, up to the last word that has one set */
	uint32_t word_count;
	const uint32_t *ranks; /* the bits set before each cache line of words */
} Deletions;

/* Appends the shorter of the two forms for a bitmap of whole words that has `count` bits set. */
void deletions_encode(const ByteBuf *bitmap, uint32_t count, ByteBuf *to);

/*
 * False unless the bytes encode `count` ordinals below `limit`. They must be aligned to 8, and
 * outlive the set.
 */
bool deletions_decode(MemPool *pool, Slice bytes, uint32_t count, uint32_t limit, Deletions *set);

/* Sets the set's bits in a bitmap of whole words that has room for them. */
void deletions_mark(const Deletions *set, uint8_t *bitmap);

bool deletions_contain(const Deletions *set, uint32_t ordinal);

/* How many deleted ordinals are lower than this one. */
uint32_t deletions_before(const Deletions *set, uint32_t ordinal);

/* Writes `base` plus the ordinal for each of `count` consecutive rows that are not deleted. */
void deletions_select(const Deletions *set, uint32_t first_row, uint32_t count, uint64_t base,
					  uint64_t *to);

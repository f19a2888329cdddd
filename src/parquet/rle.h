/*
 * Bit packing, and its hybrid with run-length encoding, which holds levels and dictionary indices.
 *
 * Decoders need READ_SLACK after their input and after their output, and return false if the input
 * is malformed or too short. A flag is a byte that is 0 or 1; `flip`, also 0 or 1, inverts it.
 */
#pragma once

#include "parquet/format.h"

void flags_unpack(const uint8_t *from, uint32_t count, uint8_t flip, uint8_t *flags);
void flags_pack(ByteBuf *to, const uint8_t *flags, uint32_t count, uint8_t flip);
uint32_t flags_count(const uint8_t *flags, uint32_t count);

bool rle_decode_flags(Slice encoded, uint32_t count, uint8_t flip, uint8_t *flags);
void rle_encode_flags(ByteBuf *to, const uint8_t *flags, uint32_t count, uint8_t flip);

/* 0 if there are none. */
uint32_t greatest_number(const uint32_t *numbers, uint32_t count);

/* Also false if a number is not below `limit`. */
bool rle_decode(Slice encoded, int bits, uint32_t count, uint32_t limit, uint32_t *numbers);

/* Takes from 1 to 32 bits. */
void rle_encode(ByteBuf *to, int bits, const uint32_t *numbers, uint32_t count);

/*
 * Replaces rising positions of numbers with those of their first bits in `encoded`. False also if
 * one is in a repeated run, where it has no bits of its own.
 */
bool rle_locate(Slice encoded, int bits, uint64_t *places, uint32_t count);

/* For a place that it has found. */
static inline uint32_t
packed_load(const uint8_t *encoded, uint64_t place, int bits)
{
	return (uint32_t) (load_u64(encoded + place / 8) >> place % 8 & ((1ULL << bits) - 1));
}

static inline void
packed_store(uint8_t *encoded, uint64_t place, int bits, uint32_t number)
{
	uint64_t others = load_u64(encoded + place / 8) & ~(((1ULL << bits) - 1) << place % 8);

	store_u64(encoded + place / 8, others | (uint64_t) number << place % 8);
}

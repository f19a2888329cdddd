/*
 * The hottest loops over a page, in AVX2 where the processor has it.
 *
 * Each does as many whole vectors as lie within `count`, and returns how many elements that was.
 * The caller's portable loop does the rest, which on other processors is everything. Values take
 * four bytes, and flags one. Packed inputs and outputs need READ_SLACK.
 */
#pragma once

#include "parquet/format.h"

/* For tests, which compare both ways. No page may be in work meanwhile. */
void simd_allow(bool allowed);

/* Between values end to end, whose pointer moves on, and slots, which are zero where null. */
uint32_t simd_spread(const uint8_t **from, const uint8_t *nulls, uint32_t count, uint8_t *slots);
uint32_t simd_compact(const uint8_t *slots, const uint8_t *nulls, uint32_t count, uint8_t **to);

/* Widens the bounds over signed values. */
uint32_t simd_range(const uint8_t *values, uint32_t count, bool big_endian, int32_t *min,
					int32_t *max);

/* Raises `greatest` to the numbers. */
uint32_t simd_greatest(const uint32_t *numbers, uint32_t count, uint32_t *greatest);

uint32_t simd_unpack(int bits, const uint8_t *from, uint32_t count, uint32_t *numbers);
uint32_t simd_unpack_flags(const uint8_t *from, uint32_t count, uint8_t flip, uint8_t *flags);
uint32_t simd_pack_flags(const uint8_t *flags, uint32_t count, uint8_t flip, uint8_t *to);

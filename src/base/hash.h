/* XXH3, compiled into its callers: most keys are so short that a call would cost as much. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/bytes.h"

/* 2^64 over the golden ratio. A product with it has all of a number's bits in its top ones. */
#define GOLDEN_64 0x9e3779b97f4a7c15ULL

/* The value is stored in index files, and so must never change. */
static inline uint64_t
hash_slice(Slice bytes, uint64_t seed)
{
	return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}

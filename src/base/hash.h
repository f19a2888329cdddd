/* XXH3, compiled into its callers: most keys are so short that a call would cost as much. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/bytes.h"

/* The value is stored in index files, and so must never change. */
static inline uint64_t
hash_slice(Slice bytes, uint64_t seed)
{
	return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}

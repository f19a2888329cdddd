/* Numbers with their highest byte first, as Java writes them. */
#pragma once

#include "base/bytes.h"

static inline uint32_t
load_big_u32(const void *from)
{
	return __builtin_bswap32(load_u32(from));
}

static inline uint64_t
load_big_u64(const void *from)
{
	return __builtin_bswap64(load_u64(from));
}

/* These two take the number's lowest `size` bytes, from 1 to 8. */
static inline void
store_big(void *to, uint64_t number, size_t size)
{
	uint64_t swapped = __builtin_bswap64(number << (64 - 8 * size));

	memcpy(to, &swapped, size);
}

static inline void
buf_append_big(ByteBuf *buf, uint64_t number, size_t size)
{
	store_big(buf_extend(buf, size), number, size);
}

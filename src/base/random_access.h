/* Large tables that are read at random. */
#pragma once

#include "base/bytes.h"

#define CACHE_LINE ((size_t) 64)

/* A block of pool_resize() that, if large, has huge pages: they save most faults and TLB misses. */
void *table_allocate(MemPool *pool, size_t size);
void *table_allocate_zeroed(MemPool *pool, size_t size);

/* Gives the pages back to the system at once, which free() does not promise. */
void table_release(void *block, size_t size);

static inline uint8_t *
align_up(void *memory, size_t alignment)
{
	return (uint8_t *) memory + (-(uintptr_t) memory & (alignment - 1));
}

static inline void
prefetch_line(const void *address)
{
	__builtin_prefetch(address);

	/* Without this, GCC finds that a function which only prefetches does nothing, and drops it. */
	__asm__ volatile("");
}

/* Large tables that are read at random. */
#pragma once

#include <stdint.h>
#include <sys/mman.h>

#include "base/bytes.h"

#define CACHE_LINE ((size_t) 64)
#define HUGE_PAGE (2 * MEGABYTE)

static inline uint8_t *
align_up(void *memory, size_t alignment)
{
	return (uint8_t *) memory + (-(uintptr_t) memory & (alignment - 1));
}

/* Saves most page faults and TLB misses, if called before the memory is first touched. */
static inline void
prefer_huge_pages(void *memory, size_t size)
{
	if (size < 2 * HUGE_PAGE)
		return;

	uint8_t *start = align_up(memory, HUGE_PAGE);
	size_t length = size - (size_t) (start - (uint8_t *) memory);

	(void) madvise(start, length - length % HUGE_PAGE, MADV_HUGEPAGE);
}

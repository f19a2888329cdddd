/* Sorting numbers in linear time. */
#pragma once

#include "base/bytes.h"

/* Takes as much memory again from the pool while it works. */
void radix_sort(MemPool *pool, uint64_t *numbers, size_t count);

/* The same, but the bits below `lowest_bit` do not count. */
void radix_sort_from(MemPool *pool, uint64_t *numbers, size_t count, int lowest_bit);

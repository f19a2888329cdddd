/* Sorting numbers in linear time. */
#pragma once

#include "base/bytes.h"

/* Takes as much memory again from the pool while it works. */
void radix_sort(MemPool *pool, uint64_t *numbers, size_t count);

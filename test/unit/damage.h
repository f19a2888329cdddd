/* Feeding damaged copies of some input to a reader. */
#pragma once

#include "base/bytes.h"

/*
 * Calls `read` with every `step`-th prefix of the input, and with a few changes to every such byte.
 * It may succeed, or fail with any error but an internal one. Returns the number of failures.
 */
size_t read_damaged_copies(MemPool *pool, Slice input, size_t step,
						   void (*read)(MemPool *pool, Slice copy, void *arg), void *arg);

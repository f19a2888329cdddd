/*
 * Decompressing Snappy. The library calls memmove() for each copy of more than 16 bytes, which
 * pages of similar strings, such as Hudi's keys and sequence numbers, are made of. Being free to
 * run past the ends of its buffers, this decoder takes half the time on them.
 */
#pragma once

#include "parquet/format.h"

/* Both buffers need READ_SLACK. False unless the block is sound and comes to exactly `size`. */
bool snappy_decode(Slice block, uint8_t *to, size_t size);

/* Two sorts of Snappy block that the library cannot be asked for. It makes all others. */
#pragma once

#include "parquet/format.h"

/*
 * For byte arrays that count up, as Hudi's sequence numbers do. Every update rewrites that column.
 * Knowing where values start, this needs no search. It takes half the library's time, and its block
 * is only slightly larger.
 *
 * `body` has PLAIN byte arrays from `first_value` on, and needs READ_SLACK. Returns a Snappy block
 * in `scratch`, or an empty slice if the values are not of that kind.
 */
Slice snappy_encode_counters(Slice body, size_t first_value, ByteBuf *scratch);

/* A body that is not empty, as it is, without the search that would find nothing. */
Slice snappy_encode_literal(Slice body, ByteBuf *scratch);

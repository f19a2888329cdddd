/* Finding and merging the bounds of values. */
#pragma once

#include "parquet/page_values.h"

/* Whether we know the order in which the file wants this column's bounds. */
static inline bool
column_takes_bounds(const ParquetColumn *column)
{
	return column->ordered_as.kind != KIND_OTHER &&
		   (column->order == ORDER_OF_TYPE || column->order == ORDER_UNDECLARED);
}

/* Sets the bounds, in `pool`, of one value or more. There are none if a value is NaN. */
void stats_find_bounds(MemPool *pool, const ParquetColumn *column, DenseValues values,
					   ValueStats *stats);

/* These copy borrowed bounds into `pool`, shortening those of long strings or bytes. */
void bounds_keep_short(MemPool *pool, bool is_text, Slice *min, Slice *max);
void stats_keep_bounds(MemPool *pool, const ParquetColumn *column, ValueStats *stats);

/* Whether bounds have the column's width and are in order. */
bool stats_bounds_are_sane(const ParquetColumn *column, const ValueStats *stats);

/* The result borrows from the pages. */
ValueStats stats_merge(const ParquetColumn *column, const ValueStats *pages, uint32_t count);

/* slice_compare() < 0, without a call: the values of a page are mostly short. */
static inline bool
bytes_precede(Slice a, Slice b)
{
	size_t shared = LESSER(a.size, b.size);

	if (shared < sizeof(uint64_t))
		return slice_compare(a, b) < 0;
	for (size_t at = 0;; at += sizeof(uint64_t))
	{
		/* The last word may overlap the one before, whose bytes were equal. */
		size_t start = LESSER(at, shared - sizeof(uint64_t));
		uint64_t of_a = load_u64(a.data + start);
		uint64_t of_b = load_u64(b.data + start);

		if (of_a != of_b)
			return __builtin_bswap64(of_a) < __builtin_bswap64(of_b);
		if (at + sizeof(uint64_t) >= shared)
			return a.size < b.size;
	}
}

/* Stretches the bounds of a byte array column over a value, which they then may borrow. */
static inline void
stats_widen(ValueStats *stats, Slice value)
{
	if (bytes_precede(stats->max, value))
		stats->max = value;
	else if (bytes_precede(value, stats->min))
		stats->min = value;
}

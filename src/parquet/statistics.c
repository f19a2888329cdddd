/* Finding and merging the bounds of values. */
#include "parquet/statistics.h"

#include <math.h>

#include "parquet/simd.h"

/* parquet-java's length for the bounds in a column index. */
#define MAX_BOUND_SIZE 64

typedef struct IntegerRange
{
	int64_t min;
	int64_t max;
} IntegerRange;

static SPECIALIZED int64_t
load_integer(const uint8_t *from, uint32_t width, bool big_endian)
{
	if (width == 4)
		return (int32_t) (big_endian ? __builtin_bswap32(load_u32(from)) : load_u32(from));
	if (big_endian)
		return (int64_t) __builtin_bswap64(load_u64(from)) >> (64 - 8 * width);
	return (int64_t) load_u64(from);
}

static SPECIALIZED IntegerRange
range_as(uint32_t width, bool big_endian, Slice values)
{
	IntegerRange range = {INT64_MAX, INT64_MIN};
	const uint8_t *front = values.data;
	const uint8_t *back = values.data + values.size - width;

	if (width == 4)
	{
		int32_t min = INT32_MAX;
		int32_t max = INT32_MIN;

		front += (size_t) width *
				 simd_range(front, (uint32_t) (values.size / width), big_endian, &min, &max);
		range = (IntegerRange){min, max};
	}

	/* Taking two values a turn halves the chain of comparisons that wait for each other. */
	for (; front <= back; front += width, back -= width)
	{
		int64_t a = load_integer(front, width, big_endian);
		int64_t b = load_integer(back, width, big_endian);
		int64_t lesser = LESSER(a, b);
		int64_t greater = GREATER(a, b);

		range.min = LESSER(range.min, lesser);
		range.max = GREATER(range.max, greater);
	}
	return range;
}

/* Booleans, and decimals of up to eight bytes, are big-endian integers. */
static void
find_integer_bounds(const ParquetColumn *column, Slice values, uint8_t *min, uint8_t *max)
{
	uint32_t width = column->width;
	IntegerRange range;

	if (column->physical == PHYSICAL_INT32 || column->physical == PHYSICAL_INT64)
	{
		range = width == 4 ? range_as(4, false, values) : range_as(8, false, values);
		memcpy(min, &range.min, width);
		memcpy(max, &range.max, width);
		return;
	}
	range = width == 4 ? range_as(4, true, values) : range_as(width, true, values);
	decimal_store(min, width, range.min);
	decimal_store(max, width, range.max);
}

static void
find_wide_decimal_bounds(uint32_t width, Slice values, uint8_t *min, uint8_t *max)
{
	__int128 least = decimal_load(slice_of(values.data, width));
	__int128 greatest = least;

	for (const uint8_t *at = values.data; at < values.data + values.size; at += width)
	{
		/* The two halves overlap unless the width is 16; the shared bytes agree. */
		unsigned __int128 high = (unsigned __int128) load_integer(at, 8, true) << 8 * (width - 8);
		__int128 number = (__int128) (high | __builtin_bswap64(load_u64(at + width - 8)));

		least = LESSER(least, number);
		greatest = GREATER(greatest, number);
	}
	decimal_store(min, width, least);
	decimal_store(max, width, greatest);
}

static void
store_real(uint8_t *to, uint32_t width, double number)
{
	float narrow = (float) number;

	memcpy(to, width == sizeof(narrow) ? (void *) &narrow : (void *) &number, width);
}

static bool
find_real_bounds(uint32_t width, Slice values, uint8_t *min, uint8_t *max)
{
	double least = INFINITY;
	double greatest = -INFINITY;

	for (const uint8_t *at = values.data; at < values.data + values.size; at += width)
	{
		float narrow;
		double number;

		memcpy(&narrow, at, sizeof(narrow));
		memcpy(&number, at, sizeof(number));
		if (width == sizeof(narrow))
			number = narrow;
		if (isnan(number))
			return false;
		least = LESSER(least, number);
		greatest = GREATER(greatest, number);
	}
	/* The format wants a zero bound to cover both zeros. */
	store_real(min, width, least == 0 ? -0.0 : least);
	store_real(max, width, greatest == 0 ? 0.0 : greatest);
	return true;
}

static bool
is_continuation(uint8_t byte)
{
	return (byte & 0xc0) == 0x80;
}

/* How much of a long bound to keep, so that a string ends with a whole character. */
static size_t
prefix_size(Slice bound, bool is_text)
{
	size_t size = MAX_BOUND_SIZE;

	while (is_text && size > 0 && is_continuation(bound.data[size]))
		size--;
	return size;
}

/* Whether adding one to this byte leaves a valid value that ends there. */
static bool
can_round_up(const uint8_t *byte, bool is_text)
{
	if (!is_text)
		return *byte < 0xff;
	return *byte < 0x7f || (is_continuation(*byte) && *byte < 0xbf && !is_continuation(byte[1]));
}

/* A maximum that cannot be rounded up stays whole. */
static Slice
shorten_maximum(MemPool *pool, Slice max, bool is_text)
{
	for (size_t size = prefix_size(max, is_text); size > 0; size--)
		if (can_round_up(max.data + size - 1, is_text))
		{
			uint8_t *rounded = (uint8_t *) pool_strndup(pool, max.data, size);

			rounded[size - 1]++;
			return slice_of(rounded, size);
		}
	return slice_copy(pool, max);
}

void
bounds_keep_short(MemPool *pool, bool is_text, Slice *min, Slice *max)
{
	if (min->size > MAX_BOUND_SIZE)
		min->size = prefix_size(*min, is_text);
	*min = slice_copy(pool, *min);
	*max =
		max->size > MAX_BOUND_SIZE ? shorten_maximum(pool, *max, is_text) : slice_copy(pool, *max);
}

void
stats_keep_bounds(MemPool *pool, const ParquetColumn *column, ValueStats *stats)
{
	if (GREATER(stats->min.size, stats->max.size) > MAX_BOUND_SIZE)
		stats->exact = false;
	bounds_keep_short(pool, column->ordered_as.kind == KIND_STRING, &stats->min, &stats->max);
}

void
stats_find_bounds(MemPool *pool, const ParquetColumn *column, DenseValues values, ValueStats *stats)
{
	uint32_t width = column->width;

	stats->has_bounds = stats->exact = true;
	if (width == 0)
	{
		const uint8_t *at = values.bytes.data;

		stats->min = stats->max = take_plain_value(&at, 0);
		for (uint32_t i = 1; i < values.count; i++)
			stats_widen(stats, take_plain_value(&at, 0));
		stats_keep_bounds(pool, column, stats);
		return;
	}

	uint8_t *min = pool_alloc(pool, 2 * (size_t) width);
	uint8_t *max = min + width;

	stats->min = slice_of(min, width);
	stats->max = slice_of(max, width);
	if (column_is_floating(column))
		stats->has_bounds = find_real_bounds(width, values.bytes, min, max);
	else if (width <= sizeof(int64_t))
		find_integer_bounds(column, values.bytes, min, max);
	else
		find_wide_decimal_bounds(width, values.bytes, min, max);
}

ValueStats
stats_merge(const ParquetColumn *column, const ValueStats *pages, uint32_t count)
{
	ValueStats merged = {.all_null = true, .exact = true};
	bool all_bounded = true;

	for (const ValueStats *page = pages; page < pages + count; page++)
	{
		merged.null_count += page->null_count;
		merged.all_null &= page->all_null;
		all_bounded &= page->all_null || page->has_bounds;
		if (page->all_null || !all_bounded)
			continue;
		if (!merged.has_bounds || value_compare(column->ordered_as, page->min, merged.min) < 0)
			merged.min = page->min;
		if (!merged.has_bounds || value_compare(column->ordered_as, page->max, merged.max) > 0)
			merged.max = page->max;
		merged.has_bounds = true;
		merged.exact &= page->exact;
	}
	merged.has_bounds &= all_bounded;
	return merged;
}

bool
stats_bounds_are_sane(const ParquetColumn *column, const ValueStats *stats)
{
	if (column->ordered_as.kind == KIND_OTHER)
		return true;
	if (column->width != 0 &&
		(stats->min.size != column->width || stats->max.size != column->width))
		return false;
	return value_compare(column->ordered_as, stats->min, stats->max) <= 0;
}

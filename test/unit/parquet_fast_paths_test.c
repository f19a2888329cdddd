/* Vector instructions against the portable loops, and our Snappy blocks against the library. */
#include "unit.h"

#include <snappy-c.h>

#include "parquet/rle.h"
#include "parquet/simd.h"
#include "parquet/snappy_decode.h"
#include "parquet/snappy_encode.h"
#include "parquet/statistics.h"

#define TURNS 400

typedef void (*Exercise)(MemPool *pool, UnitRandom *random, uint32_t count, ByteBuf *results);

/* With exactly the slack that may be read, filled with noise. */
static uint8_t *
random_bytes(MemPool *pool, UnitRandom *random, size_t size)
{
	uint8_t *bytes = pool_alloc(pool, size + READ_SLACK);

	unit_random_bytes(random, bytes, size + READ_SLACK);
	return bytes;
}

static uint8_t *
random_flags(MemPool *pool, UnitRandom *random, uint32_t count)
{
	uint8_t *flags = pool_alloc(pool, count);
	uint64_t eighths = unit_random_below(random, 9);

	for (uint32_t i = 0; i < count; i++)
		flags[i] = unit_random_below(random, 8) < eighths;
	return flags;
}

static void
assert_both_ways_agree(MemPool *parent, Exercise exercise)
{
	MemPool *pool = pool_create(parent);

	for (uint32_t turn = 1; turn <= TURNS; turn++, pool_reset(pool))
	{
		ByteBuf results[] = {buf_new(pool), buf_new(pool)};

		for (int allowed = 0; allowed <= 1; allowed++)
		{
			simd_allow(allowed);
			exercise(pool, &(UnitRandom){turn}, turn, &results[allowed]);
		}
		assert_true(results[0].size > 0);
		assert_true(slice_equal(buf_slice(&results[0]), buf_slice(&results[1])));
	}
}

static void
spread_and_compact(MemPool *pool, UnitRandom *random, uint32_t count, ByteBuf *results)
{
	Vector slots = vector_new(pool, 4);
	ByteBuf scratch = buf_new(pool);
	uint32_t first = (uint32_t) unit_random_below(random, count);

	buf_append(&slots.nulls, random_flags(pool, random, count), count);
	slots.count = count;

	uint32_t present = count - flags_count(slots.nulls.data, count);
	size_t size = (size_t) present * slots.width;
	Slice values = slice_of(random_bytes(pool, random, size), size);

	assert_true(slots_fill(&slots, (DenseValues){values, present}));
	assert_true(slice_equal(slots_compact(&slots, 0, count, &scratch).bytes, values));

	Slice tail = slots_compact(&slots, first, count - first, &scratch).bytes;

	buf_append(results, slots.values.data, slots.values.size);
	buf_append(results, tail.data, tail.size);
}

static void
find_bounds(MemPool *pool, UnitRandom *random, uint32_t count, ByteBuf *results)
{
	size_t size = count * sizeof(int32_t);
	DenseValues values = {slice_of(random_bytes(pool, random, size), size), count};
	const ParquetColumn columns[] = {
		{.physical = PHYSICAL_INT32, .width = 4, .ordered_as.kind = KIND_INT32},
		{.physical = PHYSICAL_FIXED_BYTES, .width = 4, .ordered_as = decimal_type(9, 0)},
	};

	for (size_t i = 0; i < COUNT_OF(columns); i++)
	{
		ValueStats stats;

		stats_find_bounds(pool, &columns[i], values, &stats);
		buf_append(results, stats.min.data, stats.min.size);
		buf_append(results, stats.max.data, stats.max.size);
	}
}

static void
unpack_numbers(MemPool *pool, UnitRandom *random, uint32_t count, ByteBuf *results)
{
	for (int bits = 0; bits < 32; bits++)
	{
		size_t groups = divide_up(count, 8);
		size_t size = 1 + groups * (size_t) bits;
		uint8_t *run = random_bytes(pool, random, size);
		uint32_t *numbers = pool_alloc(pool, count * sizeof(uint32_t) + READ_SLACK);

		run[0] = (uint8_t) (groups << 1 | 1);
		assert_true(rle_decode(slice_of(run, size), bits, count, 1U << bits, numbers));
		buf_append(results, numbers, count * sizeof(uint32_t));

		uint32_t greatest = 0;

		for (uint32_t i = 0; i < count; i++)
			greatest = GREATER(greatest, numbers[i]);
		assert_int_equal(greatest_number(numbers, count), greatest);
		assert_false(rle_decode(slice_of(run, size), bits, count, greatest, numbers));
	}
}

static void
pack_and_unpack_flags(MemPool *pool, UnitRandom *random, uint32_t count, ByteBuf *results)
{
	const uint8_t *flags = random_flags(pool, random, count);
	uint8_t *unpacked = pool_alloc(pool, count + READ_SLACK);
	uint8_t flip = (uint8_t) unit_random_below(random, 2);

	flags_pack(results, flags, count, flip);
	flags_unpack(results->data, count, flip, unpacked);
	assert_memory_equal(unpacked, flags, count);
}

static void
test_vectors_agree_with_portable_loops(void **state)
{
	assert_both_ways_agree(*state, spread_and_compact);
	assert_both_ways_agree(*state, find_bounds);
	assert_both_ways_agree(*state, unpack_numbers);
	assert_both_ways_agree(*state, pack_and_unpack_flags);
}

/* The size of our block, which both decoders must read, or 0 if there is none. */
static size_t
compress_counters(MemPool *pool, UnitRandom *random, size_t levels_size, const Vector *values)
{
	size_t size = levels_size + values->values.size;
	uint8_t *body = random_bytes(pool, random, size);
	char *decoded = pool_alloc(pool, size + READ_SLACK);
	ByteBuf scratch = buf_new(pool);

	copy_bytes(body + levels_size, values->values.data, values->values.size);

	Slice block = snappy_encode_counters(slice_of(body, size), levels_size, &scratch);
	size_t made = size;

	if (block.size == 0)
		return 0;
	assert_int_equal(snappy_uncompress((const char *) block.data, block.size, decoded, &made),
					 SNAPPY_OK);
	assert_int_equal(made, size);
	assert_memory_equal(decoded, body, size);
	memset(decoded, 0, size);
	assert_true(snappy_decode(block, (uint8_t *) decoded, size));
	assert_memory_equal(decoded, body, size);
	return block.size;
}

static void
test_counters_take_about_the_room_that_the_library_gives_them(void **state)
{
	UnitRandom random = {1};

	/* The rarest counter recurs beyond the reach of a copy. */
	for (uint32_t period = 2; period < 8000; period *= 5)
	{
		Vector values = vector_new(*state, 0);

		for (uint32_t row = 0; row < 10000; row++)
			slot_append(
				&values,
				slice_of_text(row % period == 0
								  ? pool_printf(*state, "20260102030405678_3_%u", row / period)
								  : pool_printf(*state, "20251112131415161_0_%u", row + 95000)));

		size_t ours = compress_counters(*state, &random, 7, &values);
		size_t theirs = snappy_max_compressed_length(values.values.size);

		assert_int_equal(snappy_compress((const char *) values.values.data, values.values.size,
										 pool_alloc(*state, theirs), &theirs),
						 SNAPPY_OK);
		assert_in_range(ours, 1, theirs + theirs / 5);
	}
}

static void
test_any_byte_arrays_are_compressed_rightly_or_declined(void **state)
{
	UnitRandom random = {2};
	MemPool *pool = pool_create(*state);
	int compressed = 0;

	for (int turn = 0; turn < 5 * TURNS; turn++, pool_reset(pool))
	{
		Vector values = vector_new(pool, 0);
		size_t size = 1 + unit_random_below(&random, 64);
		uint8_t *value = random_bytes(pool, &random, size);

		for (uint64_t count = 1 + unit_random_below(&random, 40); count > 0; count--)
		{
			size_t changed = 1 + unit_random_below(&random, turn % 2 == 0 ? size : LESSER(size, 2));

			unit_random_bytes(&random, value + size - changed, changed);
			slot_append(&values, slice_of(value, size + unit_random_below(&random, 9) / 8));
		}
		compressed +=
			compress_counters(pool, &random, unit_random_below(&random, 200), &values) > 0;
	}
	assert_in_range(compressed, TURNS, 4 * TURNS);
}

static void
test_a_literal_block_is_read_by_the_library(void **state)
{
	UnitRandom random = {3};
	ByteBuf scratch = buf_new(*state);

	for (size_t size = 1; size < 100000; size = size * 3 + 1)
	{
		Slice body = slice_of(random_bytes(*state, &random, size), size);
		Slice block = snappy_encode_literal(body, &scratch);
		char *decoded = pool_alloc(*state, size);
		size_t made = size;

		assert_int_equal(snappy_uncompress((const char *) block.data, block.size, decoded, &made),
						 SNAPPY_OK);
		assert_true(slice_equal(slice_of(decoded, made), body));
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_vectors_agree_with_portable_loops),
		POOL_TEST(test_counters_take_about_the_room_that_the_library_gives_them),
		POOL_TEST(test_any_byte_arrays_are_compressed_rightly_or_declined),
		POOL_TEST(test_a_literal_block_is_read_by_the_library),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

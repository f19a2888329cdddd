/* Encodings and codecs, against the specification's examples and the libraries' own output. */
#include "unit.h"

#include <snappy-c.h>

#include "parquet/codec.h"
#include "parquet/page_decode.h"
#include "parquet/rle.h"
#include "parquet/statistics.h"

/* A copy with exactly the slack that decoders may use. */
static Slice
padded(MemPool *pool, Slice bytes)
{
	uint8_t *copy = pool_calloc(pool, bytes.size + READ_SLACK, 1);

	copy_bytes(copy, bytes.data, bytes.size);
	return slice_of(copy, bytes.size);
}

#define LITERAL(text) slice_of(text, sizeof(text) - 1)
#define assert_slice_equal(a, b) assert_true(slice_equal(a, b))

static void
test_hybrid_follows_the_specification(void **state)
{
	static const uint32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 5, 5, 5, 5,
									   5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5};
	Slice encoded = padded(*state, LITERAL("\x03\x88\xc6\xfa\x20\x05"));
	uint32_t *decoded = pool_alloc(*state, sizeof(numbers) + READ_SLACK);
	ByteBuf written = buf_new(*state);

	rle_encode(&written, 3, numbers, COUNT_OF(numbers));
	assert_slice_equal(buf_slice(&written), encoded);
	assert_true(rle_decode(encoded, 3, COUNT_OF(numbers), 8, decoded));
	assert_memory_equal(decoded, numbers, sizeof(numbers));
	assert_false(rle_decode(encoded, 3, COUNT_OF(numbers), 7, decoded));
	assert_false(rle_decode(encoded, 3, COUNT_OF(numbers) + 1, 8, decoded));
	assert_false(rle_decode(encoded, 33, 1, 8, decoded));
}

static void
fill_with_runs(UnitRandom *random, uint32_t *numbers, uint32_t count, uint64_t limit)
{
	for (uint32_t i = 0; i < count;)
	{
		uint32_t number = (uint32_t) unit_random_below(random, limit);
		uint64_t run = unit_random_below(random, 30) == 0 ? unit_random_below(random, 600) : 1;

		for (; run > 0 && i < count; run--)
			numbers[i++] = number;
	}
}

static void
test_hybrid_round_trips_at_every_width(void **state)
{
	UnitRandom random = {1};

	for (int turn = 0; turn < 32 * 20; turn++)
	{
		int bits = turn % 32 + 1;
		uint32_t limit = (uint32_t) LESSER(1ULL << bits, UINT32_MAX);
		uint32_t count = (uint32_t) unit_random_below(&random, turn % 3 == 0 ? 20 : 3000) + 1;
		uint32_t *numbers = POOL_ARRAY(*state, uint32_t, count);
		uint32_t *decoded = pool_alloc(*state, count * sizeof(uint32_t) + READ_SLACK);
		ByteBuf encoded = buf_new(*state);

		fill_with_runs(&random, numbers, count, limit);
		rle_encode(&encoded, bits, numbers, count);
		assert_true(rle_decode(padded(*state, buf_slice(&encoded)), bits, count, limit, decoded));
		assert_memory_equal(decoded, numbers, count * sizeof(uint32_t));
	}
}

static void
test_flags_agree_with_numbers_of_one_bit(void **state)
{
	UnitRandom random = {2};

	for (int turn = 0; turn < 300; turn++)
	{
		uint8_t flip = turn % 2;
		uint32_t count = (uint32_t) unit_random_below(&random, 2000) + 1;
		uint32_t *numbers = pool_alloc(*state, count * sizeof(uint32_t) + READ_SLACK);
		uint8_t *flags = pool_alloc(*state, count);
		uint8_t *decoded = pool_alloc(*state, count + READ_SLACK);
		ByteBuf encoded = buf_new(*state);
		uint32_t set = 0;

		fill_with_runs(&random, numbers, count, 2);
		for (uint32_t i = 0; i < count; i++)
			set += flags[i] = (uint8_t) numbers[i];
		assert_int_equal(flags_count(flags, count), set);
		rle_encode_flags(&encoded, flags, count, flip);

		Slice stored = padded(*state, buf_slice(&encoded));

		assert_true(rle_decode_flags(stored, count, flip, decoded));
		assert_memory_equal(decoded, flags, count);
		assert_true(rle_decode(stored, 1, count, 2, numbers));
		for (uint32_t i = 0; i < count; i++)
			assert_int_equal(numbers[i], flags[i] ^ flip);
	}
}

static bool
decodes_to(MemPool *pool, const ParquetColumn *column, PageEncoding encoding, Slice encoded,
		   uint32_t count, Slice expected)
{
	DecodeBuffers buffers = {buf_new(pool), buf_new(pool), buf_new(pool)};
	DenseValues values = {.count = count};

	return encoding_decode(column, encoding, padded(pool, encoded), &buffers, &values) &&
		   slice_equal(values.bytes, expected);
}

static void
test_deltas_follow_the_specification(void **state)
{
	static const int32_t numbers[] = {7, 5, 3, 1, 2, 3, 4, 5};
	ParquetColumn integers = {.physical = PHYSICAL_INT32, .width = 4};
	ParquetColumn strings = {.physical = PHYSICAL_BYTE_ARRAY};
	Slice deltas = LITERAL("\x08\x01\x08\x0e\x03\x02\xc0\x3f");
	Slice plain = slice_of(numbers, sizeof(numbers));

	assert_true(decodes_to(*state, &integers, ENCODING_DELTA_BINARY_PACKED, deltas, 8, plain));
	assert_false(decodes_to(*state, &integers, ENCODING_DELTA_BINARY_PACKED, deltas, 9, plain));
	deltas.size--;
	assert_false(decodes_to(*state, &integers, ENCODING_DELTA_BINARY_PACKED, deltas, 8, plain));

	/* Prefixes of 0 and 2, then suffixes of 4 and 2. */
	plain = LITERAL("\4\0\0\0axis\4\0\0\0axle");
	assert_true(decodes_to(*state, &strings, ENCODING_DELTA_BYTE_ARRAY,
						   LITERAL("\10\1\2\0\4\0\10\1\2\10\3\0axisle"), 2, plain));
	/* The first value has nothing to take a prefix from. */
	assert_false(decodes_to(*state, &strings, ENCODING_DELTA_BYTE_ARRAY,
							LITERAL("\10\1\2\2\2\0\10\1\2\6\1\0xisle"), 2, plain));
}

static void
test_bit_packed_levels_start_at_the_high_bit(void **state)
{
	ParquetColumn column = {.physical = PHYSICAL_INT32, .width = 4, .max_definition = 7};
	Slice body = padded(*state, LITERAL("\x05\x39\x77\x2a\0\0\0"));
	PageDecoder *decoder = page_decoder_create(*state, codec_contexts_create(*state));
	StoredPage page = {
		.column = &column,
		.header = {.slots = 8, .uncompressed_size = 7, .definition_encoding = ENCODING_BIT_PACKED},
		.body = body,
	};

	assert_null(page_decode_data(decoder, &page, &decoder->page));
	assert_slice_equal(buf_slice(&decoder->page.definitions), LITERAL("\0\1\2\3\4\5\6\7"));
	assert_slice_equal(slot_value(&decoder->page.slots, 7), LITERAL("\x2a\0\0\0"));
}

/* Random bytes, and repeats of earlier ones from near and far. */
static Slice
compressible_bytes(MemPool *pool, UnitRandom *random, size_t size)
{
	uint8_t *bytes = pool_alloc(pool, size);

	for (size_t at = 0; at < size;)
	{
		size_t length = 1 + unit_random_below(random, unit_random(random) % 9 == 0 ? 400 : 20);
		size_t offset = unit_random_below(random, LESSER(at, length % 2 == 0 ? 20 : at) + 1);
		bool is_new = offset == 0 || unit_random(random) % 3 == 0;

		for (; length > 0 && at < size; length--, at++)
			bytes[at] = is_new ? (uint8_t) unit_random(random) : bytes[at - offset];
	}
	return slice_of(bytes, size);
}

static void
test_codecs_round_trip_and_insist_on_the_size(void **state)
{
	static const size_t sizes[] = {0, 1, 17, 5000, 200000};
	CodecContexts *contexts = codec_contexts_create(*state);
	UnitRandom random = {3};

	for (ParquetCodec codec = CODEC_NONE; codec <= CODEC_LZ4_RAW; codec++)
		for (size_t i = 0; i < COUNT_OF(sizes) && codec_can_compress(codec); i++)
		{
			ByteBuf scratch = buf_new(*state);
			Slice plain = compressible_bytes(*state, &random, sizes[i]);
			Slice stored = padded(*state, codec_compress(contexts, codec, plain, &scratch));
			Slice result;

			assert_true(codec_decompress(contexts, codec, stored, plain.size, &scratch, &result));
			assert_slice_equal(result, plain);
			assert_false(
				codec_decompress(contexts, codec, stored, plain.size + 1, &scratch, &result));
			if (plain.size > 0)
				assert_false(
					codec_decompress(contexts, codec, stored, plain.size - 1, &scratch, &result));
			if (plain.size < 20)
				assert_false(
					codec_decompress(contexts, codec, stored, INT32_MAX, &scratch, &result));
			assert_true(scratch.capacity < MEGABYTE);
		}
}

static void
test_snappy_agrees_with_the_library_on_damaged_blocks(void **state)
{
	UnitRandom random = {4};
	MemPool *pool = pool_create(*state);
	int accepted = 0;

	for (int turn = 0; turn < 6000; turn++, pool_reset(pool))
	{
		CodecContexts *contexts = codec_contexts_create(pool);
		ByteBuf scratch = buf_new(pool);
		ByteBuf output = buf_new(pool);
		Slice plain = compressible_bytes(pool, &random, 1 + unit_random_below(&random, 900));
		Slice stored = padded(pool, codec_compress(contexts, CODEC_SNAPPY, plain, &scratch));
		char *expected = pool_alloc(pool, plain.size);
		size_t size = plain.size;
		Slice result;

		unit_random_bytes(&random,
						  (uint8_t *) stored.data + unit_random_below(&random, stored.size), 1);

		bool sound = snappy_uncompress((const char *) stored.data, stored.size, expected, &size) ==
						 SNAPPY_OK &&
					 size == plain.size;

		assert_int_equal(
			codec_decompress(contexts, CODEC_SNAPPY, stored, plain.size, &output, &result), sound);
		if (sound)
			assert_memory_equal(result.data, expected, size);
		accepted += sound;
	}
	assert_in_range(accepted, 1000, 5900);
}

/* The library's encoder writes neither of these, but others may. */
static void
test_snappy_takes_the_longest_forms_of_elements(void **state)
{
	Slice block = padded(*state, LITERAL("\x08\xfc\2\0\0\0xyz\x13\3\0\0\0"));
	ByteBuf scratch = buf_new(*state);
	Slice result;

	assert_true(codec_decompress(NULL, CODEC_SNAPPY, block, 8, &scratch, &result));
	assert_slice_equal(result, LITERAL("xyzxyzxy"));
}

/* The bounds of one value: 62 times the filler, and then the tail. */
static void
expect_shortened(MemPool *pool, ValueKind kind, char filler, const char *tail, size_t min_size,
				 size_t max_size, const char *max_end)
{
	ParquetColumn column = {.ordered_as.kind = kind};
	ByteBuf value = buf_new(pool);

	memset(buf_extend(&value, 62), filler, 62);
	buf_append_text(&value, tail);

	ValueStats stats = {.exact = true, .min = buf_slice(&value), .max = buf_slice(&value)};

	stats_keep_bounds(pool, &column, &stats);
	assert_int_equal(stats.exact, value.size <= 64);
	assert_slice_equal(stats.min, slice_of(value.data, min_size));
	assert_int_equal(stats.max.size, max_size);
	assert_memory_equal(stats.max.data, value.data, max_size - strlen(max_end));
	assert_memory_equal(stats.max.data + max_size - strlen(max_end), max_end, strlen(max_end));
}

static void
test_long_bounds_are_shortened_to_valid_values(void **state)
{
	expect_shortened(*state, KIND_STRING, 'a', "bc", 64, 64, "bc");
	expect_shortened(*state, KIND_STRING, 'a', "bcd", 64, 64, "bd");
	expect_shortened(*state, KIND_STRING, 'a', "b\xc3\xa9", 63, 63, "c");
	expect_shortened(*state, KIND_STRING, 'a', "\xc3\xa9z", 64, 64, "\xc3\xaa");
	expect_shortened(*state, KIND_STRING, 'a', "\xdf\xbfz", 64, 62, "b");
	expect_shortened(*state, KIND_STRING, '\x7f', "\x7f\x7fz", 64, 65, "z");
	expect_shortened(*state, KIND_BINARY, 'a', "\x7f\xffz", 64, 63, "\x80");
	expect_shortened(*state, KIND_BINARY, '\xff', "\xff\xff\1", 64, 65, "\1");
}

static void
test_thrift_skips_what_it_does_not_know(void **state)
{
	/* A map of strings to booleans, a double, a field with a long id, and a list of lists. */
	Slice known = LITERAL("\x1b\1\x81\1k\1\x17........\x05\xc8\1\2\x19\x19\x21\1\2\0");
	uint8_t deep[200];
	ByteReader in = bytes_reader(known);

	assert_slice_equal(thrift_skip(&in, THRIFT_STRUCT), known);
	assert_false(in.failed);
	for (size_t size = 0; size < known.size; size++)
	{
		in = bytes_reader(slice_of(known.data, size));
		thrift_skip(&in, THRIFT_STRUCT);
		assert_true(in.failed);
	}
	memset(deep, 0x1c, sizeof(deep));
	in = bytes_reader(slice_of(deep, sizeof(deep)));
	thrift_skip(&in, THRIFT_STRUCT);
	assert_true(in.failed);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_hybrid_follows_the_specification),
		POOL_TEST(test_hybrid_round_trips_at_every_width),
		POOL_TEST(test_flags_agree_with_numbers_of_one_bit),
		POOL_TEST(test_deltas_follow_the_specification),
		POOL_TEST(test_bit_packed_levels_start_at_the_high_bit),
		POOL_TEST(test_codecs_round_trip_and_insist_on_the_size),
		POOL_TEST(test_snappy_agrees_with_the_library_on_damaged_blocks),
		POOL_TEST(test_snappy_takes_the_longest_forms_of_elements),
		POOL_TEST(test_long_bounds_are_shortened_to_valid_values),
		POOL_TEST(test_thrift_skips_what_it_does_not_know),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

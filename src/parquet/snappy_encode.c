/* Two sorts of Snappy block that the library cannot be asked for. */
#include "parquet/snappy_encode.h"

#include "base/hash.h"
#include "parquet/snappy_format.h"
#include "parquet/byte_reader.h"

/* Sizes count the length in front. A shorter value gains too little from its two elements. */
#define LEAST_SIZE 20
#define MOST_SIZE MAX_SHORT_LITERAL

/* The block is given up once it is larger than the library would probably make it. */
#define ALLOWANCE_A_VALUE 6
#define FIRST_ALLOWANCE 256

/* A copy, and a literal of one byte, whose tag is 0. */
#define LAST_DIGIT_BYTES 5

#define KIN_BITS 8

/* Several counters may take turns. Values of one have the same size, and agree in the middle. */
static inline size_t
kin_of(const uint8_t *value, size_t size)
{
	return (load_u64(value + size / 2) + size) * GOLDEN_64 >> (64 - KIN_BITS);
}

/* At least `size` if they are equal. */
static inline size_t
shared_start(const uint8_t *a, const uint8_t *b, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t))
	{
		uint64_t difference = load_u64(a + at) ^ load_u64(b + at);

		if (difference != 0)
			return at + (size_t) __builtin_ctzll(difference) / 8;
	}
	return size;
}

/* From 1 to MAX_SHORT_LITERAL bytes. */
static inline uint8_t *
put_literal(uint8_t *to, const uint8_t *from, size_t length)
{
	*to++ = (uint8_t) ((length - 1) << 2 | TAG_LITERAL);
	memcpy(to, from, STRIDE);
	if (length > STRIDE)
		memcpy(to, from, length);
	return to + length;
}

/* For 16 to 48 bytes. */
static inline bool
are_equal(const uint8_t *a, const uint8_t *b, size_t size)
{
	size_t middle = (size - STRIDE) / 2;

	return memcmp(a, b, STRIDE) == 0 && memcmp(a + middle, b + middle, STRIDE) == 0 &&
		   memcmp(a + size - STRIDE, b + size - STRIDE, STRIDE) == 0;
}

/* Emits the values from `at` on that differ from the source in just their last byte. */
static inline size_t
put_last_digits(uint8_t *to, Slice body, size_t at, size_t source, size_t size)
{
	const uint8_t *model = body.data + source;
	size_t last = size - 1;
	size_t end = last <= 3 * STRIDE ? LESSER(body.size, source + UINT16_MAX) : 0;
	size_t count = 0;

	for (; at + size <= end && body.data[at + last] != model[last] &&
		   are_equal(body.data + at, model, last);
		 at += size)
		store_u64(to + count++ * LAST_DIGIT_BYTES, (uint64_t) body.data[at + last] << 32 |
													   (at - source) << 8 | (last - 1) << 2 |
													   TAG_COPY_2);
	return count;
}

Slice
snappy_encode_literal(Slice body, ByteBuf *scratch)
{
	uint8_t *block = scratch_room(scratch, body.size + FIRST_ALLOWANCE);
	uint8_t *to = store_varint(block, body.size);

	*to++ = (MAX_TAG_LENGTH - 1) << 2 | TAG_LITERAL;
	store_u32(to, (uint32_t) body.size - 1);
	memcpy(to + sizeof(uint32_t), body.data, body.size);
	return slice_of(block, (size_t) (to - block) + sizeof(uint32_t) + body.size);
}

/* Each value becomes a copy of its kin's start, and a literal. */
Slice
snappy_encode_counters(Slice body, size_t first_value, ByteBuf *scratch)
{
	uint8_t *block = scratch_room(scratch, body.size + body.size / 6 + FIRST_ALLOWANCE);
	uint8_t *to = store_varint(block, body.size);
	uint32_t kin[1 << KIN_BITS] = {0}; /* where a value to copy from starts */

	for (size_t at = 0; at < first_value; at += MAX_SHORT_LITERAL)
		to = put_literal(to, body.data + at, LESSER(first_value - at, MAX_SHORT_LITERAL));

	const uint8_t *allowed = to + FIRST_ALLOWANCE;

	for (size_t at = first_value, size; at < body.size; at += size, allowed += ALLOWANCE_A_VALUE)
	{
		const uint8_t *value = body.data + at;

		size = LENGTH_SIZE + (size_t) load_u32(value);
		if (size < LEAST_SIZE || size > MOST_SIZE || to > allowed)
			return (Slice){0};

		uint32_t *source = &kin[kin_of(value, size)];
		size_t offset = at - *source;
		size_t shared =
			offset > 0 && offset <= UINT16_MAX ? shared_start(value, value - offset, size) : 0;

		/* The library does better on values that repeat. */
		if (shared >= size)
			return (Slice){0};
		if (shared < LENGTH_SIZE)
			shared = 0;
		else
		{
			store_u32(to, (uint32_t) (offset << 8 | (shared - 1) << 2 | TAG_COPY_2));
			to += 3;
		}
		to = put_literal(to, value + shared, size - shared);

		/* A source stays while it serves, since a decoder stalls on bytes it has just stored. */
		if (size - shared > 1)
			*source = (uint32_t) at;

		size_t count = put_last_digits(to, body, at + size, *source, size);

		to += count * LAST_DIGIT_BYTES;
		at += count * size;
		allowed += count * ALLOWANCE_A_VALUE;
	}
	return slice_of(block, (size_t) (to - block));
}

/*
 * Taking bytes and variable-length integers off untrusted input. A reader that runs out sets
 * `failed` and yields zeros from then on, so callers check once, when they have finished.
 */
#pragma once

#include "base/bytes.h"

typedef struct ByteReader
{
	const uint8_t *at;
	const uint8_t *end;
	bool failed;
} ByteReader;

static inline ByteReader
bytes_reader(Slice bytes)
{
	return (ByteReader){bytes.data, bytes.data + bytes.size, false};
}

static inline size_t
bytes_left(const ByteReader *in)
{
	return (size_t) (in->end - in->at);
}

static inline void
bytes_reject(ByteReader *in)
{
	in->failed = true;
	in->at = in->end;
}

static inline Slice
bytes_take(ByteReader *in, uint64_t size)
{
	if (size > bytes_left(in))
	{
		bytes_reject(in);
		size = 0;
	}
	in->at += size;
	return slice_of(in->at - size, size);
}

static inline uint8_t
bytes_take_byte(ByteReader *in)
{
	return bytes_take(in, 1).size == 1 ? in->at[-1] : 0;
}

static inline uint64_t
bytes_take_varint(ByteReader *in)
{
	uint64_t number = 0;

	for (int shift = 0; shift < 64 && in->at < in->end; shift += 7)
	{
		uint8_t byte = *in->at++;

		number |= (uint64_t) (byte & 0x7f) << shift;
		if (byte < 0x80)
			return number;
	}
	bytes_reject(in);
	return 0;
}

static inline int64_t
bytes_take_zigzag(ByteReader *in)
{
	uint64_t number = bytes_take_varint(in);

	return (int64_t) ((number >> 1) ^ -(number & 1));
}

/* Writes at most ten bytes, and returns their end. */
static inline uint8_t *
store_varint(uint8_t *to, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*to++ = (uint8_t) (number | 0x80);
	*to++ = (uint8_t) number;
	return to;
}

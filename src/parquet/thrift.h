/*
 * Thrift's compact protocol, in which Parquet keeps its metadata.
 *
 * A reader that meets bad bytes, or their end, sets `failed` and yields zeros and empty lists from
 * then on. Callers therefore check once, when they have finished.
 */
#pragma once

#include "base/bytes.h"

#define THRIFT_MAX_DEPTH 16

typedef enum ThriftType
{
	THRIFT_STOP,
	THRIFT_TRUE,
	THRIFT_FALSE,
	THRIFT_I8,
	THRIFT_I16,
	THRIFT_I32,
	THRIFT_I64,
	THRIFT_DOUBLE,
	THRIFT_BINARY,
	THRIFT_LIST,
	THRIFT_SET,
	THRIFT_MAP,
	THRIFT_STRUCT,
	THRIFT_UUID
} ThriftType;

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

/* The field that is being read. Zeroed, it stands before the first one of a struct. */
typedef struct ThriftField
{
	int id;
	ThriftType type;
} ThriftField;

/* False at the end of the struct. */
bool thrift_next_field(ByteReader *in, ThriftField *field);

/* These reject a value whose type is not the one that they read. */
bool thrift_read_bool(ByteReader *in, ThriftType type);
int64_t thrift_read_integer(ByteReader *in, ThriftType type);
Slice thrift_read_binary(ByteReader *in, ThriftType type);
ThriftField thrift_read_struct(ByteReader *in, ThriftType type);

/* An integer from 0 to `limit`. */
uint64_t thrift_read_size(ByteReader *in, ThriftType type, uint64_t limit);

/* The length of a list, which is rejected unless `least_bytes` are left for each element. */
uint32_t thrift_read_list(ByteReader *in, ThriftType type, size_t least_bytes, ThriftType *element);

/* Passes over a field's value, and returns its bytes. */
Slice thrift_skip(ByteReader *in, ThriftType type);

/* In the calls below, this id stands for an element of a list, or for the outermost struct. */
#define THRIFT_ELEMENT 0

typedef struct ThriftWriter
{
	ByteBuf *out;
	int depth;
	int last_id[THRIFT_MAX_DEPTH];
} ThriftWriter;

void thrift_begin_struct(ThriftWriter *out, int id);
void thrift_end_struct(ThriftWriter *out);
void thrift_begin_list(ThriftWriter *out, int id, ThriftType element, size_t count);
void thrift_write_bool(ThriftWriter *out, int id, bool value);
void thrift_write_i32(ThriftWriter *out, int id, int32_t value);
void thrift_write_i64(ThriftWriter *out, int id, int64_t value);
void thrift_write_binary(ThriftWriter *out, int id, Slice value);

/* Writes what thrift_skip() returned, or nothing if that is empty. */
void thrift_write_encoded(ThriftWriter *out, int id, ThriftType type, Slice encoded);

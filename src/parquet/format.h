/* Parquet's constants, with the numbers that parquet.thrift gives them. */
#pragma once

#include "base/value_type.h"

#define PARQUET_MAGIC "PAR1"
#define PARQUET_MAGIC_SIZE 4

/* A PLAIN byte array starts with its length. */
#define LENGTH_SIZE 4

/* Decoders load whole words, so this many bytes must be addressable after their input. */
#define READ_SLACK 64

typedef enum PhysicalType
{
	PHYSICAL_BOOLEAN,
	PHYSICAL_INT32,
	PHYSICAL_INT64,
	PHYSICAL_INT96,
	PHYSICAL_FLOAT,
	PHYSICAL_DOUBLE,
	PHYSICAL_BYTE_ARRAY,
	PHYSICAL_FIXED_BYTES
} PhysicalType;

typedef enum PageEncoding
{
	ENCODING_PLAIN = 0,
	ENCODING_PLAIN_DICTIONARY = 2,
	ENCODING_RLE,
	ENCODING_BIT_PACKED,
	ENCODING_DELTA_BINARY_PACKED,
	ENCODING_DELTA_LENGTH_BYTE_ARRAY,
	ENCODING_DELTA_BYTE_ARRAY,
	ENCODING_RLE_DICTIONARY,
	ENCODING_BYTE_STREAM_SPLIT,
	ENCODING_LIMIT = 32 /* leaves room for encodings that we can copy but not decode */
} PageEncoding;

static inline bool
encoding_is_indexed(PageEncoding encoding)
{
	return encoding == ENCODING_PLAIN_DICTIONARY || encoding == ENCODING_RLE_DICTIONARY;
}

typedef enum ParquetCodec
{
	CODEC_NONE,
	CODEC_SNAPPY,
	CODEC_GZIP,
	CODEC_LZO,
	CODEC_BROTLI,
	CODEC_LZ4_HADOOP,
	CODEC_ZSTD,
	CODEC_LZ4_RAW
} ParquetCodec;

typedef enum ParquetPageType
{
	PAGE_DATA_V1,
	PAGE_INDEX,
	PAGE_DICTIONARY,
	PAGE_DATA_V2,
	PAGE_TYPE_LIMIT
} ParquetPageType;

/* How a file says that the bounds of a column are ordered. */
typedef enum BoundsOrder
{
	ORDER_UNDECLARED,
	ORDER_OF_TYPE,
	ORDER_IEEE_754,
	ORDER_UNKNOWN
} BoundsOrder;

/* The bits needed to hold a number. */
static inline int
bits_needed(uint64_t number)
{
	return number == 0 ? 0 : 64 - __builtin_clzll(number);
}

/* Empties a scratch buffer, and returns room for `size` bytes and READ_SLACK more. */
static inline void *
scratch_room(ByteBuf *scratch, size_t size)
{
	scratch->size = 0;
	return buf_reserve(scratch, size + READ_SLACK);
}

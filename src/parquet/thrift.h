/*
 * Thrift's compact protocol, in which Parquet keeps its metadata.
 * Bad bytes fail the reader as their end does, after which lists are empty too.
 */
#pragma once

#include "parquet/byte_reader.h"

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

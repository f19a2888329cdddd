/*
 * The types of stored values. A value in memory has the bytes that Parquet's PLAIN encoding gives
 * it in the files that Hudi writes, except that a boolean takes a byte and a string has no length
 * in front. base/nested.h describes lists, maps and structs.
 */
#pragma once

#include "base/bytes.h"
#include "base/size_limits.h"

typedef enum ValueKind
{
	KIND_BOOLEAN,
	KIND_INT32,
	KIND_INT64,
	KIND_FLOAT,
	KIND_DOUBLE,
	KIND_DECIMAL, /* unscaled, big-endian, in the fewest bytes that hold the precision */
	KIND_STRING,  /* UTF-8 */
	KIND_BINARY,
	KIND_DATE,        /* int32 days since 1970 */
	KIND_TIMESTAMP,   /* int64 microseconds since 1970, wall time */
	KIND_TIMESTAMPTZ, /* int64 microseconds since 1970, UTC */
	KIND_TIME,        /* int64 microseconds since midnight */
	KIND_LIST,        /* one child */
	KIND_MAP,         /* two children: key and value */
	KIND_STRUCT,      /* a child for each field; at least one */
	KIND_OTHER        /* a stored type that can be carried along, but not read or set */
} ValueKind;

#define MAX_DECIMAL_PRECISION 38

/* The precision of a time or timestamp that files hold as milliseconds. Memory has microseconds. */
#define MILLISECOND_PRECISION 3

typedef struct Field Field;

typedef struct ValueType
{
	ValueKind kind;
	uint8_t precision; /* of a decimal, or MILLISECOND_PRECISION, or 0 */
	uint8_t scale;
	uint16_t child_count;
	const Field *children;
} ValueType;

struct Field
{
	const char *name;
	ValueType type;
	bool nullable;
};

static inline bool
type_is_nested(ValueType type)
{
	return type.child_count > 0;
}

static inline bool
type_is_timestamp(ValueType type)
{
	return type.kind == KIND_TIMESTAMP || type.kind == KIND_TIMESTAMPTZ;
}

/* The field with this name, else the only one that matches ignoring case, else -1. */
int field_find(const Field *fields, int count, const char *name);

/* One value that may be null. */
typedef struct Cell
{
	Slice bytes;
	bool is_null;
} Cell;

/* By their bytes. Two nulls are equal. */
static inline bool
cells_equal(Cell a, Cell b)
{
	return a.is_null == b.is_null && (a.is_null || slice_equal(a.bytes, b.bytes));
}

/* Bytes in a value, or 0 if that varies. */
uint32_t value_width(ValueType type);

/* Children compare by type, and a struct's by name too. Whether they are nullable is ignored. */
bool value_type_equal(ValueType a, ValueType b);

/* Whether the type or any part of it has this kind. */
bool value_type_contains(ValueType type, ValueKind kind);

/* With copies of its children and their names. */
ValueType value_type_copy(MemPool *pool, ValueType type);
const char *value_type_name(MemPool *pool, ValueType type);

/* Strings compare by bytes. As in PostgreSQL, the two zeros are equal and NaN is greatest. */
int value_compare(ValueType type, Slice a, Slice b);

static inline ValueType
decimal_type(int precision, int scale)
{
	return (ValueType){
		.kind = KIND_DECIMAL, .precision = (uint8_t) precision, .scale = (uint8_t) scale};
}

/* Of 4 or 8 bytes. */
static inline int64_t
integer_load(Slice bytes)
{
	return bytes.size == sizeof(int32_t) ? (int32_t) load_u32(bytes.data)
										 : (int64_t) load_u64(bytes.data);
}

/* A float or a double. */
double real_load(Slice bytes);

static inline __int128
decimal_load(Slice bytes)
{
	unsigned __int128 number = (bytes.data[0] & 0x80) != 0 ? ~(unsigned __int128) 0 : 0;

	for (size_t i = 0; i < bytes.size; i++)
		number = number << 8 | bytes.data[i];
	return (__int128) number;
}

static inline void
decimal_store(uint8_t *to, uint32_t width, __int128 number)
{
	for (uint32_t i = width; i-- > 0; number >>= 8)
		to[i] = (uint8_t) number;
}

/* A file's schema: its leaf columns, and how their values are laid out. */
#pragma once

#include "base/vector.h"
#include "parquet/format.h"
#include "parquet/thrift.h"

typedef struct ParquetColumn
{
	Field field; /* a nested leaf has a dotted name, and is nullable if its top-level field is */
	Slice *path;
	int depth;
	PhysicalType physical;
	uint32_t width; /* of a decoded value, or 0 for byte arrays */
	uint8_t max_definition;
	uint8_t max_repetition;
	uint8_t integer_bits; /* if an annotation narrows an INT32; else 0 */
	bool julian_calendar; /* Spark wrote its early dates in a calendar other than ours */
	BoundsOrder order;
} ParquetColumn;

typedef struct ParquetSchema
{
	Slice encoded; /* the list of elements, which a spliced file repeats byte for byte */
	ParquetColumn *columns;
	int count;
} ParquetSchema;

/* Whether a column's levels say more than which of its values are null. */
static inline bool
column_has_structure(const ParquetColumn *column)
{
	return column->max_definition > 1 || column->max_repetition > 0;
}

static inline bool
column_is_floating(const ParquetColumn *column)
{
	return column->physical == PHYSICAL_FLOAT || column->physical == PHYSICAL_DOUBLE;
}

ParquetSchema parquet_schema_read(MemPool *pool, ByteReader *in, ThriftType type);
ParquetSchema parquet_schema_build(MemPool *pool, const char *record_name, const Field *fields,
								   int count);

/* Fails at a value, from row `first` on, that would mean something else in this column. */
void column_check_range(const ParquetColumn *column, const Vector *values, uint32_t first);

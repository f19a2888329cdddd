/* The elements in which a footer spells its schema, with the numbers of parquet.thrift. */
#pragma once

#include "parquet/schema.h"

#define ABSENT (-1)

enum
{
	REPETITION_REQUIRED,
	REPETITION_OPTIONAL,
	REPETITION_REPEATED
};

enum
{
	CONVERTED_UTF8,
	CONVERTED_MAP,
	CONVERTED_MAP_KEY_VALUE,
	CONVERTED_LIST,
	CONVERTED_ENUM,
	CONVERTED_DECIMAL,
	CONVERTED_DATE,
	CONVERTED_TIME_MILLIS,
	CONVERTED_TIME_MICROS,
	CONVERTED_TIMESTAMP_MILLIS,
	CONVERTED_TIMESTAMP_MICROS,
	CONVERTED_UINT_8,
	CONVERTED_UINT_64 = 14,
	CONVERTED_INT_8,
	CONVERTED_INT_64 = 18,
	CONVERTED_JSON
};

/* Members of the union LogicalType. */
enum
{
	LOGICAL_OTHER = -1,
	LOGICAL_NONE,
	LOGICAL_STRING,
	LOGICAL_MAP,
	LOGICAL_LIST,
	LOGICAL_ENUM,
	LOGICAL_DECIMAL,
	LOGICAL_DATE,
	LOGICAL_TIME,
	LOGICAL_TIMESTAMP,
	LOGICAL_INTEGER = 10,
	LOGICAL_NULL,
	LOGICAL_JSON,
	LOGICAL_UUID = 14,
	LOGICAL_FLOAT16
};

enum
{
	UNIT_MILLIS = 1,
	UNIT_MICROS,
	UNIT_NANOS
};

/* A logical type, with the first two fields of its struct. */
typedef struct Annotation
{
	int logical;
	int64_t first;  /* scale, adjustment to UTC or bit width */
	int64_t second; /* precision, unit or signedness */
} Annotation;

typedef struct Element
{
	Slice name;
	int64_t physical;
	int64_t length;
	int64_t repetition;
	int64_t children;
	int64_t converted;
	int64_t scale;
	int64_t precision;
	Annotation annotation;

	/* Its place in the schema. The descendants follow it in an array. */
	Slice encoded; /* with the descendants */
	uint32_t descendants;
	int first_leaf;
	int leaf_count;
	uint8_t definition_level;
	uint8_t repetition_level;
} Element;

/* Describes a field, and sets `ordered_as` if one column holds it. */
SchemaNode schema_describe_field(MemPool *pool, const Element *element, ParquetColumn *columns);

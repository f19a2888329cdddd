/* Avro schemas, parsed from their JSON. */
#pragma once

#include "base/json.h"

typedef enum AvroKind
{
	AVRO_NULL,
	AVRO_BOOLEAN,
	AVRO_INT,
	AVRO_LONG,
	AVRO_FLOAT,
	AVRO_DOUBLE,
	AVRO_BYTES,
	AVRO_STRING,
	AVRO_RECORD,
	AVRO_ENUM,
	AVRO_FIXED,
	AVRO_ARRAY,
	AVRO_MAP,
	AVRO_UNION
} AvroKind;

typedef struct AvroSchema AvroSchema;

/* A record's field, an enum's symbol (without a type), or a union's branch (without a name). */
typedef struct AvroMember
{
	const char *name;
	const AvroSchema *type;
	struct json_object *default_value; /* NULL also if there is none */
} AvroMember;

/* A named type is one node wherever it is used, so a schema may have cycles. */
struct AvroSchema
{
	AvroKind kind;
	const char *name;    /* of a record, enum or fixed, with its namespace */
	const char *logical; /* empty if there is none */
	int precision;       /* of a decimal, as is the scale; neither is checked */
	int scale;
	size_t size;             /* of a fixed */
	const AvroSchema *items; /* of an array or map */
	AvroMember *members;
	size_t member_count;
};

/* The JSON must be an object. `source` is the file to blame for it. */
const AvroSchema *avro_schema_parse(MemPool *pool, Slice json, const char *source);

/* The same through the process's cache. */
const AvroSchema *avro_schema_recall(MemPool *pool, Slice json, const char *source);

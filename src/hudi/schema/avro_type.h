/* Value types, and their form in an Avro schema. */
#pragma once

#include "base/json.h"
#include "base/value_type.h"

typedef struct NamedType NamedType;

/* Reads the fields of one record in order, since a field may refer to an earlier one's types. */
typedef struct AvroTypeParser
{
	MemPool *pool;
	const char *source; /* the file to blame */
	NamedType *named;
	size_t named_count;
	size_t field_count; /* of all columns so far */

	/* Of the column that was parsed last. */
	const char *unwritable; /* as in TableSchema */
	size_t type_count;
} AvroTypeParser;

/* The name of a record, enum or fixed, with its own namespace or that of the enclosing record. */
const char *avro_full_name(AvroTypeParser *parser, struct json_object *type, const char *enclosing);

/* KIND_OTHER if any part of the column's type has no ValueType. */
Field avro_column_parse(AvroTypeParser *parser, struct json_object *field, const char *record_name);

/* Sets the member "type" of a record's field, spelled and named as Spark does. */
void avro_field_set_type(MemPool *pool, struct json_object *avro, const Field *field,
						 const char *record_name);

/* Appends a field to those of a record. `doc` may be NULL. */
void avro_field_push(MemPool *pool, struct json_object *fields, const Field *field, const char *doc,
					 const char *record_name);

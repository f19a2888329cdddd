/*
 * Avro values as json-c objects. Records and maps are objects; bytes, fixed and enums are strings;
 * a union is just its branch's value; and null is NULL, which a record holds as a null member.
 */
#pragma once

#include "avro/binary.h"

/* The memory that decoding some stored bytes may take. */
typedef struct AvroBudget
{
	const char *source;
	uint64_t limit;
	uint64_t spent;
} AvroBudget;

AvroBudget avro_budget(Slice stored, const char *source);

/* Fails if that is more than is left. */
void avro_budget_spend(AvroBudget *budget, uint64_t bytes);

/* Reads one value, and appends it to the JSON array. */
void avro_json_read(MemPool *pool, AvroReader *reader, const AvroSchema *type,
					struct json_object *array, AvroBudget *budget);

/*
 * A union takes its first branch that suits the value. A missing field takes its default, else
 * null; members that are not fields are ignored.
 */
void avro_json_write(const AvroSchema *type, struct json_object *value, ByteBuf *to);

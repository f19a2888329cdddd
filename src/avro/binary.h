/*
 * Avro's binary encoding. Reading checks every length, and reports damage to the reader's source.
 */
#pragma once

#include "avro/schema.h"

typedef struct AvroReader
{
	Slice rest;
	const char *source;
	int depth;
	uint64_t steps_left; /* values may take no bytes, so the input's end does not bound the work */
} AvroReader;

AvroReader avro_reader(Slice bytes, const char *source);

Slice avro_read_fixed(AvroReader *reader, size_t size);
bool avro_read_boolean(AvroReader *reader);
int32_t avro_read_int(AvroReader *reader);
int64_t avro_read_long(AvroReader *reader);

/* Also a string. */
Slice avro_read_bytes(AvroReader *reader);

/* An enum's symbol or a union's branch. */
const AvroMember *avro_read_member(AvroReader *reader, const AvroSchema *type);

/* Whether another item of an array or map follows. *left_in_block starts as 0. */
bool avro_next_item(AvroReader *reader, uint64_t *left_in_block);

/* These enclose the reading of a record, array or map, and bound its depth. */
void avro_enter(AvroReader *reader);
void avro_leave(AvroReader *reader);

void avro_skip(AvroReader *reader, const AvroSchema *type);

/* Fails if any bytes are left. */
void avro_require_end(const AvroReader *reader);

/* Also an int. */
void avro_write_long(ByteBuf *to, int64_t number);
void avro_write_bytes(ByteBuf *to, Slice bytes);

/* Writing values in the forms of base/value_type.h and base/nested.h as Avro. */
#pragma once

#include "avro/binary.h"
#include "base/value_type.h"

/*
 * Appends a value of the field, whose type is what `schema` maps to. Fails, naming the field, if
 * the schema has no place for it.
 */
void avro_write_value(ByteBuf *to, const AvroSchema *schema, const Field *field, Cell value);

/* Appends a record, given a field and a cell for each of its members. */
void avro_write_record(ByteBuf *to, const AvroSchema *record, const Field *fields,
					   const Cell *cells);

/* Avro values in the forms of base/value_type.h and base/nested.h. */
#pragma once

#include "avro/binary.h"
#include "base/value_type.h"

/* Appends the next value as `type`, which is what `schema` maps to. False if the value is null. */
bool avro_read_value(AvroReader *reader, const AvroSchema *schema, ValueType type, ByteBuf *to);

/* Leaves out the leading bytes that only repeat the sign. */
static inline Slice
avro_decimal_trim(Slice number)
{
	while (number.size > 1 && number.data[0] == (number.data[1] < 0x80 ? 0 : 0xff))
		number = slice_of(number.data + 1, number.size - 1);
	return number;
}

/* A decimal's big-endian bytes, of any number. False if it needs more than 128 bits. */
bool avro_decimal_load(Slice bytes, __int128 *number);

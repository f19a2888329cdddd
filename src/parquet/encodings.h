/* Decoding the values of a page that does not use a dictionary. */
#pragma once

#include "parquet/schema.h"

/* Values without nulls, laid out as PLAIN lays them out, except that a boolean takes a byte. */
typedef struct DenseValues
{
	Slice bytes; /* READ_SLACK follows them */
	uint32_t count;
} DenseValues;

typedef struct DecodeBuffers
{
	ByteBuf values;
	ByteBuf lengths;
	ByteBuf prefixes;
} DecodeBuffers;

bool encoding_is_supported(PageEncoding encoding);

/*
 * Sets `values->bytes`, within `encoded` or the buffers, for `values->count` values. False if the
 * input, which needs READ_SLACK, is malformed. The lengths of byte arrays are left unchecked.
 */
bool encoding_decode(const ParquetColumn *column, PageEncoding encoding, Slice encoded,
					 DecodeBuffers *buffers, DenseValues *values);

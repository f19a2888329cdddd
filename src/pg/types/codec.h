/* Converting between Datums and stored values. */
#pragma once

#include "base/value_type.h"

typedef struct Codec Codec;

struct Codec
{
	/* Appends the stored form, or fails naming the column. May palloc. */
	void (*encode)(const Codec *codec, Datum value, ByteBuf *to);

	/* Pallocs if need be. Fails, naming the column, if the declared type cannot hold the value. */
	Datum (*decode)(const Codec *codec, Slice stored);

	ValueType stored;
	uint32 width; /* value_width(stored) */
	Oid type;
	int32 typmod;
	const char *column_name;
	const char *table_name;

	/* Whether value_compare() on stored values agrees with the type's own operators. */
	bool keeps_equality; /* given a deterministic collation */
	bool keeps_order;    /* given the C collation */
};

/* For a column of this type. False if the type cannot be stored. Keeps the names, uncopied. */
bool codec_init(Codec *codec, Oid type, int32 typmod, const char *table_name,
				const char *column_name);

/* The type that holds every value of a stored type. False if there is none. */
bool codec_natural_type(ValueType stored, Oid *type, int32 *typmod);

/* Whether codec_encode_operand() takes values of this type, such as int4 for an int8 column. */
bool codec_takes_operand(const Codec *codec, Oid operand_type);

/* Appends the stored value that equals the operand; false, appending nothing, if there is none. */
bool codec_encode_operand(const Codec *codec, Oid operand_type, Datum operand, ByteBuf *to);

/* Converting between Datums and stored values. */
#pragma once

#include "base/value_type.h"

typedef struct Codec Codec;
typedef struct DomainCheck DomainCheck;

/* The commonest stored values, which a loop over many can make without calling `encode`. */
typedef enum StoredForm
{
	FORM_OTHER,
	FORM_DATUM,  /* the Datum's first `width` bytes */
	FORM_DECIMAL /* see decimal_try_word() */
} StoredForm;

struct Codec
{
	/* Appends the stored form, or fails naming the column. May palloc. */
	void (*encode)(const Codec *codec, Datum value, ByteBuf *to);

	/* Pallocs if need be. Fails, naming the column, if the declared type cannot hold the value. */
	Datum (*decode)(const Codec *codec, Slice stored);

	ValueType stored;
	uint32 width; /* value_width(stored) */
	StoredForm form;
	Oid type;
	int32 typmod;
	const char *column_name;
	const char *table_name;

	/*
	 * The column is part of the record key or of the partition path. A type with many spellings of
	 * a value, such as inet, then reads only the one that it writes, and so keeps equality.
	 */
	bool is_key;

	/* Whether value_compare() on stored values agrees with the type's own operators. */
	bool keeps_equality; /* given a deterministic collation */
	bool keeps_order;    /* given the C collation */

	/* Whether engines that compare the values that we store pick the same greatest one as we do. */
	bool can_order;

	/* The rest is private to this folder. */
	Oid base_type; /* beneath any domains */
	int32 base_typmod;
	bool (*encode_operand)(const Codec *codec, Oid operand_type, Datum operand, ByteBuf *to);
	DomainCheck *domain; /* NULL unless the type has constraints */
	void *state;
};

/* What a new column is stored as; palloc'd. KIND_OTHER if the type's values cannot be read back. */
ValueType codec_stored_type(Oid type, int32 typmod, int dimensions);

/*
 * Completes a codec whose type, typmod, stored type, names and is_key are set, and whose other
 * fields are zero. False if the type cannot read the stored type. Pallocs; the names and the stored
 * type's children are not copied.
 */
bool codec_init(Codec *codec);

/* Whether a column of this type could be declared over the stored type. */
bool codec_can_read(Oid type, int32 typmod, ValueType stored);

/* The type that holds every value of a stored type. False if there is none. */
bool codec_natural_type(ValueType stored, Oid *type, int32 *typmod);

/* Fails if the codec's `domain` forbids null. */
void codec_check_null(const Codec *codec);

/* For a stored value that may be null. */
Datum codec_decode_item(const Codec *codec, Cell item);

/* The error's message where the type cannot hold a stored value. Palloc'd. */
char *codec_misfit_message(const Codec *codec);

/* Whether codec_encode_operand() takes values of this type, such as int4 for an int8 column. */
bool codec_takes_operand(const Codec *codec, Oid operand_type);

/* Appends the stored value that equals the operand; false, appending nothing, if there is none. */
static inline bool
codec_encode_operand(const Codec *codec, Oid operand_type, Datum operand, ByteBuf *to)
{
	return codec->keeps_equality &&
		   codec->encode_operand(
			   codec, operand_type == codec->type ? codec->base_type : operand_type, operand, to);
}

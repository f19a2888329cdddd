/* numeric, over a stored decimal, integer or string. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

#include "pg/types/conversions.h"
#include "pg/types/decimal.h"
#include "pg/types/numeric_typmod.h"
#include "pg/types/text_form.h"

int32
decimal_typmod(ValueType stored)
{
	return (stored.precision << 16 | stored.scale) + VARHDRSZ;
}

ValueType
numeric_stored_type(int32 typmod)
{
	if (typmod < VARHDRSZ)
		return (ValueType){.kind = KIND_STRING};

	int precision = precision_of_typmod(typmod);
	int scale = scale_of_typmod(typmod);

	if (precision > MAX_DECIMAL_PRECISION || scale < 0 || scale > precision)
		return (ValueType){.kind = KIND_STRING};
	return decimal_type(precision, scale);
}

static bool
numerics_equal(Datum a, Datum b)
{
	return DatumGetBool(DirectFunctionCall2(numeric_eq, a, b));
}

static Datum
fit_typmod(const Codec *codec, Datum exact)
{
	ErrorContextCallback frame;

	if (codec->base_typmod < 0)
		return exact;
	push_column_context(&frame, codec);

	Datum fitted = DirectFunctionCall2(numeric, exact, Int32GetDatum(codec->base_typmod));

	error_context_stack = frame.previous;
	if (!numerics_equal(exact, fitted))
		codec_refuse_stored(codec, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
							"It would have to be rounded.");
	return fitted;
}

static bool
encode_decimal_operand(const Codec *codec, Oid operand_type, Datum operand, ByteBuf *to)
{
	return decimal_try_encode(codec, operand, to);
}

static void
encode_decimal(const Codec *codec, Datum value, ByteBuf *to)
{
	if (likely(decimal_try_encode(codec, value, to)))
		return;
	if (numeric_is_nan(DatumGetNumeric(value)) || numeric_is_inf(DatumGetNumeric(value)))
		codec_refuse_value(codec, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, value,
						   "Hudi's decimals hold only finite numbers. Use numeric without a "
						   "precision, or double precision.");
	codec_refuse_value(
		codec, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, value,
		psprintf("It is stored as decimal(%d,%d).", codec->stored.precision, codec->stored.scale));
}

static Datum
decode_other_decimal(const Codec *codec, Slice stored)
{
	return fit_typmod(codec, decimal_decode(codec, stored));
}

/* By way of the narrowest decimal that holds every 64-bit integer. */
static bool
encode_integer_operand(const Codec *codec, Oid operand_type, Datum operand, ByteBuf *to)
{
	Codec wide = {.stored = decimal_type(19, 0)};
	size_t start = to->size;

	wide.width = value_width(wide.stored);
	if (!decimal_try_encode(&wide, operand, to))
		return false;

	__int128 number = decimal_load(slice_of(to->data + start, wide.width));

	to->size = start;
	if (number != (codec->stored.kind == KIND_INT32 ? (int32) number : (int64) number))
		return false;
	buf_append(to, &number, codec->width);
	return true;
}

static void
encode_integer(const Codec *codec, Datum value, ByteBuf *to)
{
	if (!encode_integer_operand(codec, NUMERICOID, value, to))
		codec_refuse_value(codec, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, value,
						   psprintf("It is stored as an integer of %u bits.", codec->width * 8));
}

static Datum
decode_integer(const Codec *codec, Slice stored)
{
	return fit_typmod(codec, NumericGetDatum(int64_to_numeric(integer_load(stored))));
}

static void
encode_string(const Codec *codec, Datum value, ByteBuf *to)
{
	buf_append_text(to, DatumGetCString(DirectFunctionCall1(numeric_out, value)));
}

/* Of the equal values with this key, the one that can be stored. */
static Datum
scaled_as_key(const Codec *codec, Datum value)
{
	if (codec->base_typmod < 0)
		return DirectFunctionCall1(numeric_trim_scale, value);
	return DirectFunctionCall2(numeric_round, value,
							   Int32GetDatum(scale_of_typmod(codec->base_typmod)));
}

static bool
is_spelled_as_key(const Codec *codec, Datum value)
{
	if (codec->base_typmod >= 0)
		return true;

	const char *text = DatumGetCString(DirectFunctionCall1(numeric_out, value));

	return strchr(text, '.') == NULL || text[strlen(text) - 1] != '0';
}

static void
encode_key_string(const Codec *codec, Datum value, ByteBuf *to)
{
	if (!is_spelled_as_key(codec, value))
		codec_refuse_value(codec, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, value,
						   "A key is compared as text, so its fraction must not end in 0. Use "
						   "trim_scale(), or give the column a precision and scale.");
	encode_string(codec, value, to);
}

static bool
encode_string_operand(const Codec *codec, Oid operand_type, Datum operand, ByteBuf *to)
{
	Datum scaled = scaled_as_key(codec, operand);

	if (!numerics_equal(operand, scaled))
		return false;
	encode_string(codec, scaled, to);
	return true;
}

static Datum
decode_string(const Codec *codec, Slice stored)
{
	Datum value = fit_typmod(
		codec, text_form_parse(codec->state, codec, stored_as_cstring(codec, stored), -1));

	if (codec->keeps_equality)
		require_own_spelling(codec, scaled_as_key(codec, value), stored);
	return value;
}

bool
numeric_codec_init(Codec *codec)
{
	if (codec->base_type != NUMERICOID)
		return false;
	switch (codec->stored.kind)
	{
		case KIND_DECIMAL:
			codec->form = FORM_DECIMAL;
			codec->encode = encode_decimal;
			codec->encode_operand = encode_decimal_operand;
			codec->decode = codec->base_typmod == decimal_typmod(codec->stored)
								? decimal_decode
								: decode_other_decimal;
			break;
		case KIND_INT32:
		case KIND_INT64:
			codec->encode = encode_integer;
			codec->encode_operand = encode_integer_operand;
			codec->decode = decode_integer;
			break;
		case KIND_STRING:
			codec->state = text_form_create(NUMERICOID);
			codec->encode = codec->is_key ? encode_key_string : encode_string;
			codec->encode_operand = encode_string_operand;
			codec->decode = decode_string;

			/* Elsewhere 1.0 and 1.00 are equal, and yet must both come back. */
			codec->keeps_equality = codec->is_key;
			return true;
		default:
			return false;
	}
	codec->keeps_equality = codec->keeps_order = true;
	return true;
}

/* Booleans, integers, floats, dates, times and timestamps. */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "common/int.h"
#include "utils/date.h"
#include "utils/timestamp.h"

#include "pg/types/conversions.h"
#include "pg/types/epoch.h"

#define MICROSECONDS_IN_MILLISECOND 1000

static inline void
append_int32(ByteBuf *to, int32 number)
{
	buf_append(to, &number, sizeof(number));
}

static inline void
append_int64(ByteBuf *to, int64 number)
{
	buf_append(to, &number, sizeof(number));
}

static _Noreturn void
refuse_out_of_range(const Codec *codec, int sqlstate, int64 number)
{
	codec_refuse_stored(codec, sqlstate,
						psprintf("The stored number " INT64_FORMAT " is out of range.", number));
}

static void
encode_boolean(const Codec *codec, Datum value, ByteBuf *to)
{
	buf_append_byte(to, DatumGetBool(value));
}

static Datum
decode_boolean(const Codec *codec, Slice stored)
{
	return BoolGetDatum(stored.data[0] != 0);
}

static void
encode_smallint(const Codec *codec, Datum value, ByteBuf *to)
{
	append_int32(to, DatumGetInt16(value));
}

/* For an integer type over a stored integer of another width. */
static Datum
decode_integer(const Codec *codec, Slice stored)
{
	int64 number = integer_load(stored);

	if ((codec->base_type == INT2OID && number != (int16) number) ||
		(codec->base_type == INT4OID && number != (int32) number) ||
		(codec->base_type == OIDOID && number != (Oid) number))
		refuse_out_of_range(codec, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, number);
	return Int64GetDatum(number);
}

/* A float's Datum holds its bits as that of an integer of the same width does. */
static void
encode_32_bits(const Codec *codec, Datum value, ByteBuf *to)
{
	append_int32(to, DatumGetInt32(value));
}

static Datum
decode_32_bits(const Codec *codec, Slice stored)
{
	return Int32GetDatum((int32) load_u32(stored.data));
}

static void
encode_64_bits(const Codec *codec, Datum value, ByteBuf *to)
{
	append_int64(to, DatumGetInt64(value));
}

static Datum
decode_64_bits(const Codec *codec, Slice stored)
{
	return Int64GetDatum((int64) load_u64(stored.data));
}

static inline bool
try_encode_date(DateADT date, ByteBuf *to)
{
	if (DATE_NOT_FINITE(date))
		return false;
	append_int32(to, date + EPOCH_DAYS); /* the last valid date leaves room for this */
	return true;
}

static void
encode_date(const Codec *codec, Datum value, ByteBuf *to)
{
	if (!try_encode_date(DatumGetDateADT(value), to))
		codec_refuse_value(codec, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, value,
						   "Hudi has no infinite dates. Use NULL or a distant date.");
}

static Datum
decode_date(const Codec *codec, Slice stored)
{
	int64 days = (int32) load_u32(stored.data);

	if (!IS_VALID_DATE(days - EPOCH_DAYS))
		refuse_out_of_range(codec, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, days);
	return DateADTGetDatum((DateADT) (days - EPOCH_DAYS));
}

static inline bool
is_too_precise(const Codec *codec, int64 microseconds)
{
	return codec->stored.precision == MILLISECOND_PRECISION &&
		   microseconds % MICROSECONDS_IN_MILLISECOND != 0;
}

static inline void
require_stored_precision(const Codec *codec, Datum value)
{
	if (is_too_precise(codec, DatumGetInt64(value)))
		codec_refuse_value(
			codec, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, value,
			"It is stored in milliseconds. Declare it with a precision of 3 to round values.");
}

static inline bool
try_encode_timestamp(Timestamp time, ByteBuf *to)
{
	int64 microseconds;

	if (TIMESTAMP_NOT_FINITE(time) || pg_add_s64_overflow(time, EPOCH_MICROSECONDS, &microseconds))
		return false;
	append_int64(to, microseconds);
	return true;
}

static void
encode_timestamp(const Codec *codec, Datum value, ByteBuf *to)
{
	if (!try_encode_timestamp(DatumGetTimestamp(value), to))
		codec_refuse_value(codec, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, value,
						   "Hudi's timestamps are finite, and end on 294247-01-10. Use NULL or a "
						   "time within that range.");
	require_stored_precision(codec, value);
}

static Datum
decode_timestamp(const Codec *codec, Slice stored)
{
	int64 microseconds = (int64) load_u64(stored.data);
	Timestamp time;

	if (pg_sub_s64_overflow(microseconds, EPOCH_MICROSECONDS, &time) || !IS_VALID_TIMESTAMP(time))
		refuse_out_of_range(codec, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, microseconds);
	return TimestampGetDatum(time);
}

static void
encode_time(const Codec *codec, Datum value, ByteBuf *to)
{
	if (DatumGetTimeADT(value) == USECS_PER_DAY)
		codec_refuse_value(codec, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, value,
						   "Hudi's times end before midnight.");
	require_stored_precision(codec, value);
	append_int64(to, DatumGetTimeADT(value));
}

static Datum
decode_time(const Codec *codec, Slice stored)
{
	int64 microseconds = (int64) load_u64(stored.data);

	if (microseconds < 0 || microseconds > USECS_PER_DAY)
		refuse_out_of_range(codec, ERRCODE_DATETIME_VALUE_OUT_OF_RANGE, microseconds);
	return TimeADTGetDatum(microseconds);
}

static bool
encode_integer_operand(const Codec *codec, Oid operand_type, Datum operand, ByteBuf *to)
{
	int64 number = operand_type == INT2OID   ? DatumGetInt16(operand)
				   : operand_type == INT4OID ? DatumGetInt32(operand)
				   : operand_type == OIDOID  ? (int64) DatumGetObjectId(operand)
											 : DatumGetInt64(operand);

	if (codec->stored.kind == KIND_INT64)
		append_int64(to, number);
	else if (number == (int32) number)
		append_int32(to, (int32) number);
	else
		return false;
	return true;
}

static bool
encode_float_operand(const Codec *codec, Oid operand_type, Datum operand, ByteBuf *to)
{
	double wide = operand_type == FLOAT4OID ? DatumGetFloat4(operand) : DatumGetFloat8(operand);
	float narrow = (float) wide;

	if (codec->stored.kind == KIND_DOUBLE)
		buf_append(to, &wide, sizeof(wide));
	else if (narrow == wide || isnan(wide))
		buf_append(to, &narrow, sizeof(narrow));
	else
		return false;
	return true;
}

static bool
scalar_encode_operand(const Codec *codec, Oid operand_type, Datum operand, ByteBuf *to)
{
	switch (codec->stored.kind)
	{
		case KIND_INT32:
		case KIND_INT64:
			return encode_integer_operand(codec, operand_type, operand, to);
		case KIND_FLOAT:
		case KIND_DOUBLE:
			return encode_float_operand(codec, operand_type, operand, to);
		case KIND_DATE:
			return try_encode_date(DatumGetDateADT(operand), to);
		case KIND_TIMESTAMP:
		case KIND_TIMESTAMPTZ:
			return !is_too_precise(codec, DatumGetTimestamp(operand)) &&
				   try_encode_timestamp(DatumGetTimestamp(operand), to);
		case KIND_TIME:
			if (is_too_precise(codec, DatumGetTimeADT(operand)))
				return false;
			append_int64(to, DatumGetTimeADT(operand));
			return true;
		default:
			return encode_plain_operand(codec, operand_type, operand, to);
	}
}

/* For a number over a stored number of another width. */
static void
encode_resized(const Codec *codec, Datum value, ByteBuf *to)
{
	if (!scalar_encode_operand(codec, codec->base_type, value, to))
		codec_refuse_value(codec, ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, value,
						   codec->stored.kind == KIND_FLOAT
							   ? "It is stored as real, which would round the value."
							   : "It is stored as integer.");
}

static Datum
decode_float_as_double(const Codec *codec, Slice stored)
{
	return Float8GetDatum(DatumGetFloat4(decode_32_bits(codec, stored)));
}

/* A new column gets its type's first stored kind. */
static const struct
{
	Oid type;
	ValueKind kind;
	void (*encode)(const Codec *codec, Datum value, ByteBuf *to);
	Datum (*decode)(const Codec *codec, Slice stored);
} scalars[] = {
	{BOOLOID, KIND_BOOLEAN, encode_boolean, decode_boolean},
	{INT2OID, KIND_INT32, encode_smallint, decode_integer},
	{INT4OID, KIND_INT32, encode_32_bits, decode_32_bits},
	{INT8OID, KIND_INT64, encode_64_bits, decode_64_bits},
	{FLOAT4OID, KIND_FLOAT, encode_32_bits, decode_32_bits},
	{FLOAT8OID, KIND_DOUBLE, encode_64_bits, decode_64_bits},
	{DATEOID, KIND_DATE, encode_date, decode_date},
	{TIMESTAMPOID, KIND_TIMESTAMP, encode_timestamp, decode_timestamp},
	{TIMESTAMPTZOID, KIND_TIMESTAMPTZ, encode_timestamp, decode_timestamp},
	{OIDOID, KIND_INT64, encode_resized, decode_integer},
	{MONEYOID, KIND_INT64, encode_64_bits, decode_64_bits}, /* only lc_monetary knows the scale */
	{INT2OID, KIND_INT64, encode_resized, decode_integer},
	{INT4OID, KIND_INT64, encode_resized, decode_integer},
	{INT8OID, KIND_INT32, encode_resized, decode_integer},
	{FLOAT8OID, KIND_FLOAT, encode_resized, decode_float_as_double},
	{TIMEOID, KIND_TIME, encode_time, decode_time},
};

ValueKind
scalar_stored_kind(Oid type)
{
	/* Spark 3 cannot open a file with a column of Parquet's type for times. */
	for (size_t i = 0; i < COUNT_OF(scalars) && type != TIMEOID; i++)
		if (scalars[i].type == type)
			return scalars[i].kind;
	return KIND_OTHER;
}

bool
scalar_codec_init(Codec *codec)
{
	for (size_t i = 0; i < COUNT_OF(scalars); i++)
	{
		if (scalars[i].type != codec->base_type || scalars[i].kind != codec->stored.kind)
			continue;
		codec->encode = scalars[i].encode;
		if (codec->encode == encode_32_bits || codec->encode == encode_64_bits)
			codec->form = FORM_DATUM;
		codec->decode = scalars[i].decode;
		codec->encode_operand = scalar_encode_operand;
		codec->keeps_equality = codec->keeps_order = true;
		return true;
	}
	return false;
}

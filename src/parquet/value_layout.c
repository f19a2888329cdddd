/* Between the forms in which files store a value and the one that it has in memory. */
#include "parquet/value_layout.h"

#include <math.h>

#include "base/calendar.h"
#include "parquet/legacy_calendar.h"

#define MICROSECONDS_PER_DAY 86400000000
#define JULIAN_DAY_OF_1970 2440588
#define WIDEST_DECIMAL 16

#define UUID_SIZE 16
#define UUID_TEXT_SIZE 36

#define HALF_SIGN 0x8000
#define HALF_INFINITY 0x7c00
#define HALF_NAN 0x7e00
#define HALF_FRACTION_BITS 10
#define HALF_LEAST_EXPONENT (-24) /* of the last bit of a subnormal number */

static const char hex_digits[] = "0123456789abcdef";

static bool
fits_width(__int128 number, uint32_t width)
{
	if (width == 0 || width >= WIDEST_DECIMAL)
		return width != 0;
	return number >> (8 * width - 1) == 0 || number >> (8 * width - 1) == -1;
}

/* Little-endian, in 4 or 8 bytes. */
static bool
append_integer(ByteBuf *to, uint32_t width, __int128 number)
{
	buf_append(to, &number, width);
	return fits_width(number, width);
}

/* Big-endian; a width of 0 stands for the fewest bytes. */
static bool
append_decimal(ByteBuf *to, uint32_t width, __int128 number)
{
	if (width == 0)
		while (!fits_width(number, width))
			width++;
	decimal_store(buf_extend(to, width), width, number);
	return fits_width(number, width);
}

static bool
load_bytes_decimal(Slice stored, uint32_t width, ByteBuf *to)
{
	if (stored.size == 0)
		return false;

	__int128 number = decimal_load(stored);

	for (size_t i = 0; i + WIDEST_DECIMAL < stored.size; i++)
		if (stored.data[i] != (number < 0 ? 0xff : 0))
			return false;
	return append_decimal(to, width, number);
}

/*
 * Spark counts from Julian day 0 in 64 bits, which wrap after the year 287,000. This undoes that.
 */
static bool
load_int96(Slice stored, ByteBuf *to)
{
	__int128 since_day_0 = (__int128) (int32_t) load_u32(stored.data + 8) * MICROSECONDS_PER_DAY +
						   divide_down((int64_t) load_u64(stored.data), 1000);

	return append_integer(to, 8, since_day_0 - JULIAN_DAY_OF_1970 * MICROSECONDS_PER_DAY) ||
		   fits_width(since_day_0, 8);
}

static bool
store_int96(int64_t microseconds, ByteBuf *to)
{
	__int128 day = divide_down(microseconds, MICROSECONDS_PER_DAY);

	return append_integer(to, 8, (microseconds - day * MICROSECONDS_PER_DAY) * 1000) &&
		   append_integer(to, 4, day + JULIAN_DAY_OF_1970);
}

static float
float_of_half(uint16_t half)
{
	int exponent = (half & HALF_INFINITY) >> HALF_FRACTION_BITS;
	int fraction = half & ((1 << HALF_FRACTION_BITS) - 1);
	float size = ldexpf((float) (exponent > 0 ? fraction | 1 << HALF_FRACTION_BITS : fraction),
						GREATER(exponent - 1, 0) + HALF_LEAST_EXPONENT);

	if ((half & HALF_INFINITY) == HALF_INFINITY)
		size = fraction == 0 ? INFINITY : NAN;
	return (half & HALF_SIGN) != 0 ? -size : size;
}

/* Positive halves rise with their bits, so the bits can be found one at a time. */
static bool
store_float16(Slice value, ByteBuf *to)
{
	float number;
	uint16_t half = 0;

	memcpy(&number, value.data, sizeof(number));
	for (uint16_t bit = HALF_SIGN >> 1; bit != 0; bit >>= 1)
		if (float_of_half(half | bit) <= fabsf(number))
			half |= bit;
	half = (isnan(number) ? HALF_NAN : half) | (signbit(number) ? HALF_SIGN : 0);
	buf_append(to, &half, sizeof(half));
	return isnan(number) || float_of_half(half) == number;
}

static bool
follows_hyphen(int byte)
{
	return byte == 4 || byte == 6 || byte == 8 || byte == 10;
}

static void
load_uuid(Slice stored, ByteBuf *to)
{
	uint8_t *at = buf_extend(to, UUID_TEXT_SIZE);

	for (int i = 0; i < UUID_SIZE; i++)
	{
		if (follows_hyphen(i))
			*at++ = '-';
		*at++ = hex_digits[stored.data[i] >> 4];
		*at++ = hex_digits[stored.data[i] & 15];
	}
}

/* Takes only the spelling that would be read back. */
static bool
store_uuid(Slice text, ByteBuf *to)
{
	const uint8_t *at = text.data;

	if (text.size != UUID_TEXT_SIZE)
		return false;
	for (int i = 0; i < UUID_SIZE; i++, at += 2)
	{
		if (follows_hyphen(i) && *at++ != '-')
			return false;

		const char *high = memchr(hex_digits, at[0], 16);
		const char *low = memchr(hex_digits, at[1], 16);

		if (high == NULL || low == NULL)
			return false;
		buf_append_byte(to, (uint8_t) ((high - hex_digits) << 4 | (low - hex_digits)));
	}
	return true;
}

static bool
load_form(const ValueLayout *layout, Slice stored, ByteBuf *to)
{
	switch (layout->form)
	{
		case LAYOUT_SAME:
		case LAYOUT_NARROW:
		case LAYOUT_FIXED_BYTES:
			buf_append(to, stored.data, stored.size);
			return true;
		case LAYOUT_UINT32:
			return append_integer(to, 8, load_u32(stored.data));
		case LAYOUT_UINT64:
			return append_decimal(to, layout->memory_width, load_u64(stored.data));
		case LAYOUT_FLOAT16:
			buf_append(to, &(float){float_of_half(stored.data[0] | stored.data[1] << 8)}, 4);
			return true;
		case LAYOUT_INTEGER_DECIMAL:
			return append_decimal(to, layout->memory_width, integer_load(stored));
		case LAYOUT_BYTES_DECIMAL:
			return load_bytes_decimal(stored, layout->memory_width, to);
		case LAYOUT_MILLIS:
			return append_integer(to, 8, (__int128) integer_load(stored) * 1000);
		case LAYOUT_NANOS:
			return append_integer(to, 8, divide_down(integer_load(stored), 1000));
		case LAYOUT_INT96:
			return load_int96(stored, to);
		case LAYOUT_UUID:
			load_uuid(stored, to);
			return true;
		default:
			return false;
	}
}

static bool
is_date(const ValueLayout *layout)
{
	return layout->memory_width == 4;
}

bool
layout_load(const ValueLayout *layout, Slice stored, ByteBuf *to)
{
	if (!layout->julian_calendar)
		return load_form(layout, stored, to);
	if (is_date(layout))
		return append_integer(to, 4, day_from_legacy_calendar(integer_load(stored)));
	return load_form(layout, stored, to) &&
		   (int64_t) load_u64(to->data + to->size - 8) >= FIRST_COMMON_MICROSECOND;
}

static bool
store_form(const ValueLayout *layout, Slice value, ByteBuf *to)
{
	uint32_t width = layout->stored_width;

	switch (layout->form)
	{
		case LAYOUT_SAME:
		case LAYOUT_FIXED_BYTES:
			buf_append(to, value.data, value.size);
			return width == 0 || value.size == width;
		case LAYOUT_NARROW:
			buf_append(to, value.data, width);
			return integer_load(value) >= layout->least && integer_load(value) <= layout->greatest;
		case LAYOUT_UINT32:
			buf_append(to, value.data, width);
			return load_u64(value.data) <= UINT32_MAX;
		case LAYOUT_UINT64:
			buf_append(to, &(uint64_t){(uint64_t) decimal_load(value)}, width);
			return decimal_load(value) >> 64 == 0;
		case LAYOUT_FLOAT16:
			return store_float16(value, to);
		case LAYOUT_INTEGER_DECIMAL:
			return append_integer(to, width, decimal_load(value));
		case LAYOUT_BYTES_DECIMAL:
			return append_decimal(to, width, decimal_load(value));
		case LAYOUT_MILLIS:
			return integer_load(value) % 1000 == 0 &&
				   append_integer(to, width, integer_load(value) / 1000);
		case LAYOUT_NANOS:
			return append_integer(to, width, (__int128) integer_load(value) * 1000);
		case LAYOUT_INT96:
			return store_int96(integer_load(value), to);
		case LAYOUT_UUID:
			return store_uuid(value, to);
		default:
			return false;
	}
}

static bool
legacy_calendar_lacks(const ValueLayout *layout, Slice value)
{
	return is_date(layout) ? day_is_skipped_by_legacy_calendar(integer_load(value))
						   : integer_load(value) < FIRST_COMMON_MICROSECOND;
}

bool
layout_store(const ValueLayout *layout, Slice value, ByteBuf *to)
{
	if (layout->julian_calendar && legacy_calendar_lacks(layout, value))
		return false;
	if (layout->julian_calendar && is_date(layout))
		return append_integer(to, 4, day_to_legacy_calendar(integer_load(value)));
	return store_form(layout, value, to);
}

void
layout_fail_load(const ValueLayout *layout, const char *column, const char *path)
{
	if (layout->julian_calendar && !is_date(layout))
		fail(SQLSTATE_NOT_SUPPORTED,
			 "column \"%s\" of file \"%s\" uses Spark's legacy calendar, in which timestamps "
			 "before 1900 are not supported",
			 column, path);
	fail(SQLSTATE_OUT_OF_RANGE, "column \"%s\" of file \"%s\" has a value that is out of range",
		 column, path);
}

void
layout_fail_store(const ValueLayout *layout, const char *column, Slice value)
{
	static const char *const stored_as[] = {
		[LAYOUT_SAME] = "values of another width",
		[LAYOUT_UINT32] = "unsigned 32-bit integers",
		[LAYOUT_UINT64] = "unsigned 64-bit integers",
		[LAYOUT_FLOAT16] = "16-bit floating-point numbers",
		[LAYOUT_INTEGER_DECIMAL] = "decimals of fewer digits",
		[LAYOUT_BYTES_DECIMAL] = "decimals of fewer digits",
		[LAYOUT_MILLIS] = "whole milliseconds",
		[LAYOUT_NANOS] = "64-bit nanoseconds",
		[LAYOUT_INT96] = "INT96 timestamps",
		[LAYOUT_UUID] = "UUIDs",
		[LAYOUT_VOID] = "nothing but nulls",
	};

	if (layout->julian_calendar && legacy_calendar_lacks(layout, value))
		fail(SQLSTATE_NOT_SUPPORTED,
			 "column \"%s\" uses Spark's legacy calendar, in which %s are not supported", column,
			 is_date(layout) ? "dates from 1582-10-05 to 1582-10-14" : "timestamps before 1900");
	if (layout->form == LAYOUT_NARROW)
		fail(SQLSTATE_DATA_EXCEPTION, "value %d does not fit column \"%s\", which holds %d to %d",
			 (int) integer_load(value), column, layout->least, layout->greatest);
	if (layout->form == LAYOUT_FIXED_BYTES)
		fail(SQLSTATE_DATA_EXCEPTION,
			 "a value of %zu bytes does not fit column \"%s\", which holds exactly %u", value.size,
			 column, layout->stored_width);
	fail(SQLSTATE_DATA_EXCEPTION, "a value does not fit column \"%s\", which holds %s", column,
		 stored_as[layout->form]);
}

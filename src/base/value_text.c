/* Values as Hudi spells them in record keys and partition paths. */
#include "base/value_text.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/calendar.h"

/* BigDecimal uses an exponent for numbers whose first digit lies further right than this. */
#define MOST_PLAIN_PLACES 6

#define REAL_TEXT_SIZE 32

/* Java writes a number without an exponent if its first digit lies within these powers of ten. */
#define LEAST_PLAIN_POWER (-3)
#define GREATEST_PLAIN_POWER 6

void
padded_number_append(ByteBuf *to, uint64_t number, size_t width)
{
	size_t count = number > 0;

	for (uint64_t rest = number; rest >= 10; rest /= 10)
		count++;
	count = GREATER(count, width);
	for (uint8_t *digits = buf_extend(to, count); count-- > 0; number /= 10)
		digits[count] = (uint8_t) ('0' + number % 10);
}

static void
append_date(ByteBuf *to, int32_t days)
{
	CivilDate date = date_of_days(days);

	if (date.year < 0 || date.year > 9999)
		buf_append_byte(to, date.year < 0 ? '-' : '+');
	padded_number_append(to, (uint64_t) llabs(date.year), 4);
	buf_append_byte(to, '-');
	padded_number_append(to, (uint64_t) date.month, 2);
	buf_append_byte(to, '-');
	padded_number_append(to, (uint64_t) date.day, 2);
}

static void
append_decimal(ByteBuf *to, __int128 unscaled, size_t scale)
{
	char text[MAX_DECIMAL_PRECISION + 2];
	char *end = text + sizeof(text);
	char *digits = end;
	unsigned __int128 wide =
		unscaled < 0 ? -(unsigned __int128) unscaled : (unsigned __int128) unscaled;

	for (; wide > UINT64_MAX; wide /= 10)
		*--digits = (char) ('0' + wide % 10);
	for (uint64_t narrow = (uint64_t) wide; narrow != 0 || digits == end; narrow /= 10)
		*--digits = (char) ('0' + narrow % 10);

	size_t count = (size_t) (end - digits);
	bool has_exponent = scale >= count + MOST_PLAIN_PLACES;
	size_t places = has_exponent ? count - 1 : scale;
	size_t whole = count > places ? count - places : 0;

	if (unscaled < 0)
		buf_append_byte(to, '-');
	buf_append(to, whole > 0 ? digits : "0", GREATER(whole, 1));
	if (places > 0)
	{
		buf_append_byte(to, '.');
		padded_number_append(to, 0, places - (count - whole));
		buf_append(to, digits + whole, count - whole);
	}
	if (has_exponent)
	{
		buf_append_text(to, "E-");
		buf_append_integer(to, (int64_t) (scale - places));
	}
}

/* A float's digits, as few as tell it from its neighbours. The first is worth 10^exponent. */
typedef struct FloatDigits
{
	char digits[24];
	int count;
	int exponent;
} FloatDigits;

/* As d.ddde+dd, in the fewest digits that identify the finite number, and perhaps zeros after. */
static void
print_shortest(double number, bool is_narrow, char *text)
{
	int digits = is_narrow ? FLT_DIG : DBL_DIG;

	/* Subnormal numbers have fewer significant digits, but Java gives each at least two. */
	if (fabs(number) < (is_narrow ? FLT_MIN : DBL_MIN))
		digits = 2;
	do
		(void) snprintf(text, REAL_TEXT_SIZE, "%.*e", digits - 1, number);
	while ((is_narrow ? strtof(text, NULL) : strtod(text, NULL)) != number &&
		   digits++ < DBL_DECIMAL_DIG);
}

double
real_as_spelled(Slice value)
{
	double number = real_load(value);
	char text[REAL_TEXT_SIZE];

	if (!isfinite(number))
		return number;
	print_shortest(number, value.size == sizeof(float), text);
	return strtod(text, NULL);
}

static FloatDigits
float_digits(double magnitude, bool is_narrow)
{
	FloatDigits found = {0};
	char text[REAL_TEXT_SIZE];
	const char *at = text;

	print_shortest(magnitude, is_narrow, text);
	for (; *at != 'e'; at++)
		if (*at >= '0' && *at <= '9')
			found.digits[found.count++] = *at;
	while (found.count > 1 && found.digits[found.count - 1] == '0')
		found.count--;
	found.exponent = (int) strtol(at + 1, NULL, 10);
	return found;
}

static void
append_float(ByteBuf *to, Slice value)
{
	double number = real_load(value);

	buf_append_text(to, signbit(number) && !isnan(number) ? "-" : "");
	if (!isfinite(number))
	{
		buf_append_text(to, isnan(number) ? "NaN" : "Infinity");
		return;
	}

	FloatDigits found = float_digits(fabs(number), value.size == sizeof(float));
	bool has_exponent = found.exponent < LEAST_PLAIN_POWER || found.exponent > GREATEST_PLAIN_POWER;
	int units = has_exponent ? 0 : found.exponent;

	for (int i = LESSER(units, 0); i < GREATER(found.count, units + 2); i++)
	{
		buf_append_byte(to, i >= 0 && i < found.count ? (uint8_t) found.digits[i] : '0');
		buf_append_text(to, i == units ? "." : "");
	}
	if (has_exponent)
	{
		buf_append_byte(to, 'E');
		buf_append_integer(to, found.exponent);
	}
}

/*
 * Before release 19, Java gave some floats more digits than they need, or another last digit.
 * PostgreSQL takes the two zeros for equal, and Hudi does not.
 */
bool
value_text_is_certain(ValueType type, Slice value)
{
	if (type.kind != KIND_FLOAT && type.kind != KIND_DOUBLE)
		return true;

	bool is_narrow = type.kind == KIND_FLOAT;
	double magnitude = fabs(real_load(value));

	if (magnitude == 0)
		return !signbit(real_load(value));
	return magnitude >= 1e-7 && magnitude <= (is_narrow ? 0x1p24 : 0x1p53) &&
		   float_digits(magnitude, is_narrow).count <= (is_narrow ? 6 : 15);
}

void
value_text_append(ValueType type, Slice value, ByteBuf *to)
{
	switch (type.kind)
	{
		case KIND_INT64:
			buf_append_integer(to, (int64_t) load_u64(value.data));
			break;
		case KIND_TIME:
		case KIND_TIMESTAMP:
		case KIND_TIMESTAMPTZ:
			buf_append_integer(to, divide_down((int64_t) load_u64(value.data),
											   type.precision == MILLISECOND_PRECISION ? 1000 : 1));
			break;
		case KIND_FLOAT:
		case KIND_DOUBLE:
			append_float(to, value);
			break;
		case KIND_BINARY:
			buf_append_hexadecimal(to, value);
			break;
		case KIND_INT32:
			buf_append_integer(to, (int32_t) load_u32(value.data));
			break;
		case KIND_STRING:
			buf_append(to, value.data, value.size);
			break;
		case KIND_DATE:
			append_date(to, (int32_t) load_u32(value.data));
			break;
		case KIND_DECIMAL:
			append_decimal(to, decimal_load(value), type.scale);
			break;
		case KIND_BOOLEAN:
			buf_append_text(to, value.data[0] != 0 ? "true" : "false");
			break;
		default:
			fail(SQLSTATE_NOT_SUPPORTED, "a value of type %s cannot be part of a key",
				 value_type_name(to->pool, type));
	}
}

/* All the digits before any exponent, as one number: for a decimal, the unscaled value. */
static __int128
number_in(Slice text)
{
	unsigned __int128 number = 0;

	for (size_t i = 0; i < text.size && text.data[i] != 'E'; i++)
		if (text.data[i] >= '0' && text.data[i] <= '9')
			number = number * 10 + (text.data[i] - '0');
	return (__int128) (text.size > 0 && text.data[0] == '-' ? -number : number);
}

/* The value that the text stands for, provided that it is well formed. */
static Slice
guess_value(MemPool *pool, ValueType type, Slice text)
{
	uint32_t width = value_width(type);
	uint8_t *bytes = pool_alloc(pool, width);
	__int128 number = number_in(text);

	if (type.kind == KIND_BOOLEAN)
		number = slice_equal(text, slice_of_text("true"));
	else if (type.kind == KIND_DATE)
		number = days_of_date((CivilDate){(int32_t) (number / 10000), (int) (number / 100 % 100),
										  (int) (number % 100)});
	if (type.kind == KIND_DECIMAL)
		decimal_store(bytes, width, number);
	else
		memcpy(bytes, &number, width);
	return slice_of(bytes, width);
}

bool
value_text_parse(MemPool *pool, ValueType type, Slice text, Slice *value)
{
	ByteBuf spelled = buf_new(pool);

	*value = type.kind == KIND_STRING ? text : guess_value(pool, type, text);
	value_text_append(type, *value, &spelled);

	bool matches = slice_equal(buf_slice(&spelled), text);

	buf_release(&spelled);
	return matches;
}

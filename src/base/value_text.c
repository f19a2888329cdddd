/* Values as Hudi spells them in record keys and partition paths. */
#include "base/value_text.h"

#include <stdlib.h>

/* The calendar repeats every 400 years. With years that start in March, leap days come last. */
#define DAYS_IN_ERA 146097
#define DAYS_FROM_MARCH_OF_YEAR_0 719468

/* BigDecimal uses an exponent for numbers whose first digit lies further right than this. */
#define MOST_PLAIN_PLACES 6

static void
append_padded(ByteBuf *to, int64_t number, size_t width)
{
	uint8_t *digits = buf_extend(to, width);

	for (; width-- > 0; number /= 10)
		digits[width] = (uint8_t) ('0' + number % 10);
}

static void
append_date(ByteBuf *to, int32_t days)
{
	int64_t shifted = (int64_t) days + DAYS_FROM_MARCH_OF_YEAR_0;
	int64_t era = (shifted >= 0 ? shifted : shifted - (DAYS_IN_ERA - 1)) / DAYS_IN_ERA;
	int64_t day_of_era = shifted - era * DAYS_IN_ERA;
	int64_t year_of_era =
		(day_of_era - day_of_era / 1460 + day_of_era / 36524 - day_of_era / 146096) / 365;
	int64_t day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
	int64_t months = (5 * day_of_year + 2) / 153;
	int64_t year = era * 400 + year_of_era + (months >= 10);

	if (year < 0 || year > 9999)
		buf_append_byte(to, year < 0 ? '-' : '+');
	if (llabs(year) > 9999)
		buf_append_integer(to, llabs(year));
	else
		append_padded(to, llabs(year), 4);
	buf_append_byte(to, '-');
	append_padded(to, (months + 2) % 12 + 1, 2);
	buf_append_byte(to, '-');
	append_padded(to, day_of_year - (153 * months + 2) / 5 + 1, 2);
}

static int32_t
days_of_date(int64_t year, int64_t month, int64_t day)
{
	int64_t march_year = year - (month <= 2);

	return (int32_t) (march_year * 365 + march_year / 4 - march_year / 100 + march_year / 400 +
					  (153 * ((month + 9) % 12) + 2) / 5 + day - 1 - DAYS_FROM_MARCH_OF_YEAR_0);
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
		append_padded(to, 0, places - (count - whole));
		buf_append(to, digits + whole, count - whole);
	}
	if (has_exponent)
	{
		buf_append_text(to, "E-");
		buf_append_integer(to, (int64_t) (scale - places));
	}
}

void
value_text_append(ValueType type, Slice value, ByteBuf *to)
{
	switch (type.kind)
	{
		case KIND_INT64:
		case KIND_TIMESTAMP:
		case KIND_TIMESTAMPTZ:
			buf_append_integer(to, (int64_t) load_u64(value.data));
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
		number = days_of_date((int32_t) (number / 10000), (int64_t) (number / 100 % 100),
							  (int64_t) (number % 100));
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

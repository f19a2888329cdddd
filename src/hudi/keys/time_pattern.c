/* The common part of Joda-Time's patterns. */
#include "hudi/keys/time_pattern.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/value_text.h"

#define MOST_YEAR_DIGITS 8
#define MOST_FRACTION_DIGITS 18

/* In the order of LETTERS. The first four are also in the order of TimeGrain. */
typedef enum Part
{
	PART_YEAR,
	PART_MONTH,
	PART_DAY,
	PART_HOUR,
	PART_MINUTE,
	PART_SECOND,
	PART_FRACTION,
	PART_CLOCK_HOUR, /* 1 to 12 */
	PART_YEAR_OF_ERA,
	PART_OFFSET,
	PART_LITERAL
} Part;

#define LETTERS "yMdHmsShYZ"

typedef struct Token
{
	Part part;
	size_t width; /* how many times the letter is repeated */
	uint8_t literal;
} Token;

struct TimePattern
{
	Token *tokens;
	size_t count;
};

static bool
is_year(Part part)
{
	return part == PART_YEAR || part == PART_YEAR_OF_ERA;
}

/* More letters stand for names, in the writer's language. */
static bool
is_understood(Token token)
{
	if (token.part == PART_MONTH || token.part == PART_OFFSET)
		return token.width <= 2;
	return token.width <= MOST_FRACTION_DIGITS;
}

const TimePattern *
time_pattern_compile(MemPool *pool, const char *text)
{
	TimePattern *pattern = POOL_NEW(pool, TimePattern);
	bool is_quoted = false;

	while (*text != '\0')
	{
		Token token = {PART_LITERAL, 1, (uint8_t) *text};

		if (text[0] == '\'' && text[1] != '\'')
		{
			is_quoted = !is_quoted;
			text++;
			continue;
		}
		if (*text == '\'')
			token.width = 2;
		else if (!is_quoted && isascii(*text) && isalpha((unsigned char) *text))
		{
			const char *letter = strchr(LETTERS, *text);

			if (letter == NULL)
				return NULL;
			token.part = (Part) (letter - LETTERS);
			token.width = strspn(text, (char[]){*text, '\0'});
			if (!is_understood(token))
				return NULL;
		}
		text += token.width;
		*POOL_PUSH(pool, pattern->tokens, pattern->count) = token;
	}
	return pattern->count > 0 ? pattern : NULL;
}

TimeGrain
time_pattern_grain(const TimePattern *pattern)
{
	unsigned parts = 0;

	for (size_t i = 0; i < pattern->count; i++)
	{
		const Token *token = &pattern->tokens[i];

		if (token->part == PART_LITERAL)
			continue;

		/* Two digits leave out the century, and one letter lets numbers run together. */
		if (token->width != (token->part == PART_YEAR ? 4 : 2))
			return GRAIN_OTHER;
		parts |= 1U << token->part;
	}
	for (Part last = PART_YEAR; last <= PART_HOUR; last++)
		if (parts == (2U << last) - 1)
			return (TimeGrain) (GRAIN_YEAR + last);
	return GRAIN_OTHER;
}

static void
append_offset(ByteBuf *to, int32_t offset, size_t width)
{
	buf_append_byte(to, offset < 0 ? '-' : '+');
	padded_number_append(to, (uint64_t) abs(offset) / 3600, 2);
	buf_append_text(to, width > 1 ? ":" : "");
	padded_number_append(to, (uint64_t) abs(offset) / 60 % 60, 2);
}

static void
append_fraction(ByteBuf *to, int64_t milliseconds, size_t width)
{
	size_t start = to->size;

	padded_number_append(to, (uint64_t) milliseconds, 3);
	memset(buf_extend(to, width), '0', width);
	to->size = start + width;
}

void
time_pattern_append(const TimePattern *pattern, WallTime time, ByteBuf *to)
{
	int64_t days = divide_down(time.milliseconds, MILLISECONDS_IN_DAY);
	int64_t of_day = time.milliseconds - days * MILLISECONDS_IN_DAY;
	CivilDate date = date_of_days(days);
	int64_t hour = of_day / 3600000;
	const int64_t numbers[] = {
		date.year,     date.month,           date.day,
		hour,          of_day / 60000 % 60,  of_day / 1000 % 60,
		of_day % 1000, (hour + 11) % 12 + 1, date.year > 0 ? date.year : 1 - date.year};

	for (size_t i = 0; i < pattern->count; i++)
	{
		const Token *token = &pattern->tokens[i];

		if (token->part == PART_LITERAL)
			buf_append_byte(to, token->literal);
		else if (token->part == PART_OFFSET)
			append_offset(to, time.offset, token->width);
		else if (token->part == PART_FRACTION)
			append_fraction(to, numbers[PART_FRACTION], token->width);
		else if (is_year(token->part) && token->width == 2)
			padded_number_append(to, (uint64_t) llabs(date.year) % 100, 2);
		else
		{
			buf_append_text(to, numbers[token->part] < 0 ? "-" : "");
			padded_number_append(to, (uint64_t) llabs(numbers[token->part]), token->width);
		}
	}
}

static bool
take_byte(Slice *text, uint8_t wanted)
{
	if (text->size == 0 ||
		(isascii(wanted) ? tolower(text->data[0]) != tolower(wanted) : text->data[0] != wanted))
		return false;
	*text = slice_of(text->data + 1, text->size - 1);
	return true;
}

/* Returns how many it took. */
static size_t
take_digits(Slice *text, size_t most, int64_t *number)
{
	size_t count = 0;

	for (*number = 0; count < most && count < text->size && isdigit(text->data[count]); count++)
		*number = *number * 10 + (text->data[count] - '0');
	*text = slice_of(text->data + count, text->size - count);
	return count;
}

/* Z, +hh, +hhmm or +hh:mm. */
static bool
take_offset(Slice *text, int64_t *seconds)
{
	int64_t hours;
	int64_t minutes;

	*seconds = 0;
	if (take_byte(text, 'Z'))
		return true;

	bool is_negative = take_byte(text, '-');

	if ((!is_negative && !take_byte(text, '+')) || take_digits(text, 2, &hours) != 2)
		return false;

	bool has_colon = take_byte(text, ':');
	size_t digits = take_digits(text, 2, &minutes);

	*seconds = (is_negative ? -60 : 60) * (hours * 60 + minutes);
	return (digits == 2 || (digits == 0 && !has_colon)) && hours < 24 && minutes < 60;
}

static bool
take_fraction(Slice *text, size_t width, int64_t *milliseconds)
{
	size_t digits = take_digits(text, width, milliseconds);

	for (size_t i = digits; i < 3; i++)
		*milliseconds *= 10;
	for (size_t i = digits; i > 3; i--)
		*milliseconds /= 10;
	return digits > 0;
}

/* Fills in numbers[token->part]. */
static bool
take_token(const Token *token, bool number_follows, Slice *text, int64_t *numbers)
{
	int64_t *number = &numbers[token->part];

	if (token->part == PART_LITERAL)
		return take_byte(text, token->literal);
	if (token->part == PART_OFFSET)
		return take_offset(text, number);
	if (token->part == PART_FRACTION)
		return take_fraction(text, token->width, number);

	/* The century of a year of two digits depends on when it is parsed. */
	if (is_year(token->part))
		return token->width != 2 &&
			   take_digits(
				   text, number_follows ? LESSER(token->width, MOST_YEAR_DIGITS) : MOST_YEAR_DIGITS,
				   &numbers[PART_YEAR]) > 0;
	if (take_digits(text, 2, number) == 0)
		return false;
	if (token->part != PART_CLOCK_HOUR)
		return true;
	numbers[PART_HOUR] = *number % 12;
	return *number >= 1 && *number <= 12;
}

bool
time_pattern_parse(const TimePattern *pattern, Slice text, WallTime *time)
{
	int64_t numbers[PART_LITERAL + 1] = {[PART_YEAR] = -1, [PART_MONTH] = 1, [PART_DAY] = 1};

	*time = (WallTime){0};
	for (size_t i = 0; i < pattern->count; i++)
	{
		const Token *token = &pattern->tokens[i];

		if (!take_token(token, i + 1 < pattern->count && token[1].part < PART_OFFSET, &text,
						numbers))
			return false;
		time->has_offset |= token->part == PART_OFFSET;
	}

	CivilDate date = {numbers[PART_YEAR], (int) numbers[PART_MONTH], (int) numbers[PART_DAY]};
	int64_t days = days_of_date(date);

	time->offset = (int32_t) numbers[PART_OFFSET];
	time->milliseconds = (((days * 24 + numbers[PART_HOUR]) * 60 + numbers[PART_MINUTE]) * 60 +
						  numbers[PART_SECOND]) *
							 1000 +
						 numbers[PART_FRACTION];
	return text.size == 0 && date.year >= 0 && date_of_days(days).month == date.month &&
		   date_of_days(days).day == date.day && numbers[PART_HOUR] < 24 &&
		   numbers[PART_MINUTE] < 60 && numbers[PART_SECOND] < 60;
}

/* The times that name instants. */
#include "hudi/timeline/instant_time.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/calendar.h"

bool
instant_parse(Slice text, InstantTime *time)
{
	return text.size <= INSTANT_DIGITS && instant_parse_suffixed(text, time);
}

bool
instant_parse_suffixed(Slice text, InstantTime *time)
{
	if (text.size < INSTANT_SECONDS_DIGITS || text.size > SUFFIXED_INSTANT_DIGITS ||
		(text.size - INSTANT_SECONDS_DIGITS) % INSTANT_SUFFIX_DIGITS != 0)
		return false;
	for (size_t i = 0; i < text.size; i++)
		if (text.data[i] < '0' || text.data[i] > '9')
			return false;
	*time = (InstantTime){0};
	memcpy(time->text, text.data, text.size);
	return true;
}

size_t
instant_search(const void *array, size_t count, size_t element_size, InstantTime time)
{
	size_t low = 0;

	for (size_t high = count; low < high;)
	{
		size_t middle = low + (high - low) / 2;

		if (strcmp((const char *) array + middle * element_size, time.text) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static int
compare_leading_times(const void *a, const void *b)
{
	return strcmp(a, b);
}

void
instants_sort(void *array, size_t count, size_t element_size)
{
	if (count > 1)
		qsort(array, count, element_size, compare_leading_times);
}

static InstantTime
time_from_parts(const struct tm *parts, long milliseconds)
{
	char text[64];
	size_t length = strftime(text, sizeof(text), "%Y%m%d%H%M%S", parts);
	InstantTime time = {0};

	(void) snprintf(text + length, sizeof(text) - length, "%03ld", milliseconds);
	(void) instant_parse(slice_of_text(text), &time);
	return time;
}

static int
digits_at(InstantTime time, size_t start, size_t count)
{
	int number = 0;

	for (size_t i = start; i < start + count; i++)
		number = number * 10 + (time.text[i] - '0');
	return number;
}

static struct tm
parts_of(InstantTime time)
{
	return (struct tm){.tm_year = digits_at(time, 0, 4) - 1900,
					   .tm_mon = digits_at(time, 4, 2) - 1,
					   .tm_mday = digits_at(time, 6, 2),
					   .tm_hour = digits_at(time, 8, 2),
					   .tm_min = digits_at(time, 10, 2),
					   .tm_sec = digits_at(time, 12, 2),
					   .tm_isdst = -1};
}

/* Hudi reads a time without milliseconds as the end of its second. */
static int
milliseconds_of(InstantTime time)
{
	return time.text[INSTANT_SECONDS_DIGITS] != '\0' ? digits_at(time, INSTANT_SECONDS_DIGITS, 3)
													 : 999;
}

InstantTime
instant_millisecond_after(InstantTime time)
{
	int milliseconds = milliseconds_of(time) + 1;
	struct tm parts = parts_of(time);

	parts.tm_sec += milliseconds / 1000;
	(void) timegm(&parts); /* carries from seconds up to years */
	return time_from_parts(&parts, milliseconds % 1000);
}

InstantTime
instant_of_moment(const TableConfig *config, int64_t microseconds)
{
	time_t seconds = (time_t) divide_down(microseconds, 1000000);
	struct tm parts;

	if ((config->utc_timeline ? gmtime_r : localtime_r)(&seconds, &parts) == NULL ||
		parts.tm_year < 1000 - 1900 || parts.tm_year > 9999 - 1900)
		return (InstantTime){0};
	return time_from_parts(&parts, (microseconds - seconds * 1000000) / 1000);
}

int64_t
instant_moment(const TableConfig *config, InstantTime time)
{
	struct tm parts = parts_of(time);

	return ((int64_t) (config->utc_timeline ? timegm : mktime)(&parts) * 1000 +
			milliseconds_of(time)) *
		   1000;
}

InstantTime
timeline_time_ago(const TableConfig *config, int64_t milliseconds)
{
	struct timespec now;

	(void) clock_gettime(CLOCK_REALTIME, &now);
	if (milliseconds / 1000 > now.tv_sec)
		return (InstantTime){0};
	return instant_of_moment(config,
							 now.tv_sec * 1000000 + now.tv_nsec / 1000 - milliseconds * 1000);
}

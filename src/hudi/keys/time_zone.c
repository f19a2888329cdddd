/*
 * Time zones, from files in the format of RFC 8536. The C library knows only one zone at a time,
 * for the whole process.
 */
#include "hudi/keys/time_zone.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/big_endian.h"
#include "base/calendar.h"
#include "storage/storage.h"

#define ZONE_FOLDER "/usr/share/zoneinfo"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-/"
#define HEADER_SIZE 44
#define TYPE_SIZE 6
#define HOUR 3600

/* The n-th such weekday of a month, where the fifth is the last. */
typedef struct YearlyChange
{
	int month;
	int week;
	int weekday;
	int32_t wall_time;
} YearlyChange;

typedef struct Change
{
	int64_t time;
	int32_t offset;
} Change;

struct TimeZone
{
	int32_t first_offset;
	Change *changes;
	size_t count;

	/* What follows the last of the changes. */
	bool has_summer;
	int32_t winter_offset;
	int32_t summer_offset;
	YearlyChange summer_start;
	YearlyChange summer_end;
};

static bool
take(const char **text, char wanted)
{
	return **text == wanted && (*text)++;
}

static int
take_number(const char **text)
{
	int number = 0;

	for (int i = 0; i < 4 && isdigit((unsigned char) **text); i++)
		number = number * 10 + *(*text)++ - '0';
	return number;
}

/* [+-]h[:mm[:ss]] */
static int32_t
take_clock(const char **text)
{
	bool is_negative = !take(text, '+') && take(text, '-');
	int32_t seconds = take_number(text) * HOUR;

	seconds += take(text, ':') ? take_number(text) * 60 : 0;
	seconds += take(text, ':') ? take_number(text) : 0;
	return is_negative ? -seconds : seconds;
}

static void
skip_abbreviation(const char **text)
{
	if (take(text, '<'))
		*text += strcspn(*text, ">");
	while (isalpha((unsigned char) **text))
		(*text)++;
	take(text, '>');
}

/* ,Mm.w.d[/clock] */
static bool
take_yearly_change(const char **text, YearlyChange *change)
{
	if (!take(text, ',') || !take(text, 'M'))
		return false;
	change->month = take_number(text);
	change->week = take(text, '.') ? take_number(text) : 0;
	change->weekday = take(text, '.') ? take_number(text) : 0;
	change->wall_time = take(text, '/') ? take_clock(text) : 2 * HOUR;
	return change->month >= 1 && change->month <= 12 && change->week >= 1 && change->week <= 5;
}

/* A POSIX rule such as CET-1CEST,M3.5.0,M10.5.0/3, whose offsets count westward. */
static bool
parse_rule(const char *text, TimeZone *zone)
{
	skip_abbreviation(&text);
	zone->winter_offset = -take_clock(&text);
	zone->has_summer = *text != '\n';
	if (!zone->has_summer)
		return true;
	skip_abbreviation(&text);
	zone->summer_offset = *text == ',' ? zone->winter_offset + HOUR : -take_clock(&text);
	return take_yearly_change(&text, &zone->summer_start) &&
		   take_yearly_change(&text, &zone->summer_end);
}

/* Of the header at the start of the file and its data; 0 unless all of it is there. */
static size_t
block_size(Slice file, size_t time_size)
{
	const size_t entry_sizes[] = {1, 1, time_size + 4, time_size + 1, TYPE_SIZE, 1};
	size_t size = HEADER_SIZE;

	if (file.size < HEADER_SIZE || memcmp(file.data, "TZif", 4) != 0)
		return 0;
	for (size_t i = 0; i < COUNT_OF(entry_sizes); i++)
		size += entry_sizes[i] * load_big_u32(file.data + 20 + 4 * i);
	return size < file.size ? size : 0;
}

/* A zero byte follows the file. Its first block, of 32-bit times, is for old readers. */
static bool
parse_file(MemPool *pool, Slice file, TimeZone *zone)
{
	size_t skipped = block_size(file, 4);

	if (skipped == 0)
		return false;

	const uint8_t *block = file.data + skipped;
	size_t size = block_size(slice_of(block, file.size - skipped), 8);

	if (size == 0 || load_big_u32(block + 36) == 0)
		return false;
	zone->count = load_big_u32(block + 32);
	zone->changes = POOL_ARRAY(pool, Change, zone->count);

	const uint8_t *times = block + HEADER_SIZE;
	const uint8_t *type_numbers = times + 8 * zone->count;
	const uint8_t *types = type_numbers + zone->count;

	zone->first_offset = (int32_t) load_big_u32(types);
	for (size_t i = 0; i < zone->count; i++)
	{
		if (type_numbers[i] >= load_big_u32(block + 36))
			return false;
		zone->changes[i] =
			(Change){(int64_t) load_big_u64(times + 8 * i),
					 (int32_t) load_big_u32(types + (size_t) TYPE_SIZE * type_numbers[i])};
	}
	return parse_rule((const char *) block + size + 1, zone);
}

/* Java takes GMT+8, GMT+0830 and GMT+8:30. */
static bool
parse_fixed_offset(const char *text, TimeZone *zone)
{
	bool is_negative = *text++ == '-';
	size_t digits = strspn(text, "0123456789");
	int hours = take_number(&text);
	int minutes = 0;

	if (digits > 2)
	{
		minutes = hours % 100;
		hours /= 100;
	}
	else if (strlen(text) == 3 && take(&text, ':'))
		minutes = take_number(&text);
	zone->winter_offset = (is_negative ? -1 : 1) * (hours * HOUR + minutes * 60);
	return digits > 0 && *text == '\0' && hours < 24 && minutes < 60;
}

typedef struct ZoneFile
{
	MemPool *pool;
	const char *name;
	Slice content; /* empty if there is none */
} ZoneFile;

static void
read_zone_file(void *arg)
{
	ZoneFile *file = arg;

	storage_read_file(file->pool, pool_printf(file->pool, ZONE_FOLDER "/%s", file->name),
					  &file->content);
}

const TimeZone *
time_zone_find(MemPool *pool, const char *name)
{
	TimeZone *zone = POOL_NEW(pool, TimeZone);
	ZoneFile file = {.pool = pool, .name = name};
	Failure failure;

	if (strcmp(name, "UTC") == 0 || strcmp(name, "GMT") == 0)
		return zone;
	if (strncmp(name, "GMT+", 4) == 0 || strncmp(name, "GMT-", 4) == 0)
		return parse_fixed_offset(name + 3, zone) ? zone : NULL;

	/* Java gives abbreviations meanings of its own. */
	if (!isupper((unsigned char) name[0]) || strchr(name, '/') == NULL ||
		name[strspn(name, NAME_CHARACTERS)] != '\0' || !attempt(read_zone_file, &file, &failure))
		return NULL;
	return parse_file(pool, file.content, zone) ? zone : NULL;
}

bool
time_zone_is_fixed(const TimeZone *zone)
{
	return zone->count == 0 && !zone->has_summer;
}

static int64_t
wall_time_of_change(const YearlyChange *change, int64_t year)
{
	int64_t first = days_of_date((CivilDate){year, change->month, 1});
	int64_t next_month = days_of_date((CivilDate){year, change->month + 1, 1});
	int64_t first_weekday = first + 4 - 7 * divide_down(first + 4, 7);
	int64_t day =
		first + (change->weekday + 7 - first_weekday) % 7 + 7 * ((int64_t) change->week - 1);

	return (day < next_month ? day : day - 7) * SECONDS_IN_DAY + change->wall_time;
}

static int32_t
offset_by_rule(const TimeZone *zone, int64_t time)
{
	if (!zone->has_summer)
		return zone->winter_offset;

	int64_t year = date_of_days(divide_down(time + zone->winter_offset, SECONDS_IN_DAY)).year;
	int64_t start = wall_time_of_change(&zone->summer_start, year) - zone->winter_offset;
	int64_t end = wall_time_of_change(&zone->summer_end, year) - zone->summer_offset;
	bool is_summer = start < end ? time >= start && time < end : time >= start || time < end;

	return is_summer ? zone->summer_offset : zone->winter_offset;
}

int32_t
time_zone_offset(const TimeZone *zone, int64_t time)
{
	size_t past = 0;

	for (size_t end = zone->count; past < end;)
	{
		size_t middle = past + (end - past) / 2;

		if (zone->changes[middle].time <= time)
			past = middle + 1;
		else
			end = middle;
	}
	if (past == zone->count)
		return offset_by_rule(zone, time);
	return past == 0 ? zone->first_offset : zone->changes[past - 1].offset;
}

bool
time_zone_offset_of_wall_time(const TimeZone *zone, int64_t wall_time, int32_t *offset)
{
	for (int64_t side = -1; side <= 1; side += 2)
	{
		*offset = time_zone_offset(zone, wall_time + side * SECONDS_IN_DAY);
		if (time_zone_offset(zone, wall_time - *offset) == *offset)
			return true;
	}
	return false;
}

/* Folders named for a time, as Hudi's timestamp key generator names them. */
#include "hudi/keys/time_folder.h"

#include <math.h>
#include <strings.h>

#include "hudi/keys/time_pattern.h"
#include "hudi/keys/time_zone.h"

#define NANOSECONDS_IN_MILLISECOND 1000000

/* About 280 million years, a little less than Joda-Time can name. */
#define MOST_MILLISECONDS 8800000000000000000LL

struct TimeFolder
{
	ValueType type;
	int64_t unit; /* of a number, in nanoseconds; 0 if the column must hold text */
	const TimePattern **inputs;
	size_t input_count;
	const TimeZone *input_zone; /* NULL if none is recorded */
	const TimePattern *output;
	const TimeZone *output_zone;
	int slashes;
};

static const struct
{
	const char *timestamp_type;
	const char *name;
	int64_t nanoseconds;
} units[] = {
	{"SCALAR", "nanoseconds", 1},
	{"EPOCHMICROSECONDS", "microseconds", 1000},
	{"EPOCHMILLISECONDS", "milliseconds", 1000000},
	{"UNIX_TIMESTAMP", "seconds", 1000000000},
	{"SCALAR", "minutes", 60 * 1000000000LL},
	{"SCALAR", "hours", 3600 * 1000000000LL},
	{"SCALAR", "days", SECONDS_IN_DAY * 1000000000LL},
};

static int64_t
find_unit(const TimeSettings *settings)
{
	bool is_scalar = strcmp(settings->type, "SCALAR") == 0;
	const char *name = settings->unit != NULL ? settings->unit : "seconds";

	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (is_scalar ? strcasecmp(name, units[i].name) == 0
					  : strcmp(settings->type, units[i].timestamp_type) == 0)
			return units[i].nanoseconds;
	return 0;
}

static const char *
not_recorded(MemPool *pool, const char *name)
{
	return pool_printf(pool, "it does not record " TIME_SETTING "%s", name);
}

static const char *
not_understood(MemPool *pool, const char *what, const char *value)
{
	return pool_printf(pool, "its %s \"%s\" is not supported", what, value);
}

/* These three return the obstacle, or NULL. */
static const char *
prepare_for_numbers(MemPool *pool, const TimeSettings *settings, TimeFolder *folder)
{
	ValueKind kind = folder->type.kind;

	if (kind == KIND_BOOLEAN || kind == KIND_BINARY || kind >= KIND_TIME)
		return not_understood(pool, "time column's type", value_type_name(pool, folder->type));
	if (settings->type == NULL)
		return not_recorded(pool, "timestamp.type");
	folder->unit = find_unit(settings);
	if (folder->unit == 0)
		return not_understood(pool, "unit of time",
							  settings->unit != NULL ? settings->unit : settings->type);

	/* Each writer would use its own. */
	return settings->output_zone == NULL ? not_recorded(pool, "timezone") : NULL;
}

/* Hudi 0.x leaves the timestamp type out, but text can only be of the types that parse it. */
static const char *
prepare_for_text(MemPool *pool, const TimeSettings *settings, TimeFolder *folder)
{
	const char *delimiter = settings->delimiter != NULL ? settings->delimiter : ",";

	if (settings->type != NULL && strcmp(settings->type, "DATE_STRING") != 0 &&
		strcmp(settings->type, "MIXED") != 0)
		return pool_printf(pool, "its timestamp type is %s, but the column holds text",
						   settings->type);
	if (settings->input_formats == NULL)
		return not_recorded(pool, "input.dateformat");

	/* It is a regular expression. */
	if (strlen(delimiter) != 1 || strchr(",;#~!@%&", delimiter[0]) == NULL)
		return not_understood(pool, "delimiter of date formats", delimiter);
	for (const char *at = settings->input_formats; *at != '\0'; at += *at != '\0')
	{
		at += strspn(at, " ");

		size_t length = strcspn(at, delimiter);
		char *text = pool_strndup(pool, at, length);

		at += length;
		while (length > 0 && text[length - 1] == ' ')
			text[--length] = '\0';

		const TimePattern *pattern = time_pattern_compile(pool, text);

		if (pattern == NULL)
			return not_understood(pool, "date format", text);
		*POOL_PUSH(pool, folder->inputs, folder->input_count) = pattern;
	}
	if (settings->input_zone != NULL)
	{
		folder->input_zone = time_zone_find(pool, settings->input_zone);
		if (folder->input_zone == NULL)
			return not_understood(pool, "time zone", settings->input_zone);
	}
	return NULL;
}

static const char *
prepare(MemPool *pool, const TimeSettings *settings, TimeFolder *folder)
{
	if (settings->obstacle != NULL)
		return settings->obstacle;
	if (settings->output_format == NULL)
		return not_recorded(pool, "output.dateformat");
	folder->output = time_pattern_compile(pool, settings->output_format);
	if (folder->output == NULL)
		return not_understood(pool, "date format", settings->output_format);
	for (const char *at = settings->output_format; *at != '\0'; at++)
		folder->slashes += *at == '/';
	if (settings->output_zone != NULL)
	{
		folder->output_zone = time_zone_find(pool, settings->output_zone);
		if (folder->output_zone == NULL)
			return not_understood(pool, "time zone", settings->output_zone);
	}
	return folder->type.kind == KIND_STRING ? prepare_for_text(pool, settings, folder)
											: prepare_for_numbers(pool, settings, folder);
}

const TimeFolder *
time_folder_create(MemPool *pool, const TimeSettings *settings, ValueType type,
				   const char **obstacle)
{
	TimeFolder *folder = POOL_NEW(pool, TimeFolder);

	folder->type = type;
	*obstacle = prepare(pool, settings, folder);
	return *obstacle == NULL ? folder : NULL;
}

int
time_folder_slashes(const TimeFolder *folder)
{
	return folder->slashes;
}

/* How many of memory's units make one of those that Hudi sees. */
static int64_t
memory_scale(ValueType type)
{
	return type.kind != KIND_DECIMAL && type.precision == MILLISECOND_PRECISION ? 1000 : 1;
}

static __int128
whole_of_double(double number)
{
	return isnan(number) ? 0 : (__int128) GREATER(-0x1p63, LESSER(number, 0x1p63));
}

/* Without its fraction. */
static __int128
whole_number(ValueType type, Slice value)
{
	__int128 number;

	switch (type.kind)
	{
		case KIND_FLOAT:
		case KIND_DOUBLE:
			return whole_of_double(real_load(value));
		case KIND_DECIMAL:
			number = decimal_load(value);
			for (int i = 0; i < type.scale; i++)
				number /= 10;
			return number;
		default:
			return value.size == 4
					   ? (int32_t) load_u32(value.data)
					   : divide_down((int64_t) load_u64(value.data), memory_scale(type));
	}
}

static WallTime
wall_time_in(const TimeZone *zone, int64_t milliseconds)
{
	int32_t offset = time_zone_offset(zone, divide_down(milliseconds, 1000));

	return (WallTime){milliseconds + offset * 1000LL, true, offset};
}

/* Hudi takes a null for the number 1, and rounds toward zero. */
static const char *
time_of_number(const TimeFolder *folder, Cell cell, WallTime *time)
{
	__int128 number = cell.is_null ? 1 : whole_number(folder->type, cell.bytes);

	if (number != (int64_t) number)
		return "it is out of range";
	number = folder->unit < NANOSECONDS_IN_MILLISECOND
				 ? (int64_t) number / (NANOSECONDS_IN_MILLISECOND / folder->unit)
				 : number * (folder->unit / NANOSECONDS_IN_MILLISECOND);
	if (number > MOST_MILLISECONDS || number < -MOST_MILLISECONDS)
		return "it is out of range";
	*time = wall_time_in(folder->output_zone, (int64_t) number);
	return NULL;
}

/* With no zone anywhere, the folder shows the text's own wall time. */
static const char *
time_of_text(const TimeFolder *folder, Slice text, WallTime *time)
{
	const TimeZone *zone = folder->output_zone != NULL ? folder->output_zone : folder->input_zone;
	size_t format = 0;

	while (format < folder->input_count && !time_pattern_parse(folder->inputs[format], text, time))
		format++;
	if (format == folder->input_count)
		return "it does not match the table's date format";
	if (zone == NULL)
		return NULL;
	if (!time->has_offset && folder->input_zone == NULL)
		return "it has no time zone, and the table does not record " TIME_SETTING "input.timezone";
	if (!time->has_offset &&
		!time_zone_offset_of_wall_time(folder->input_zone, divide_down(time->milliseconds, 1000),
									   &time->offset))
		return "the clocks of the table's time zone skip that time";
	*time = wall_time_in(zone, time->milliseconds - time->offset * 1000LL);
	return NULL;
}

/* Hudi takes a null for the first millisecond of 1970, as the first format spells it. */
static const char *
time_of_null_text(const TimeFolder *folder, ByteBuf *scratch, WallTime *time)
{
	const TimeZone *zone = folder->input_zone != NULL ? folder->input_zone : folder->output_zone;
	size_t start = scratch->size;

	time_pattern_append(folder->inputs[0],
						zone != NULL ? wall_time_in(zone, 1) : (WallTime){.milliseconds = 1},
						scratch);

	Slice text = slice_of(scratch->data + start, scratch->size - start);

	scratch->size = start;
	return time_of_text(folder, text, time);
}

const char *
time_folder_append(const TimeFolder *folder, Cell cell, ByteBuf *to)
{
	WallTime time;
	const char *problem = folder->unit != 0 ? time_of_number(folder, cell, &time)
						  : cell.is_null    ? time_of_null_text(folder, to, &time)
											: time_of_text(folder, cell.bytes, &time);

	if (problem == NULL)
		time_pattern_append(folder->output, time, to);
	return problem;
}

static int64_t
end_of_period(int64_t start, TimeGrain grain)
{
	CivilDate date = date_of_days(divide_down(start, MILLISECONDS_IN_DAY));

	if (grain == GRAIN_HOUR)
		return start + MILLISECONDS_IN_DAY / 24;
	date.year += grain == GRAIN_YEAR;
	date.month += grain == GRAIN_MONTH;
	date.day += grain == GRAIN_DAY;
	return days_of_date(date) * MILLISECONDS_IN_DAY;
}

/* The first of the column's values that is not before the time, which is after 1970. */
static __int128
first_value_from(const TimeFolder *folder, int64_t milliseconds)
{
	return ((__int128) milliseconds * NANOSECONDS_IN_MILLISECOND + folder->unit - 1) /
		   folder->unit * memory_scale(folder->type);
}

static bool
store_bound(MemPool *pool, ValueType type, __int128 number, Slice *bound)
{
	*bound = slice_copy(pool, slice_of(&number, value_width(type)));
	return number <= (bound->size == 4 ? INT32_MAX : INT64_MAX);
}

bool
time_folder_range(MemPool *pool, const TimeFolder *folder, Slice name, Slice *least,
				  Slice *greatest)
{
	ValueKind kind = folder->type.kind;
	TimeGrain grain = time_pattern_grain(folder->output);
	ByteBuf spelled = buf_new(pool);
	WallTime time;

	if (folder->unit == 0 || kind == KIND_FLOAT || kind == KIND_DOUBLE || kind == KIND_DECIMAL ||
		grain == GRAIN_OTHER || !time_pattern_parse(folder->output, name, &time))
		return false;
	time_pattern_append(folder->output, time, &spelled);

	bool is_fixed = time_zone_is_fixed(folder->output_zone);
	int64_t offset = is_fixed ? time_zone_offset(folder->output_zone, 0) * 1000LL : 0;
	int64_t margin = is_fixed ? 0 : MILLISECONDS_IN_DAY;
	int64_t start = time.milliseconds - offset - margin;
	int64_t end = end_of_period(time.milliseconds, grain) - offset + margin;

	/* Before 1970 Hudi rounds upward. */
	return slice_equal(buf_slice(&spelled), name) && start > 0 &&
		   store_bound(pool, folder->type, first_value_from(folder, start), least) &&
		   store_bound(pool, folder->type, first_value_from(folder, end) - 1, greatest);
}

/*
 * Spark's legacy calendar is Julian before 1582-10-15, where ours stays Gregorian. A date keeps its
 * year, month and day, and so changes its number.
 */
#pragma once

#include <stdbool.h>

#include "base/calendar.h"

#define FIRST_COMMON_DAY (-141427)

/* Before 1900 a timestamp also depends on Java's history of the writer's time zone. */
#define FIRST_COMMON_MICROSECOND (-2208988800000000)

static inline bool
day_is_skipped_by_legacy_calendar(int64_t day)
{
	return day < FIRST_COMMON_DAY && day >= FIRST_COMMON_DAY - 10;
}

/* The calendars drift apart by a day at the end of February in three centuries of four. */
static inline int64_t
calendar_drift(int64_t century)
{
	return century - divide_down(century, 4) - 2;
}

/* A leap day that only the Julian calendar has becomes March 1, as in Spark. */
static inline int64_t
day_from_legacy_calendar(int64_t day)
{
	const int64_t march_of_year_0 = -719470;

	if (day >= FIRST_COMMON_DAY)
		return day;
	return day - calendar_drift(divide_down(day - march_of_year_0, 36525));
}

static inline int64_t
day_to_legacy_calendar(int64_t day)
{
	const int64_t march_of_year_0 = -719468;

	if (day >= FIRST_COMMON_DAY)
		return day;
	return day + calendar_drift(divide_down(4 * (day - march_of_year_0) + 3, 146097));
}

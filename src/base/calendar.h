/* The Gregorian calendar, extended to all years, with a year 0. */
#pragma once

#include <stdint.h>

#define SECONDS_IN_DAY 86400

typedef struct CivilDate
{
	int64_t year;
	int month;
	int day;
} CivilDate;

/* Days count from 1970. */
CivilDate date_of_days(int64_t days);

/* A day past its month's end runs on into the next, and month 13 is January. */
int64_t days_of_date(CivilDate date);

static inline int64_t
divide_down(int64_t number, int64_t positive_divisor)
{
	return number / positive_divisor - (number % positive_divisor < 0);
}

/*
 * The Gregorian calendar. Dates in keys and partition paths pass through here row by row, and
 * gmtime_r() and timegm() take three and eight times as long.
 */
#include "base/calendar.h"

/* The calendar repeats every 400 years. With years that start in March, leap days come last. */
#define DAYS_IN_ERA 146097
#define DAYS_FROM_MARCH_OF_YEAR_0 719468

CivilDate
date_of_days(int64_t days)
{
	int64_t shifted = days + DAYS_FROM_MARCH_OF_YEAR_0;
	int64_t era = divide_down(shifted, DAYS_IN_ERA);
	int64_t day_of_era = shifted - era * DAYS_IN_ERA;
	int64_t year_of_era =
		(day_of_era - day_of_era / 1460 + day_of_era / 36524 - day_of_era / 146096) / 365;
	int64_t day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
	int64_t months = (5 * day_of_year + 2) / 153;

	return (CivilDate){era * 400 + year_of_era + (months >= 10), (int) ((months + 2) % 12 + 1),
					   (int) (day_of_year - (153 * months + 2) / 5 + 1)};
}

int64_t
days_of_date(CivilDate date)
{
	int64_t year = date.year - (date.month <= 2);
	int64_t leap_days = divide_down(year, 4) - divide_down(year, 100) + divide_down(year, 400);

	return year * 365 + leap_days + (153 * ((date.month + 9) % 12) + 2) / 5 + date.day - 1 -
		   DAYS_FROM_MARCH_OF_YEAR_0;
}

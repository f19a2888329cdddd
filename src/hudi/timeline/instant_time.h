/* The times that name instants: their text, their order, and the moments that they stand for. */
#pragma once

#include "hudi/config/table_config.h"

#define INSTANT_DIGITS 17
#define INSTANT_SECONDS_DIGITS 14

/* At version 6 the metadata table's services add three digits to a time, which may have them. */
#define INSTANT_SUFFIX_DIGITS 3
#define SUFFIXED_INSTANT_DIGITS (INSTANT_DIGITS + 2 * INSTANT_SUFFIX_DIGITS)

/* yyyyMMddHHmmssSSS. Times compare as strings; the empty one precedes all others. */
typedef struct InstantTime
{
	char text[SUFFIXED_INSTANT_DIGITS + 1];
} InstantTime;

static inline int
instant_compare(InstantTime a, InstantTime b)
{
	return strcmp(a.text, b.text);
}

static inline bool
instant_is_set(InstantTime time)
{
	return time.text[0] != '\0';
}

static inline InstantTime
instant_later(InstantTime a, InstantTime b)
{
	return instant_compare(a, b) > 0 ? a : b;
}

/* False unless the text is 14 or 17 digits. */
bool instant_parse(Slice text, InstantTime *time);

/* The same, or 17 digits with suffixes. */
bool instant_parse_suffixed(Slice text, InstantTime *time);

/* In a rising array of structs that begin with a time, the first at or after the one given. */
size_t instant_search(const void *array, size_t count, size_t element_size, InstantTime time);

/* Makes such an array rise. */
void instants_sort(void *array, size_t count, size_t element_size);

/* To and from microseconds since 1970, in the table's zone. Empty outside the years 1000-9999. */
InstantTime instant_of_moment(const TableConfig *config, int64_t microseconds);
int64_t instant_moment(const TableConfig *config, InstantTime time);

InstantTime instant_millisecond_after(InstantTime time);

/* That long before the present, in the table's zone. Empty if that is before 1970. */
InstantTime timeline_time_ago(const TableConfig *config, int64_t milliseconds);

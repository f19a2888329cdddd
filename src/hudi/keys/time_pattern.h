/* The common part of Joda-Time's patterns, such as yyyy-MM-dd'T'HH:mm:ss.SSSZ. */
#pragma once

#include "base/calendar.h"
#include "hudi/config/table_config.h"

#define MILLISECONDS_IN_DAY (SECONDS_IN_DAY * 1000LL)

/* Does not change once made, so threads may share it. */
typedef struct TimePattern TimePattern;

/* What a clock shows, and how far it is ahead of UTC. */
typedef struct WallTime
{
	int64_t milliseconds; /* since 1970 */
	bool has_offset;
	int32_t offset; /* in seconds */
} WallTime;

/* NULL if it has more than literal text and the numbers y, Y, M, d, H, h, m, s, S and Z. */
const TimePattern *time_pattern_compile(MemPool *pool, const char *text);

/* GRAIN_OTHER unless the text tells exactly the year, month, day or hour. */
TimeGrain time_pattern_grain(const TimePattern *pattern);

void time_pattern_append(const TimePattern *pattern, WallTime time, ByteBuf *to);

/* False unless the whole text matches, and names a time that exists. */
bool time_pattern_parse(const TimePattern *pattern, Slice text, WallTime *time);

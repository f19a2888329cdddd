/* Time zones by their Java names, from the system's files. Times and offsets are in seconds. */
#pragma once

#include "base/bytes.h"

/* Does not change once made, so threads may share it. */
typedef struct TimeZone TimeZone;

/* Takes UTC, GMT, GMT+h, GMT-hh:mm and names such as Asia/Tokyo. NULL for any other. */
const TimeZone *time_zone_find(MemPool *pool, const char *name);

bool time_zone_is_fixed(const TimeZone *zone);

/* How far the zone's clocks are ahead of UTC at that time. */
int32_t time_zone_offset(const TimeZone *zone, int64_t time);

/* The offset when clocks show this: the first if they do so twice, and false if they skip it. */
bool time_zone_offset_of_wall_time(const TimeZone *zone, int64_t wall_time, int32_t *offset);

/* Reading the system's clocks. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t
milliseconds_on(clockid_t clock)
{
	struct timespec now;

	(void) clock_gettime(clock, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

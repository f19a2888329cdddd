/* How much history a table's options ask for. */
#pragma once

#include <stdint.h>

#define RETAIN_FOREVER INT64_MAX

/* Whatever any of the three asks for is kept. The newest version always is. */
typedef struct Retention
{
	uint32_t commits; /* the versions of this many last commits */
	int64_t milliseconds;
	int64_t consumer_milliseconds;
} Retention;

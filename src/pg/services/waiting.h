/* Deadlines, and sleeping until them. */
#pragma once

#include "datatype/timestamp.h"

TimestampTz time_after(int64 milliseconds);

/* Returns when the latch is set, or at that time. Then serves interrupts. */
void sleep_until(TimestampTz time);

/* What to add to PostgreSQL's dates and timestamps, which count from 2000, to count from 1970. */
#pragma once

#include "datatype/timestamp.h"

#define EPOCH_DAYS (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE)
#define EPOCH_MICROSECONDS (EPOCH_DAYS * USECS_PER_DAY)

/* The bounds of a window, as SQL gives them. */
#pragma once

#include "datatype/timestamp.h"
#include "fmgr.h"

#include "engine/feed/bounds.h"

/* From an argument of type text or timestamptz, which must not be null. */
Bound bound_argument(FunctionCallInfo fcinfo, int number, const char *name,
					 const TableConfig *config);

TimestampTz timestamp_of_instant(const TableConfig *config, InstantTime time);

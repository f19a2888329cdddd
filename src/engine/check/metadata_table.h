/* hudi_check's look at the metadata table. */
#pragma once

#include "engine/check/report.h"

/* Reads all of the parts that we keep, and reports each live file that they do not list. */
void check_metadata_table(MemPool *pool, CheckReport *report, const char *location);

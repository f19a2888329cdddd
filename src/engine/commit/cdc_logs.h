/* Writing a commit's change logs, for a table that keeps them. */
#pragma once

#include "engine/commit/apply.h"

/* Durably writes the logs of the files that have been written, and adds them to their stats. */
void cdc_logs_write(MemPool *pool, const TableVersion *base, const AppliedChanges *applied,
					InstantTime time);

/* The records of logs that all have a promise, by key. The latest of a key always stands. */
#pragma once

#include "engine/scan/log_overlay.h"

typedef struct PromisedLogs PromisedLogs;

/* The caller's alone until the pool ends. Safe on any thread. */
PromisedLogs *promised_logs_open(MemPool *pool, const TableVersion *version, const FileSlice *slice,
								 size_t memory_limit);

/* The result lasts until the next call. */
LoggedRow promised_logs_find(PromisedLogs *logs, Slice record_key);

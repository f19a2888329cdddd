/*
 * Merging a file slice's logs with its base file, as Hudi's file group reader does.
 *
 * The outcome has two parts: which rows of the base file are superseded, and whole rows that come
 * from the logs. The other rows of the base file stand as they are, so its statistics hold for
 * them.
 */
#pragma once

#include "engine/version/base_file.h"

typedef struct LogCounters
{
	uint64_t files;
	uint64_t records; /* deletes too */
} LogCounters;

typedef struct LogMerge LogMerge;

/* `base` is NULL if the slice has no base rows. Returns NULL if no block of the logs counts. */
LogMerge *log_merge_run(MemPool *pool, const TableVersion *version, const FileSlice *slice,
						const BaseFile *base, const ColumnList *columns, LogCounters *counters);

/* A bit for each row of the base file. */
const uint8_t *log_merge_superseded(const LogMerge *merge);

/* A row with the requested columns' cells, which lasts until the next call. NULL at the end. */
const Cell *log_merge_next_row(LogMerge *merge);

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

/* The same with another limit than the work memory. */
LogMerge *log_merge_within(MemPool *pool, const TableVersion *version, const FileSlice *slice,
						   const BaseFile *base, const ColumnList *columns, LogCounters *counters,
						   size_t memory_limit);

/* A bit for each row of the base file. */
const uint8_t *log_merge_superseded(const LogMerge *merge);

/* A row with the requested columns' cells, which lasts until the next call. NULL at the end. */
const Cell *log_merge_next_row(LogMerge *merge);

/*
 * Where that row belongs: the number of the base row that it supersedes, or for a row that only the
 * logs have, one past the base file's rows or further. It does not depend on the requested columns.
 */
uint32_t log_merge_last_position(const LogMerge *merge);

/*
 * The positions of all the logs' rows, rising. A superseded base row that is not there is deleted.
 */
const uint32_t *log_merge_positions(LogMerge *merge, size_t *count);

/* As log_merge_next_row(), which cannot be mixed with it. NULL if the logs have no row there. */
const Cell *log_merge_row_at(LogMerge *merge, uint32_t position);

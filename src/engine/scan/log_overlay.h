/* What a file slice's logs make of single rows. */
#pragma once

#include "engine/version/base_file.h"

typedef struct LogOverlay LogOverlay;

typedef enum LoggedState
{
	ROW_NOT_LOGGED,
	ROW_LOGGED_IN_PART, /* the base file has its other columns */
	ROW_LOGGED_WHOLE,
	ROW_LOGGED_AS_DELETED
} LoggedState;

typedef struct LoggedRow
{
	LoggedState state;
	ColumnList columns; /* those that the logs have */
	const Cell *cells;  /* by the schema */
} LoggedRow;

/* For a slice with logs. Threads may each open their own. */
LogOverlay *log_overlay_open(MemPool *pool, const TableVersion *version, const FileSlice *slice,
							 size_t memory_limit);

/* Whether it finds a base row by its record key, and not by its position. */
bool log_overlay_needs_key(const LogOverlay *overlay);

/* `position` is as for log_merge_row_at(). The result lasts until the next call. */
LoggedRow log_overlay_find(LogOverlay *overlay, uint32_t position, Slice record_key);

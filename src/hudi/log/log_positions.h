/* The base file's rows that a log block's records belong to. */
#pragma once

#include "hudi/log/log_file.h"

typedef struct LogPositions
{
	uint32_t *rows; /* rising; one for each record of the block, in order */
	size_t count;
} LogPositions;

/* The block's header must have positions. Fails unless they lie among the base file's rows. */
LogPositions log_positions_read(MemPool *pool, const OpenLogBlock *block, uint64_t base_rows);

/* The header's value for these rows, of which there is at least one. */
const char *log_positions_format(MemPool *pool, LogPositions positions);

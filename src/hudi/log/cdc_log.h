/* Hudi's change logs: the .cdc files that say how a base file differs from the one before it. */
#pragma once

#include "hudi/log/log_writer.h"

/* How a table's changes are recorded. Threads may share it. */
typedef struct CdcFormat CdcFormat;

/* Fails if the mode needs images, and a column cannot be read. */
const CdcFormat *cdc_format_create(MemPool *pool, const TableConfig *config,
								   const TableSchema *schema, InstantTime time);

/* The rows have a cell for each column of the schema. One is NULL in an insert or a delete. */
void cdc_log_append(LogWriter *log, const CdcFormat *format, Cell record_key, const Cell *before,
					const Cell *after);

/* Reads all of a change log that the commit at file->time recorded, and fails if it is damaged. */
void cdc_log_verify(MemPool *pool, const LogFile *file);

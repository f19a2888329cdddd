/* The records of an Avro or Parquet data block, resolved by name to the caller's fields. */
#pragma once

#include "hudi/keys/keys.h"
#include "hudi/log/log_file.h"

typedef struct LogRecords LogRecords;

/* `wanted` are positions in `fields`. Fails if one is stored as a type that does not convert. */
LogRecords *log_records_open(MemPool *pool, OpenLogBlock *block, const Field *fields,
							 const ColumnList *wanted);

/* Those of the wanted columns that the block has. */
const ColumnList *log_records_columns(const LogRecords *records);

/* Whether the columns that the block lacks keep their older values. Otherwise they are null. */
bool log_records_are_partial(const LogRecords *records);

/* Sets the cells of log_records_columns(), which last until the next call. False at the end. */
bool log_records_next(LogRecords *records, Cell *row);

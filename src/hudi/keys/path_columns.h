/* Partition columns that a table drops from its files, and keeps only in its folders' names. */
#pragma once

#include "hudi/keys/keys.h"

/* Commits' schemas lack them. They come last, with the types that they were made with. */
const TableSchema *schema_with_path_columns(MemPool *pool, const TableConfig *config,
											const TableSchema *schema);

/* For FileSlice.path_values; NULL unless the table drops them. Fails if the path does not tell. */
const Cell *path_columns_of(MemPool *pool, const KeyLayout *keys, const char *partition);

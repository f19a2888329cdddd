/* The Parquet footers that a process has read lately, parsed and checked. */
#pragma once

#include "parquet/reader.h"

/* parquet_open(), unless the file is known and has not changed. Safe on any thread. */
ParquetReader *footer_cache_open(MemPool *pool, InputFile *file);

/* For one who must see what the files hold now. */
void footer_cache_clear(void);

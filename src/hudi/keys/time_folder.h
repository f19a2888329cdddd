/* Folders named for a time, as Hudi's timestamp key generator names them. */
#pragma once

#include "hudi/config/table_config.h"

/* Of one column. Does not change once made, so threads may share it. */
typedef struct TimeFolder TimeFolder;

/* NULL, with what the table does not record or we do not understand, if we cannot name them. */
const TimeFolder *time_folder_create(MemPool *pool, const TimeSettings *settings, ValueType type,
									 const char **obstacle);

/* Appends the name, before any URL-encoding. Returns NULL, or else why the value has none. */
const char *time_folder_append(const TimeFolder *folder, Cell cell, ByteBuf *to);

/* How many slashes each name has. */
int time_folder_slashes(const TimeFolder *folder);

/* Bounds, both included, for the whole numbers, dates or timestamps that get the name. */
bool time_folder_range(MemPool *pool, const TimeFolder *folder, Slice name, Slice *least,
					   Slice *greatest);

/* The records of a delete block. */
#pragma once

#include "hudi/log/log_file.h"

typedef struct LogDelete
{
	Slice key;

	/*
	 * An item (base/nested.h) for each ordering field, of that field's type. Empty if the delete
	 * stands whatever it meets: so it is with a null, an int 0, or a value of an unrelated type.
	 */
	Slice ordering;
} LogDelete;

typedef struct LogDeletes LogDeletes;

LogDeletes *log_deletes_open(MemPool *pool, OpenLogBlock *block, const ValueType *ordering_types,
							 int ordering_count);

/* False at the end. The record lasts until the next call. */
bool log_deletes_next(LogDeletes *deletes, LogDelete *record);

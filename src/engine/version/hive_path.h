/* Folders named column=value, as Hive and Spark partition plain files. */
#pragma once

#include "base/value_type.h"

typedef struct PathValue
{
	const char *column;
	const char *text; /* NULL for a null */
} PathValue;

/*
 * Takes the next such folder off a relative path, passing over others, and undoes its escapes.
 * False if there is none.
 */
bool hive_path_next(MemPool *pool, const char **path, PathValue *value);

/* The type that a value looks like: a 64-bit integer, a date, or else a string. */
ValueType hive_path_guess_type(MemPool *pool, const char *text);

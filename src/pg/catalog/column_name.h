/* The PostgreSQL names of stored columns, which may be spelled in ways that it does not allow. */
#pragma once

#include "hudi/schema/schema.h"

/* In the server's encoding. A long name is cut, and an empty or reserved one gains a "_". */
char *column_name_for(const char *stored_name);

/* As schema_find(), or else the only column that column_name_for() gives this name. */
int column_name_find(const TableSchema *schema, const char *attribute_name);

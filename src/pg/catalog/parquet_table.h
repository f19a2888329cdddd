/* Tables with format 'parquet': finding their files, and fitting those to the declared columns. */
#pragma once

#include "utils/relcache.h"

#include "engine/version/version.h"
#include "pg/catalog/location.h"

/* With the columns that the files and folders have, to infer a table's from; not for scanning. */
TableVersion *parquet_table_survey(MemPool *pool, const Location *location, Oid role,
								   const char *table_name);

/* The files as they are now. The relation is the table, or its front. Checks the role's rights. */
TableVersion *parquet_table_open(MemPool *pool, const Location *location, Oid role,
								 Relation relation);

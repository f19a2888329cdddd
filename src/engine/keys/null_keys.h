/* Whether another engine has left nulls in what identifies a table's rows. */
#pragma once

#include "engine/version/version.h"

/* For a column of keys->unique. Goes by folder names and footers, and says true when in doubt. */
bool key_column_may_be_null(MemPool *pool, const TableVersion *version, const char *name);

/* Which schema a table has after a run of commits. */
#pragma once

#include "engine/version/version.h"

/* Sets the schema of a version that has its config and its groups. */
void version_find_schema(MemPool *scratch, TableVersion *version, const History *history);

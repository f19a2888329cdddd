/* Which schema a table has after a run of commits. */
#pragma once

#include "engine/version.h"

/* Sets the schema of a version that has its config and its groups. */
void version_find_schema(MemPool *scratch, TableVersion *version, const History *history);

/* The schema that a commit gives the table, as Avro; NULL if it leaves that as it was. */
const char *commit_table_schema(const CommitMetadata *metadata);

/* Building a table's record index while writes go on. src/index/README.md says why that is safe. */
#pragma once

#include "pg/services/service.h"

/*
 * SERVICE_NOW builds it anew from the base files. SERVICE_IF_DUE builds one that is missing, has
 * been found damaged, or is behind another engine's commits. Returns whether it stored one.
 */
bool reindexer_run(const ServiceTable *table, ServiceMode mode);

/*
 * For a service that holds LOCATION_REWRITER and LOCATION_CLEANER: builds it anew, and removes
 * every key that earlier states have stored.
 */
void reindexer_replace_all(MemPool *pool, const TableOptions *options);

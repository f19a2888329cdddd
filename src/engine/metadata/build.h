/* Giving a table a metadata table, which is drafted while writes go on. README.md has the steps. */
#pragma once

#include "engine/services/service_lock.h"

/*
 * In the cleaner's role. Takes Hudi's lock only to catch up. True if the table then has one, and
 * false if another engine's work or a change of the columns stood in the way.
 */
bool metadata_build(MemPool *pool, const Service *service);

/*
 * Under Hudi's lock, for a table so small that a commit hardly notices. Else it does nothing.
 * Returns the config as it is then.
 */
const TableConfig *metadata_build_if_small(MemPool *pool, const TableConfig *config);

/*
 * Where a service of the cleaner's role keeps the files that it is not yet ready to put in place.
 */
const char *metadata_drafts_folder(MemPool *pool, const Service *service);

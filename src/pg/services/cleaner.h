/* Cleaning a table, with regard to all that this cluster may still read. */
#pragma once

#include "engine/services/clean.h"

/*
 * For a transaction that has locked the foreign table, on a primary. No rollback undoes it. While
 * another process cleans the location, it waits or does nothing.
 */
CleanResult cleaner_run(Oid foreign_relid, bool waits);

/* Releases Hudi's lock if a cleaner has died holding it. Quick, and never waits. */
void cleaner_recover(MemPool *pool, const char *location);

/* Building the record index from the base files. */
#pragma once

#include "engine/version_index.h"

/* Stores a state for this version, which has to be opened again to use it. Fails on a duplicate
 * key. */
void reindex_version(MemPool *pool, const TableVersion *version);

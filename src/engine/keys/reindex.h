/* Making a state of the index from the base files. */
#pragma once

#include "engine/keys/version_index.h"

/* Each stores a state for the version, which has to be opened again to use it. */

/* Reads the keys of every file. */
void reindex_version(MemPool *pool, const TableVersion *version, IndexChoice choice);

/* Reads those of the files that an earlier state does not describe. */
void index_catch_up(MemPool *pool, const TableVersion *version, IndexChoice choice);

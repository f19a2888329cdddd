/* Making a state of the index from the base files. */
#pragma once

#include "engine/keys/index_fit.h"
#include "engine/keys/version_index.h"

/* These two store a state in a new lineage. The version has to be opened again to use it. */

/* Reads the keys of the files that no earlier state describes. */
void index_catch_up(MemPool *pool, const TableVersion *version, IndexChoice choice);

/*
 * Reads nothing, and stores no keys. The rows that fit `base`, if it has an index, keep their
 * RowIds unless the groups are renumbered.
 */
void index_number_rows(MemPool *pool, const TableVersion *version, IndexFit base);

/*
 * The stored state with this kind of keys in which the most rows fit. Without an index if there is
 * none.
 */
IndexFit index_best_fit(MemPool *pool, const TableVersion *version, IndexChoice choice);

/*
 * Stores a state as `name` for a version that need not exist yet, with keys if `base` has them. It
 * may keep the lineage only if `base` is the head's own state.
 */
void index_store_beyond_fit(MemPool *pool, const TableVersion *version, IndexFit base,
							InstantTime name, bool keeps_lineage);

void require_keys_in_bucket(MemPool *pool, const TableVersion *version, uint32_t position);

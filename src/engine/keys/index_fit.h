/* How much of a stored state of the index still holds for a version's files. */
#pragma once

#include "engine/version/version.h"

#define NO_GROUP UINT32_MAX

typedef struct IndexFit
{
	RecordIndex *index;
	uint32_t *positions; /* of each of its groups in the version's; NO_GROUP if retired or stale */
	uint64_t rows;       /* of the groups that fit */
	bool is_whole;       /* it describes all the version's files, and no others */
} IndexFit;

/*
 * Opens a state in `pool` and compares it with the version. The index is derived data, so a state
 * that is damaged counts as one that is missing: `index` is then NULL. The name may be empty.
 */
IndexFit index_fit_of(MemPool *pool, MemPool *scratch, const TableVersion *version,
					  const History *history, InstantTime name);

/* The same for one that is open already. */
IndexFit index_fit_of_open(MemPool *scratch, const TableVersion *version, const History *history,
						   RecordIndex *index);

/* The state that the commit of ours that completed last names; empty if there is none. */
InstantTime last_named_state(const History *history);

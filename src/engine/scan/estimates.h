/* How many rows a scan will meet, for the planner. */
#pragma once

#include "engine/changes/change_set.h"
#include "engine/scan/predicate.h"

/* Stored and pending rows, with no regard to pending deletes. `changes` may be NULL. */
uint64_t view_scan_estimate_rows(const TableVersion *version, const ChangeSet *changes);

/*
 * About what share of the stored rows is left after partitions, files and row groups are ruled out.
 * It reads a few footers, and passes over any that it cannot read.
 */
double pruning_estimate_share(MemPool *pool, const TableVersion *version,
							  const Predicate *predicates, int count);

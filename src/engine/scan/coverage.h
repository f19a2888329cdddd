/* Telling from statistics alone whether predicates take in all rows of a file, or none. */
#pragma once

#include "engine/scan/predicate.h"
#include "engine/version/version.h"

/* What holds for two sets of rows together. */
static inline Coverage
coverage_of_both(Coverage a, Coverage b)
{
	return a == b ? a : COVERS_UNKNOWN;
}

/* For a group that has rows. Reads only the file's footer. */
Coverage file_coverage(MemPool *pool, const TableVersion *version, uint32_t group,
					   const Predicate *predicates, int count);

/* With its logs merged, which reads no values but those that decide the merge. */
uint64_t group_row_count(MemPool *pool, const TableVersion *version, uint32_t group);

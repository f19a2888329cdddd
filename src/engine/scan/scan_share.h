/*
 * Dividing a scan among threads or processes. Each goes through the same file groups in the same
 * order, and reads the row groups that it is the first to claim.
 */
#pragma once

#include <stdatomic.h>

#include "engine/version/version.h"

typedef struct GroupList
{
	uint32_t *groups;
	uint32_t count;
} GroupList;

/* Starts as zero. It holds no pointer, and so may lie in shared memory. */
typedef struct ScanShare
{
	_Atomic uint64_t next; /* the first that is free: a place in the order, above a row group */
} ScanShare;

/*
 * The groups that have files, the largest first. Group numbers come from the record index, but this
 * order is the same for all who see the same commits.
 */
GroupList scan_share_order(MemPool *pool, const TableVersion *version);

/* Claims come in order. The last of a file group takes all that is left of it, if only its end. */
bool scan_share_claim(ScanShare *share, uint32_t place, int row_group, bool is_last);

/* Whether some row group at that place is still free. */
bool scan_share_has_more(const ScanShare *share, uint32_t place);

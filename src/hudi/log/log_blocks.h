/* Which blocks of a file slice's logs count, and in what order. */
#pragma once

#include "hudi/log/log_file.h"

/*
 * The data and delete blocks of committed writes, in the order of merging. What failed writes left
 * behind is passed over, torn or whole; damage to a committed write is an error.
 */
LogBlocks log_blocks_to_merge(MemPool *pool, const FileSlice *slice,
							  const CommittedWrites *committed);

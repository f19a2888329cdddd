/* Adding a commit's logs to file slices, at a cost that does not grow with those that they have. */
#pragma once

#include "hudi/timeline/file_slices.h"

typedef struct SliceGrowth SliceGrowth;

/* Changes the slices in place. Copies of them stay as they were, until the pool ends. */
SliceGrowth *slice_growth_begin(MemPool *pool, FileSlices files);

/*
 * For the commit that follows all that the slices have. False, perhaps halfway, unless it wrote
 * only logs of ours, each the last of a live slice.
 */
bool slice_growth_add(SliceGrowth *growth, const TableConfig *config, const Commit *commit);

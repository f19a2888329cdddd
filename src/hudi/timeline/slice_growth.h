/* Adding a commit's files to file slices, at a cost that does not grow with their logs. */
#pragma once

#include "hudi/timeline/file_slices.h"

typedef struct SliceGrowth SliceGrowth;

/* Changes the slices in place. Copies of them stay as they were, until the pool ends. */
SliceGrowth *slice_growth_begin(MemPool *pool, FileSlices files);

/*
 * For the commit that follows all that the slices have. False, perhaps halfway, unless it is a
 * write of ours, and each file is a slice's last log, or the base file of a group without logs.
 */
bool slice_growth_add(SliceGrowth *growth, const TableConfig *config, const Commit *commit);

/* A new group moves them. */
FileSlices slice_growth_files(const SliceGrowth *growth);

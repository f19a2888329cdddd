/* Testing a predicate on a window's column: each entry of a dictionary once, or else each value. */
#pragma once

#include "base/column_run.h"
#include "engine/scan/predicate.h"

typedef struct VectorFilter VectorFilter;

/* It borrows the predicate, which must not change. */
VectorFilter *vector_filter_create(MemPool *pool, const Predicate *predicate);

/* Drops the rows that do not satisfy the predicate. */
void vector_filter_apply(VectorFilter *filter, const ColumnRun *run, Selection *selection);

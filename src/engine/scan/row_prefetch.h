/*
 * Stored values for a batch of rows that are asked for in any order. A column is read when it is
 * first needed, for the whole batch and in file order, so that each page is decoded once.
 */
#pragma once

#include "engine/scan/view.h"

#define POSITION_BITS 17
#define MOST_PREFETCHED_ROWS ((uint32_t) 1 << POSITION_BITS)

typedef struct RowPrefetch RowPrefetch;

RowPrefetch *row_prefetch_create(MemPool *pool, TableVersion *version);

/* Replaces the batch. `ids` must last as long as it does. */
void row_prefetch_expect(RowPrefetch *prefetch, const RowId *ids, uint32_t count);

/* view_read_row(), which is quick if the row is the one expected at `position`. */
void row_prefetch_read(RowPrefetch *prefetch, const TableView *view, uint32_t position, RowId id,
					   const ColumnList *columns, Cell *row);

/* Reading those rows of a file slice that are not known to be the same in another. */
#pragma once

#include "engine/feed/slice_diff.h"

typedef struct SliceRows SliceRows;

/* Called with a cell for each column of the schema. They last until it returns. */
typedef void (*RowSink)(void *arg, const Cell *row);

/* Merges the slice's logs. `columns` must outlive the result. */
SliceRows *slice_rows_open(MemPool *pool, const KeyLayout *keys, const ColumnList *columns,
						   const FileSlice *slice, DiffSide side);

/* Leaves out of both the rows of base files that they share. Some may remain. */
void slice_rows_omit_shared(SliceRows *before, SliceRows *after);

void slice_rows_read(SliceRows *rows, RowSink sink, void *arg);

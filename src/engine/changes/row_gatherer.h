/*
 * Turning encoded rows into column vectors. Rows that have the same columns wait, and are then
 * taken apart a column at a time, which is several times quicker than a row at a time.
 */
#pragma once

#include "base/vector.h"
#include "engine/changes/row_encoding.h"

typedef struct RowGatherer RowGatherer;

/* There is a vector for each column of the schema. */
RowGatherer *row_gatherer_create(MemPool *pool, Vector *vectors, int column_count);

/* False, taking nothing, if the waiting rows must be flushed first. */
bool row_gatherer_try_add(RowGatherer *gatherer, Slice encoded);

uint32_t row_gatherer_waiting_rows(const RowGatherer *gatherer);

/* No less than the next flush returns. */
size_t row_gatherer_waiting_bytes(const RowGatherer *gatherer);

/* Those of the waiting rows. */
const ColumnList *row_gatherer_columns(const RowGatherer *gatherer);

/* Appends the waiting rows. Returns the bytes of their values, which count at least 1 each. */
size_t row_gatherer_flush(RowGatherer *gatherer);

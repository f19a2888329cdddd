/*
 * The rows of a scan, kept by the hash of some columns, for a query that scans a table again and
 * again for other values of them. What exceeds the work memory goes to a temporary file.
 */
#pragma once

#include "engine/scan/scan.h"

/* Whether equal values of the type have equal bytes. */
bool kept_rows_can_hash(ValueType type);

/* Runs the scan, and keeps its columns. The `keys` are among them, and must outlive the result. */
KeptRows *kept_rows_gather(MemPool *pool, const TableView *view, const ScanRequest *request,
						   const ColumnList *keys);

/* Starts a search. The predicates include, for each key, an equality with at most one value. */
void kept_rows_seek(KeptRows *kept, const Predicate *predicates, int count);

/*
 * Sets the cells of the next row that may have those values, in the scan's order. They last until
 * the next call. False at the end.
 */
bool kept_rows_next(KeptRows *kept, Cell *row);

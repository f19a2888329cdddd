/*
 * Reading a row group in windows: runs of rows that lie within one page of every column. A page is
 * decoded only when its column is asked for.
 */
#pragma once

#include "engine/scan/scan.h"

typedef struct RowGroupScan RowGroupScan;

/* It borrows the request. */
RowGroupScan *row_group_scan_create(MemPool *pool, const TableSchema *schema,
									const ScanRequest *request);

void row_group_scan_open(RowGroupScan *scan, const BaseFile *file, int row_group);

/* Does nothing if none is open. Call it before the file is closed. */
void row_group_scan_close(RowGroupScan *scan);

/* Starts a window at a row of the row group, and returns its length. Rows must rise. */
uint32_t row_group_scan_place(RowGroupScan *scan, uint32_t row);

/* Whether statistics leave it open that a row of the window satisfies the predicates. */
bool row_group_scan_may_match(RowGroupScan *scan);

/* After that, drops the rows that do not. */
void row_group_scan_filter(RowGroupScan *scan, Selection *selection);

/* By its position in the request. It lasts until the next window. */
ColumnRun row_group_scan_column(RowGroupScan *scan, int position);

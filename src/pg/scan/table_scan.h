/* A ForeignScan that reads through its table, for tuples or for an aggregation above it. */
#pragma once

#include "engine/aggregate/grouping.h"
#include "pg/scan/read_state.h"

/* In the current memory context, and in the state's pool. */
TableScan *table_scan_create(ReadState *state);

const ColumnList *table_scan_columns(const TableScan *scan);

/* These two are called in the node's per-tuple memory. The second fills its scan slot. */
void table_scan_start(TableScan *scan);
bool table_scan_next(TableScan *scan, RowId *id);

/*
 * Starts, and groups the rows on up to `threads` threads. The request's scans and `narrow` are
 * filled in here. The grouping lasts until the next start.
 */
Grouping *table_scan_start_grouping(TableScan *scan, GroupingRequest *request, int threads);

/* Brings the node's counts up to date. */
void table_scan_tally(TableScan *scan);

bool table_scan_keeps_rows(const TableScan *scan);

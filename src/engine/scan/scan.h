/*
 * Reading a table as one statement sees it, in windows of column vectors: the stored rows in file
 * order with the transaction's changes applied, and then its pending rows.
 *
 * A scan keeps one file open, and one decoded page of each column. It holds the records of one
 * slice's logs too, spilling what exceeds the work memory.
 */
#pragma once

#include "base/column_run.h"
#include "engine/scan/log_merge.h"
#include "engine/scan/predicate.h"
#include "engine/scan/scan_share.h"
#include "engine/scan/view.h"

typedef struct SkipCount
{
	uint64_t read;
	uint64_t skipped;
} SkipCount;

/* Row groups are counted within files that are read, and pages within such row groups. */
typedef struct ScanCounters
{
	SkipCount files; /* a base file and its logs count as one */
	LogCounters logs;
	SkipCount row_groups;
	SkipCount pages;        /* of the requested columns */
	uint64_t rows_rejected; /* by a predicate, after statistics had let them through */
} ScanCounters;

void scan_counters_add(ScanCounters *to, const ScanCounters *from);

typedef struct KeptRows KeptRows;

/* What this points to must outlive the scan. */
typedef struct ScanRequest
{
	ColumnList columns;
	const Predicate *predicates; /* on requested columns; a row must satisfy them all */
	int predicate_count;
	const GroupList *only; /* the file groups to read, in that order; NULL for all */
	ScanShare *share;      /* or NULL. All who share read the same `only`, and have no changes */
	KeptRows *kept;        /* if set, rows come from its current search alone, without RowIds */
	size_t log_memory;     /* for one slice's logs; 0 for all the work memory */
	bool with_row_ids;
	bool is_write_target;   /* of an UPDATE or DELETE */
	ScanCounters *counters; /* added to */
} ScanRequest;

typedef struct ScanBatch
{
	uint32_t count;
	Vector *columns;      /* in the order of the request */
	const RowId *row_ids; /* if requested */
} ScanBatch;

typedef struct ViewScan ViewScan;

/* A row with room for the view's changes, whose base may have more columns than its version. */
Cell *view_scan_cells(MemPool *pool, const TableView *view);

ViewScan *view_scan_open(MemPool *pool, const TableView *view, const ScanRequest *request);

/*
 * The rows of the next window that satisfy the predicates: at least one, or NULL at the end. The
 * caller may drop some. The window borrows nothing from the change set, which may grow meanwhile.
 */
Selection *view_scan_next_window(ViewScan *scan);

/* A column of that window, by its position in the request. Its page is decoded only now. */
ColumnRun view_scan_column(ViewScan *scan, int position);

/* By the window's rows, if they were requested. */
const RowId *view_scan_row_ids(const ViewScan *scan);

/* The next window as a copy of its selected rows, which lasts until the next call. */
const ScanBatch *view_scan_next(ViewScan *scan);

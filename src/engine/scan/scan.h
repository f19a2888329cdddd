/*
 * Reading a table as one statement sees it, in batches of column vectors: the stored rows in file
 * order with the transaction's changes applied, and then its pending rows.
 *
 * A scan keeps one file open, and one decoded page of each column. It holds the records of one
 * slice's logs too, spilling what exceeds the work memory.
 */
#pragma once

#include "engine/scan/log_merge.h"
#include "engine/scan/predicate.h"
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

typedef struct GroupList
{
	uint32_t *groups;
	uint32_t count;
} GroupList;

/* What this points to must outlive the scan. */
typedef struct ScanRequest
{
	ColumnList columns;
	const Predicate *predicates; /* on requested columns; a row must satisfy them all */
	int predicate_count;
	const GroupList *only; /* the file groups to read, in that order; NULL for all */
	bool with_row_ids;
	bool is_write_target;   /* of an UPDATE or DELETE */
	ScanCounters *counters; /* added to */
} ScanRequest;

typedef struct ScanBatch
{
	uint32_t count;
	Vector *columns; /* in the order of the request */
	RowId *row_ids;  /* if requested */
} ScanBatch;

typedef struct ViewScan ViewScan;

/* Stored and pending rows, with no regard to pending deletes. `changes` may be NULL. */
uint64_t view_scan_estimate_rows(const TableVersion *version, const ChangeSet *changes);

/* A row with room for the view's changes, whose base may have more columns than its version. */
Cell *view_scan_cells(MemPool *pool, const TableView *view);

ViewScan *view_scan_open(MemPool *pool, const TableView *view, const ScanRequest *request);

/*
 * At least one row, or NULL at the end. The batch is a copy that lasts until the next call, so the
 * caller may add to the change set meanwhile.
 */
const ScanBatch *view_scan_next(ViewScan *scan);

/*
 * Grouping a scan's rows by the bytes of some columns, and aggregating each group.
 *
 * The results are partial: a group comes once from each thread, and again whenever memory has run
 * out. Whoever combines them can also unite groups whose bytes differ, such as a float's two zeros.
 */
#pragma once

#include "engine/aggregate/accumulator.h"

/* What this points to must outlive the grouping. */
typedef struct GroupingRequest
{
	ColumnList keys; /* positions in the scan's request */
	const Aggregate *aggregates;
	int aggregate_count;
	size_t memory; /* for each scan's groups */

	/* Scans that share a table, each for a thread. */
	ViewScan **scans;
	int scan_count;

	/* May drop rows of a window. It needs a single scan, and may then call the host. Or NULL. */
	void (*narrow)(void *arg, Selection *selection);
	void *arg;
} GroupingRequest;

typedef struct PartialGroup
{
	Cell *keys;
	const Accumulated **results; /* of each aggregate */
} PartialGroup;

typedef struct Grouping Grouping;

Grouping *grouping_open(MemPool *pool, const GroupingRequest *request);

/* A group of at least one row, which lasts until the next call. NULL at the end. */
const PartialGroup *grouping_next(Grouping *grouping);

/* How many rows have gone into groups so far. */
uint64_t grouping_row_count(const Grouping *grouping);

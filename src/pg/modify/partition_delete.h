/* Deleting whole partitions without reading their rows. */
#pragma once

#include "pg/modify/row_writer.h"

typedef struct DroppedRows
{
	uint64 count;
	bool are_all; /* no other row qualifies, so the plan need not run */
} DroppedRows;

/*
 * For a DELETE that has no use for the old rows, and no volatile function. If `plan` is a scan
 * whose conditions name only partition columns, this drops the partitions that they take in whole.
 * The plan finds the rest.
 */
DroppedRows drop_covered_partitions(RowWriter *writer, PlanState *plan);

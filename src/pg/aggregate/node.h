/*
 * HudiAggregate: a partial aggregation on the vectors of the ForeignScan beneath it, which then
 * forms no tuples. A Finalize Aggregate above it unites the groups, and evaluates all the rest.
 *
 * Its custom_scan_tlist has the columns to group by, and after them the partial aggregates.
 */
#pragma once

#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

extern const CustomScanMethods aggregate_plan_methods;

void aggregate_node_register(void);

/* How many threads a node may use at most, the backend's own included. */
int aggregate_threads(void);

void hudiGetForeignUpperPaths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
							  RelOptInfo *output, void *extra);

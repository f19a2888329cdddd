/* The paths that read through a table. */
#pragma once

#include "pg/scan/planned_table.h"

/* Those of the RestrictInfos that a scan turns into predicates. */
List *scan_conditions(PlannerInfo *root, RelOptInfo *rel, List *filter);

/* Whether a scan can evaluate the RestrictInfos on its columns, without a tuple. */
bool scan_filters_early(RelOptInfo *rel, List *filter);

double scan_estimate_unpruned_rows(PlannerInfo *root, RelOptInfo *rel, const TableVersion *version);

/* How many parallel workers a scan is worth; perhaps none. */
int scan_parallel_workers(RelOptInfo *rel);

/*
 * With values from the `outer` relations, and for one process's share of the rows if there are
 * workers. It may leave out forming tuples.
 */
ForeignPath *scan_path_create(PlannerInfo *root, RelOptInfo *rel, Relids outer, int workers,
							  bool forms_tuples);

/* Plain, parallel, and as the inner side of nested loops. */
void add_scan_paths(PlannerInfo *root, RelOptInfo *rel);

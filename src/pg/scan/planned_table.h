/* What the planner knows of a table, and the paths that read through it. */
#pragma once

#include "engine/version/version.h"
#include "pg/scan/callbacks.h"
#include "pg/scan/condition.h"
#include "pg/scan/cost.h"

/* A RelOptInfo's fdw_private. */
typedef struct PlannedTable
{
	const TableBinding *binding;
	List *key;        /* attribute numbers; NIL if there can be no lookups */
	List *folder_key; /* those that stand for a time folder, in which a row's time may differ */
	double page_rows;
	double row_bytes;
	bool reads_keys;       /* lookups read keys from files, for want of a record index */
	double searched_files; /* how many sets of files the keys are spread over */
	bool needs_no_scan; /* the query asks for one key, which the index finds in a small part of the
						   table */
	double unpruned_rows; /* that a scan has to look at */
} PlannedTable;

/* Whether the clause is a condition that may be tested before all others. */
bool usable_condition(PlannerInfo *root, RelOptInfo *rel, RestrictInfo *clause,
					  Condition *condition);

/* The restrictions, and the join clauses that a path can enforce with values from `outer`. */
List *clauses_given(PlannerInfo *root, RelOptInfo *rel, Relids outer);

/* Those of the RestrictInfos that a scan turns into predicates. */
List *scan_conditions(PlannerInfo *root, RelOptInfo *rel, List *filter);

/* Whether a scan can evaluate the RestrictInfos on its columns, without a tuple. */
bool scan_filters_early(RelOptInfo *rel, List *filter);

double scan_estimate_unpruned_rows(PlannerInfo *root, RelOptInfo *rel, const TableVersion *version);

/* 0 if ANALYZE found the rows in the column's order, up to 1 if in none or if it has not run. */
double column_disorder(PlannerInfo *root, RelOptInfo *rel, AttrNumber attribute);

/* How many parallel workers a scan is worth; perhaps none. */
int scan_parallel_workers(RelOptInfo *rel);

/*
 * With values from the `outer` relations, and for one process's share of the rows if there are
 * workers. It may leave out forming tuples.
 */
ForeignPath *scan_path_create(PlannerInfo *root, RelOptInfo *rel, Relids outer, int workers,
							  bool forms_tuples);

/* The attribute numbers of the table's columns in the expressions; 0 stands for the whole row. */
List *attributes_in(RelOptInfo *rel, List *expressions);

/* What the planner knows of a table, and what the query asks of it. */
#pragma once

#include "engine/version/version.h"
#include "pg/scan/callbacks.h"
#include "pg/scan/condition.h"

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
	bool needs_no_scan;    /* a lookup beats any */
	double unpruned_rows;  /* that a scan has to look at */
} PlannedTable;

/* Whether the clause is a condition that may be tested before all others. */
bool usable_condition(PlannerInfo *root, RelOptInfo *rel, RestrictInfo *clause,
					  Condition *condition);

/* The same, for an equality between that attribute and a value or an array of them. */
bool is_equality_on(PlannerInfo *root, RelOptInfo *rel, RestrictInfo *clause, int attribute,
					Condition *condition);

/* What the query needs of the table, given the RestrictInfos that the node evaluates. Palloc'd. */
ScanPlan *plan_attributes(RelOptInfo *rel, List *filter);

/* The restrictions, and the join clauses that a path can enforce with values from `outer`. */
List *clauses_given(PlannerInfo *root, RelOptInfo *rel, Relids outer);

/* 0 if ANALYZE found the rows in the column's order, up to 1 if in none or if it has not run. */
double column_disorder(PlannerInfo *root, RelOptInfo *rel, AttrNumber attribute);

/* The attribute numbers of the table's columns in the expressions; 0 stands for the whole row. */
List *attributes_in(RelOptInfo *rel, List *expressions);

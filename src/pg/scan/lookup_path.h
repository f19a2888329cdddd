/* The paths that fetch rows by key. */
#pragma once

#include "engine/keys/version_index.h"
#include "pg/scan/planned_table.h"

/* Equalities that cover the key. A ForeignPath is a lookup if it has some as its fdw_private. */
typedef struct KeyMatch
{
	List *clauses; /* RestrictInfos, in the key's order */
	List *decided; /* those of them that every row found satisfies */
	double keys;   /* how many they are expected to give */
	bool has_array;
} KeyMatch;

/* Sets the table's key, and what finding one takes. It must have its binding. */
void describe_lookups(PlannedTable *table, const TableVersion *version, IndexChoice choice,
					  bool is_written);

/* False unless the RestrictInfos have an equality for every column of the key. */
bool match_key(PlannerInfo *root, RelOptInfo *rel, List *clauses, KeyMatch *match);

/* Whether the query asks for one key, which is found in a small part of the table. */
bool lookup_beats_any_scan(PlannerInfo *root, RelOptInfo *rel);

/* With the query's own clauses, and as the inner side of nested loops. */
void add_lookup_paths(PlannerInfo *root, RelOptInfo *rel);

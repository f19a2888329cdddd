/* The sets of outer relations from which a join could give a table's columns their values. */
#pragma once

#include "nodes/pathnodes.h"

/* Widens each set of outer relations in every way that gives the attribute a value. */
List *supply_attribute(PlannerInfo *root, RelOptInfo *rel, List *sets, int attribute);

/* Leaves the list as it is if it has the set, or too many. */
List *append_unique_relids(List *sets, Relids relids);

/*
 * The join by which MERGE, UPDATE and DELETE find their rows. It does the work of a nested loop
 * over key lookups, but probes the index for many rows at a time, which hides the cache misses.
 */
#pragma once

#include "nodes/plannodes.h"

void key_join_register(void);

/*
 * For a finished plan that joins to lookups in `target` and takes only the ctid from them, a node
 * to run in its place; else the plan itself. The node reads ahead, and cannot do EvalPlanQual.
 */
Plan *key_join_plan(Plan *plan, Index target);

/* Finding the data files that no version from the horizon on reads, and no savepoint. */
#pragma once

#include "engine/services/clean_horizon.h"
#include "hudi/timeline/clean_instant.h"

typedef struct CleanPlanner CleanPlanner;

/* All that the commits up to `since`, which may be empty, superseded is known to be gone. */
CleanPlanner *planner_create(MemPool *pool, const CleanHorizon *horizon, InstantTime since);

/* The next partition that may have such files, or NULL. */
const char *planner_next_partition(CleanPlanner *planner);

/*
 * Appends them to the plan, whose memory is the pool's. Returns whether no data file will be left.
 */
bool planner_add_partition(CleanPlanner *planner, MemPool *pool, const char *partition,
						   CleanPlan *plan);

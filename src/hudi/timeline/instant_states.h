/* The files that mark an instant's states, taken together. */
#pragma once

#include "hudi/timeline/timeline.h"

/*
 * The instant as it was in that state or an earlier one. A compaction or a clustering has another
 * action until it completes, which only its files tell.
 */
Instant instant_in_state(MemPool *pool, const TableConfig *config, const Instant *instant,
						 InstantState state);

/* Removes the file of one state, with Hadoop's checksum. Not durable. */
void instant_remove_state(MemPool *pool, const TableConfig *config, const Instant *instant,
						  InstantState state);

/* The same for the requested and the inflight state, and any markers that Hudi has left. */
void instant_remove_beginnings(MemPool *pool, const TableConfig *config, const Instant *instant);

/* Where the archive ends and the timeline begins. Spark's archiving may step over savepoints. */
#pragma once

#include "engine/version/history.h"

/* Every archived commit precedes this one. NULL if no commit has completed. */
const Instant *oldest_unarchived(const Timeline *timeline);

/* Goes back from that one over the savepoints that are sure to have no gap behind them. */
const Instant *first_without_gap(MemPool *pool, const TableConfig *config, const History *history,
								 const Instant *oldest);

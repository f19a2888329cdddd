/* What a restore undoes, and whether it can. */
#pragma once

#include "engine/feed/commit_order.h"
#include "hudi/timeline/restore_instant.h"

/* The writes to undo, finished or not. Fails, with the cause, if the restore is not possible. */
Timeline restore_plan(MemPool *pool, const CommitOrder *order, InstantTime savepoint);

/* Their files, by partition. Lists every data folder. */
UndoneFiles restore_find_files(MemPool *pool, const TableConfig *config, Timeline undone);

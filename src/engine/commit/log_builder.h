/* Writing the next log of one file group. */
#pragma once

#include "engine/commit/log_plan.h"

/* Once the fates are decided, and before any log is written. */
void choose_record_shapes(MemPool *pool, LogPlan *plan);

/* For a group whose fate it is. The file is not yet durable. Safe on any thread. */
WrittenFile *write_log(MemPool *result_pool, const LogPlan *plan, uint32_t group);

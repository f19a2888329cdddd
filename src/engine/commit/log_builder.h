/* Writing the next log of one file group. */
#pragma once

#include "engine/commit/log_plan.h"

/* Once the fates are decided, and before any log is written. */
void choose_record_shapes(MemPool *pool, LogPlan *plan);

/* For a group whose fate it is. The file is not yet durable. Safe on any thread. */
WrittenFile *write_log(MemPool *result_pool, const LogPlan *plan, uint32_t group);

/* Has no columns if the table gets no logs. */
RecordShape shape_of_whole_records(MemPool *pool, const LogPlan *plan);

/* The same as write_log(), for a bucket that has no group yet. */
WrittenFile *write_first_log(MemPool *result_pool, const LogPlan *plan, const GroupPlan *group,
							 const char *partition, uint32_t bucket);

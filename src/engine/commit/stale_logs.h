/*
 * At version 6, Hudi 1.x gives a log to the newest base file that is not later than the completion
 * of the instant in its name. So the logs that are named for a pending compaction would follow a
 * base file that a writer has folded them into, and would count twice.
 */
#pragma once

#include "engine/commit/log_plan.h"

/*
 * For a group that the commit rewrites: a log of commands that roll such logs back, or NULL if it
 * has none. Not yet durable.
 */
WrittenFile *cancel_stale_logs(MemPool *result_pool, const LogPlan *plan, uint32_t group);

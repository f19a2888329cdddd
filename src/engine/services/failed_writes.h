/*
 * Rolling back the writes of other engines that have died. src/pg/services/README.md says why that
 * is safe. The host sees to it that a cluster makes only one of these calls at a time for a table.
 */
#pragma once

#include "engine/services/service_lock.h"

/* Whether either call below has work. It changes nothing, and so can be made at any time. */
bool failed_writes_exist(MemPool *pool, const Service *service, int64_t milliseconds);

/* Finishes a rollback that this cluster has begun. Returns whether there was one. */
bool failed_write_finish(MemPool *pool, const Service *service);

/*
 * Rolls back the first write whose heartbeat has been silent for that long. Empty if there is none.
 */
InstantTime failed_write_roll_back(MemPool *pool, const Service *service, int64_t milliseconds);

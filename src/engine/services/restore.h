/*
 * Taking a table back to a savepoint. README.md has the protocol. The host keeps its own writers
 * out during these calls, and for restore_begin() its services too.
 */
#pragma once

#include "engine/services/service_lock.h"

#define ROLE_RESTORER "restorer"

/* Readers see the savepoint's version once this returns. False if they did before. */
bool restore_begin(MemPool *pool, const Service *service, InstantTime savepoint);

/* Whether this cluster may have left one unfinished. Quick. */
bool restore_is_begun(MemPool *pool, const char *location, uint64_t cluster);

/*
 * Removes what it has undone, and completes it. It can be interrupted and repeated. Without the
 * declared `lock_folder`, it takes the one that the restore began with, if that is under the root.
 */
void restore_finish(MemPool *pool, const TableConfig *config, uint64_t cluster,
					const char *lock_folder);

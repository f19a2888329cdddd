/* Savepoints, which keep one version from the cleaner. The caller has the cleaner's role. */
#pragma once

#include "engine/feed/commit_order.h"
#include "engine/services/service_lock.h"

/* The commit that stands for the newest version. Fails if there is none. */
InstantTime savepoint_newest_commit(const CommitOrder *order);

/* False if it exists already. Fails unless the time is a commit's whose files are all there. */
bool savepoint_create(MemPool *pool, const Service *service, const CommitOrder *order,
					  InstantTime time, const char *user);

void savepoint_drop(MemPool *pool, const Service *service, InstantTime time);

/* Fails if the timeline has no completed savepoint at that time. */
void savepoint_require(const TableConfig *config, const Timeline *timeline, InstantTime time);

/* The commits that a restore to this one keeps. Fails unless it is on the timeline. */
CommittedWrites savepoint_version(MemPool *pool, const CommitOrder *order, InstantTime time);

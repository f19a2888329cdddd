/* Finishing or undoing the commits that a crash, or a failure to publish, left unfinished. */
#pragma once

#include "engine/commit/pending.h"

/* What a commit that shares the writer's lock holds LOCATION_LIVE_COMMIT on. */
const char *commit_lock_name(MemPool *pool, const char *location, CommitOwner owner);

/*
 * The caller holds the writer's lock, or shares it and holds the gate. So an owner in this cluster
 * has ended unless it has that lock. A commit whose owner is not this database is left alone, and
 * reported at `level`. Returns the time of the oldest commit that is live, or an empty one.
 */
InstantTime recover_commits(MemPool *pool, const TableConfig *config, int level);

/* The same, and what services have left. Fails if the table is another server's; see fence.h. */
InstantTime recover_location(MemPool *pool, const char *location, int level);

/* For a worker. False if a writer keeps its lock for that many milliseconds. */
bool recover_idle_location(const char *location, int patience);

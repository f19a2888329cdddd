/* Finishing or undoing the commits that a crash, or a failure to publish, left unfinished. */
#pragma once

#include "base/pool.h"

/*
 * The caller holds the writer's lock, so every owner in this cluster has ended. A commit whose
 * owner is not this database is left alone, and reported at `level`. Fails if the table is another
 * server's; see fence.h.
 */
void recover_location(MemPool *pool, const char *location, int level);

/* For a worker. False if a writer keeps its lock for that many milliseconds. */
bool recover_idle_location(const char *location, int patience);

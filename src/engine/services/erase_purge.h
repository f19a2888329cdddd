/*
 * The part of an erasure that cannot be undone: removing all history before its boundary. Once
 * begun it is on record, and any later run of the cleaner can finish it. ERASING.md has the steps.
 */
#pragma once

#include "engine/services/erase_sweep.h"
#include "engine/services/service_lock.h"
#include "hudi/timeline/committed_writes.h"

/*
 * The instants of the savepoints before the boundary, or of all if that is empty, between commas.
 */
const char *purge_savepoints(MemPool *pool, const Timeline *timeline, InstantTime boundary);

/* These two give a reason not to go on, worded to follow "because", or else NULL. */

/* A write before the boundary that is not among those `known` when that was drawn. */
const char *purge_find_latecomer(MemPool *pool, const Timeline *timeline,
								 const CommittedWrites *known, InstantTime boundary);

const char *purge_begin(MemPool *pool, const Service *service, const Remainder *remainder,
						const CommittedWrites *known, bool drops_savepoints);

/* Quick. */
bool purge_is_unfinished(MemPool *pool, const char *location);

/* Removes all but folders. False, with the purge ended, if the table no longer has the boundary. */
bool purge_history(MemPool *pool, const Service *service, Sweep *sweep);

/*
 * Removes the emptied folders and ends the purge, unless a write is under way that may count on
 * one. If there are any, the host keeps its own commits out.
 */
bool purge_end(MemPool *pool, const Service *service, const Sweep *sweep);

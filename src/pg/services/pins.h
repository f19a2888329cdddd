/*
 * The oldest version of each table that a running transaction has read, in shared memory. The xmin
 * horizon cannot tell the cleaner that where commits are another engine's, or for time travel.
 */
#pragma once

#include "engine/services/clean_horizon.h"

/* Call it before reading the timeline, so that no clean comes between that and pins_add(). */
void pins_begin_read(const char *location);

/* Keeps the version, and all later ones, until the transaction ends. */
void pins_add(const char *location, const CommittedWrites *version);

/* Moves the horizon back to transactions' pins. Returns whether there are any. */
bool pins_apply(CleanHorizon *horizon, bool counts_own);

/* Whether another session's transaction has read the table. */
bool pins_are_held_by_others(const char *location);

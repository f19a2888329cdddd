/*
 * The fence that keeps a physical copy of the cluster from changing the original's tables. Such a
 * copy takes the original's commits and claims for its own, and knows nothing of their fate.
 * FENCE.md has the rules. Not for a server in recovery.
 */
#pragma once

#include "hudi/timeline/timeline.h"

#define FENCE_HINT                                                                                 \
	"If this server is to replace the other, stop that one and call hudi_take_over. See "          \
	"\"Copies of a server\" in the manual."

/* Why this server must change nothing in the folder, or NULL if it may. */
const char *fence_cause(const char *location);

void fence_require_open(const char *location);

/* Only whether the table has been taken over, for a commit that has passed the whole check. */
void fence_require_still_open(const char *location);

/* Whether the folder names a server of this cluster. */
bool fence_exists(const char *location);

/*
 * Opens the fence to this server, with all that the timeline has, and closes it to any other.
 * Durable, and no rollback undoes it.
 */
void fence_claim(const char *location);

/* The last commit that bears this cluster's name, if it has not made it; or empty. */
InstantTime fence_unknown_commit(const char *location);

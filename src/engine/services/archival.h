/*
 * Moving the oldest instants from the timeline to its archive. README.md has the protocol. It takes
 * turns with the cleaner, and has its role.
 */
#pragma once

#include "engine/services/clean_horizon.h"
#include "engine/services/service_lock.h"

typedef struct ArchivalLimits
{
	size_t kept_commits;   /* stay on the timeline in any case */
	size_t fewest_commits; /* are worth archiving */
} ArchivalLimits;

/*
 * The horizon's own commit stays. Then tidies the metadata table. Returns how many commits it has
 * archived.
 */
size_t archival_run(MemPool *pool, const Service *service, CleanHorizon horizon,
					ArchivalLimits limits);

/*
 * Removing the files that no retained version reads. README.md has the protocol. The host sees to
 * it that one cluster makes only one of these calls at a time for a table.
 */
#pragma once

#include "engine/services/clean_horizon.h"
#include "hudi/timeline/clean_instant.h"
#include "engine/services/service_lock.h"

typedef struct CleanRequest
{
	Service service;
	bool has_readers; /* whether any may have a state of the index open */

	/* It waits until it has passed so many commits, or the last clean is some minutes old. */
	size_t fewest_commits;
} CleanRequest;

typedef struct CleanResult
{
	uint64_t files_removed;
	InstantTime was_reached; /* as clean_reached(), before and after */
	InstantTime reached;
	bool has_emptied_partitions;
} CleanResult;

/* First finishes any clean of ours that was interrupted. */
CleanResult clean_run(MemPool *pool, const CleanRequest *request, const CleanHorizon *horizon);

/* Only that. Returns how many files it has removed. */
uint64_t clean_finish_interrupted(MemPool *pool, const CleanRequest *request,
								  const Timeline *timeline);

/* All that the commits up to this one superseded is gone, unless a savepoint has it. Or empty. */
InstantTime clean_reached(MemPool *pool, const CleanHorizon *horizon);

/* Leaves them for later while a write is under way. The host keeps its own commits out. */
void clean_remove_emptied_partitions(MemPool *pool, const CleanRequest *request);

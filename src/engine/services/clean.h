/*
 * Removing the files that no retained version reads. README.md has the protocol. The host sees to
 * it that one cluster makes only one of these calls at a time for a table.
 */
#pragma once

#include "engine/services/clean_horizon.h"
#include "engine/services/service_lock.h"

typedef struct CleanRequest
{
	Service service;
	bool has_readers; /* whether any may have a state of the index open */
} CleanRequest;

typedef struct CleanResult
{
	uint64_t files_removed;
	InstantTime last_superseder; /* a version that lacks a commit up to this may have lost files */
	bool has_emptied_partitions;
} CleanResult;

/* First finishes any clean of ours that was interrupted. */
CleanResult clean_run(MemPool *pool, const CleanRequest *request, const CleanHorizon *horizon);

/* Leaves them for later while a write is under way. The host keeps its own commits out. */
void clean_remove_emptied_partitions(MemPool *pool, const CleanRequest *request);

/*
 * Removing the files that no retained version reads. README.md has the protocol. The host sees to
 * it that one cluster makes only one of these calls at a time for a table.
 */
#pragma once

#include "engine/services/clean_horizon.h"

typedef struct CleanRequest
{
	const TableConfig *config;
	uint64_t cluster;
	const char *lock_folder; /* NULL for Hudi's default */
	bool drops_metadata_table;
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

/* Whether a cleaner of this cluster holds Hudi's lock, or may have died holding it. Quick. */
bool clean_has_claim(MemPool *pool, const char *location, uint64_t cluster);

/* Releases the lock of a cleaner that has died. */
void clean_release_claim(MemPool *pool, const TableConfig *config, uint64_t cluster);

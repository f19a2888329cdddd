/* Giving file groups their next base files, with the same rows, under a service's commit. */
#pragma once

#include "engine/commit/file_builder.h"
#include "engine/services/service_commit.h"

typedef struct Rewrite
{
	TableVersion *source;
	WrittenFile **files; /* their groups are the source's */
	size_t count;
} Rewrite;

/* A copy of the version that has just these slices, and no index. It lasts as long as the pool. */
TableVersion *version_of_slices(MemPool *pool, TableVersion *version, FileSlices slices);

/* Durably writes every group of `source`, none of which may be retired. Needs no lock. */
Rewrite rewrite_groups(const ServiceCommit *commit, TableVersion *source, WriteOptions options);

/* The statistics of the files, and the counts of pages. */
CommitMetadata rewrite_describe(MemPool *pool, const Rewrite *rewrite, const char *operation);

/*
 * Under the writer's lock: stores the state of the index that fits the head once the commit has
 * completed, and returns its name. Empty if the head has none. A group that a writer has rewritten
 * or dropped meanwhile stays as that writer left it.
 */
InstantTime rewrite_store_index(const ServiceCommit *commit, const Rewrite *rewrite,
								const TableVersion *head);

/* The timeline files of a clustering of ours. src/engine/services/CLUSTERING.md says why. */
#pragma once

#include "hudi/timeline/file_slices.h"

/* In the extraMetadata of a request that stands in for a plan. */
#define EXTRA_CLUSTERER "hudi_fdw.clusterer"

/* Slices of one partition whose rows went into the same new file groups. */
typedef struct ClusteredGroup
{
	const FileSlice **slices;
	size_t slice_count;
	size_t output_count;
} ClusteredGroup;

/* Until it completes, the instant is a replacecommit that names no file group. */
Slice cluster_stand_in_request(MemPool *pool);
Slice cluster_stand_in_inflight(MemPool *pool, const TableConfig *config);

Slice cluster_plan_encode(MemPool *pool, const ClusteredGroup *groups, size_t count,
						  NameList order);

/* Under Hudi's lock, for a completed instant: the encoded plan at `draft` replaces the stand-in. */
void cluster_plan_install(MemPool *pool, const TableConfig *config, InstantTime time,
						  const char *draft);

/* Writing the rows of some file groups into new ones. */
#pragma once

#include "engine/services/cluster_planner.h"

typedef struct RewrittenBin
{
	const ClusterBin *bin;
	WrittenFile **files;
	size_t file_count;
} RewrittenBin;

/* Durably writes the files of each of the plan's bins, under an instant that is inflight. */
RewrittenBin *cluster_rewrite(MemPool *pool, TableVersion *version, const ClusterPlan *plan,
							  WriteOptions options, InstantTime time);

/* What may leave the timeline, and what then stands in for it. */
#pragma once

#include "engine/services/archival.h"
#include "hudi/timeline/archived_files.h"

typedef struct ArchivalPlan
{
	size_t commits;               /* the first so many of the history's */
	InstantTime completed_before; /* from version 8, only what completed before this may go */
} ArchivalPlan;

ArchivalPlan archival_plan(MemPool *pool, CleanHorizon horizon, ArchivalLimits limits);

/* The files after the first `count` commits. Its `before` is empty if there is no need of it. */
ArchivedFiles archival_list_files(MemPool *pool, const CommitOrder *order, size_t count);

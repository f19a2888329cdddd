/* The files of a rollback on the timeline: Hudi's HoodieRollbackPlan and HoodieRollbackMetadata. */
#pragma once

#include "hudi/timeline/clean_instant.h"

typedef struct RollbackPlan
{
	Instant write;      /* the one that is rolled back */
	PlannedFile *files; /* those of a partition together */
	size_t count;
} RollbackPlan;

/* What the requested file holds. */
Slice rollback_plan_encode(MemPool *pool, const TableConfig *config, const RollbackPlan *plan);

/* What the completed file holds. */
Slice rollback_metadata_encode(MemPool *pool, const TableConfig *config, const RollbackPlan *plan,
							   InstantTime time);

/* Committing what the followers of a stream have spooled. */
#pragma once

#include "pg/mirror/source.h"

typedef struct Batch
{
	Source *source;
	List *followers;
	TimestampTz as_of; /* the source's commits up to this time are in the spools */
	XLogRecPtr wanted; /* by hudi_mirror_wait */

	/* Whether mirrors without changes are looked after too. */
	bool includes_quiet;
} Batch;

/* A mirror's failure is recorded, and costs the others nothing. It may read on first. */
void batch_commit(const Batch *batch);

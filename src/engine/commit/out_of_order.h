/* Recording which writes complete out of order with a commit of ours, for completed_before(). */
#pragma once

#include "engine/commit/pending.h"

/* For a commit that is about to complete. The timeline has been read under Hudi's lock. */
void note_out_of_order(MemPool *pool, CommitMetadata *metadata, InstantTime time,
					   const Timeline *timeline);

/* Bringing the record index up to the files that a commit has written. */
#pragma once

#include "engine/commit/apply.h"

/* Returns the name of the state that fits the new files. `placed` has an element for each run. */
InstantTime apply_to_index(MemPool *parent, const WriteJob *job, const AppliedChanges *applied,
						   const RunPlacements *placed);

/* Running a ForeignScan in parallel workers. */
#pragma once

#include "pg/scan/read_state.h"

/* Has a node that a Gather may run ask for shared memory, even if it does not divide its rows. */
void parallel_read_begin(ReadState *state);

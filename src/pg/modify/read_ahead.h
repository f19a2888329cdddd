/*
 * Taking a plan's tuples in batches, so that the index can be probed for many keys at once and
 * old values can be read in file order. The tuples still come out one at a time, in order.
 */
#pragma once

#include "pg/modify/change.h"

typedef struct ReadAhead ReadAhead;

/* One of `inserter` and `changer` is NULL. */
ReadAhead *read_ahead_create(PlanState *source, Target *target, const Inserter *inserter,
							 const Changer *changer, bool reads_old_values);

/* NULL at the end. */
TupleTableSlot *read_ahead_next(ReadAhead *ahead);

/*
 * Taking a plan's tuples in batches, so that the index can be probed for many keys at once and
 * old values can be read in file order. The tuples still come out one at a time, in order.
 */
#pragma once

#include "pg/modify/change.h"

typedef struct ReadAhead ReadAhead;

/* Without a changer, the tuples are rows to insert. */
ReadAhead *read_ahead_create(PlanState *source, RowWriter *writer, const Changer *changer,
							 bool reads_old_values);

/* NULL at the end. */
TupleTableSlot *read_ahead_next(ReadAhead *ahead);

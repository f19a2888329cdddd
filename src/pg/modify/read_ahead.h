/*
 * Taking a plan's tuples in batches, so that the old values of their rows can be read in file
 * order. The tuples still come out one at a time, in the plan's order.
 */
#pragma once

#include "pg/modify/target.h"

typedef struct ReadAhead ReadAhead;

/* Gives the stored row that a tuple is likely to change, or NO_ROW. */
typedef RowId (*RowGuess)(void *arg, TupleTableSlot *tuple);

ReadAhead *read_ahead_create(PlanState *source, Target *target, RowGuess guess, void *arg);

/* NULL at the end. */
TupleTableSlot *read_ahead_next(ReadAhead *ahead);

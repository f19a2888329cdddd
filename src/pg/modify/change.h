/* UPDATE, DELETE and MERGE: acting on rows that the plan has found. */
#pragma once

#include "pg/modify/insert.h"

typedef struct Changer Changer;

Changer *changer_create(RowWriter *writer, const ModifyTable *plan, PlanState *parent);

/* The row that a tuple of the plan is about; NO_ROW if MERGE found no match. */
RowId changer_row_of(const Changer *changer, TupleTableSlot *plan_tuple);

/* Whether some assignment is to a key or partition column, which makes the update read the row. */
bool changer_may_move_rows(const Changer *changer);

/*
 * True if a row changed. A recheck replaces *plan_tuple. If the tuple has a second action to come,
 * *unfinished is set to it, and it must be the next call's.
 */
bool changer_apply(Changer *changer, TupleTableSlot **plan_tuple, TupleTableSlot **unfinished);

void changer_end(Changer *changer);

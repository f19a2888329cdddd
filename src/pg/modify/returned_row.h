/* The row that RETURNING sees. It has a heap's system columns, for the idiom RETURNING xmax = 0. */
#pragma once

#include "nodes/execnodes.h"

TupleTableSlot *returned_row_create(EState *estate, TupleDesc type);

/* `is_marked` says that a heap would have deleted or locked this version of the row. */
void returned_row_set(TupleTableSlot *returned, const TupleTableSlot *row, bool is_marked);

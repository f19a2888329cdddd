/* From a tuple's values straight to the bytes that a change set keeps, with no cells between. */
#pragma once

#include "executor/tuptable.h"

#include "pg/catalog/binding.h"

typedef struct TupleEncoder TupleEncoder;

/* A column takes the tuple's attribute with the number in `sources`, or null if that is invalid. */
TupleEncoder *tuple_encoder_create(MemPool *pool, const TableBinding *binding,
								   const ColumnList *columns, const AttrNumber *sources);

/* As row_encode(), for a deformed tuple. May palloc. The bytes last until the next call. */
Slice tuple_encode(TupleEncoder *encoder, const TupleTableSlot *tuple);

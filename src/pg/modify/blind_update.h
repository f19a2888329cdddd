/*
 * The short way for the bulk of a large upsert: an update that only copies values of the plan's
 * tuple, which nothing else looks at, to a stored row that the transaction has not yet changed.
 */
#pragma once

#include "pg/modify/row_writer.h"

typedef struct BlindUpdate BlindUpdate;

/*
 * `sources` has, for each of the table's attributes, the number of its value in the plan's tuples.
 * NULL if the statement's updates are not of that kind. `not_null` must not be null in a tuple.
 */
BlindUpdate *blind_update_create(RowWriter *writer, const AttributeList *changed,
								 const AttributeList *not_null, const AttrNumber *sources);

/* For a deformed tuple. False, having changed nothing, if the row must take the ordinary way. */
bool blind_update_try(BlindUpdate *update, RowId id, const TupleTableSlot *tuple);

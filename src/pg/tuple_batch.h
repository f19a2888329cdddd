/* Copies of a plan's tuples, kept deformed so that getting one back costs next to nothing. */
#pragma once

#include "nodes/execnodes.h"

#include "engine/version/version.h"

typedef struct TupleBatch TupleBatch;

/* Enough rows for their cache misses to overlap, and few enough to stay in the cache themselves. */
#define PROBE_BATCH_ROWS 128

/* Lasts as long as the query. */
TupleBatch *tuple_batch_create(PlanState *source);

void tuple_batch_clear(TupleBatch *batch);

/* Copies the source's next tuple and returns the original; NULL if there is none, now or later. */
TupleTableSlot *tuple_batch_pull(TupleBatch *batch);

size_t tuple_batch_bytes(const TupleBatch *batch);

/* Whether the batch should take another tuple, if it is made for looking up their `keys`. */
bool tuple_batch_wants_key(const TupleBatch *batch, const TableVersion *version,
						   const Vector *keys);

/* A virtual slot to be read only, until the next call. */
TupleTableSlot *tuple_batch_get(TupleBatch *batch, uint32 row);

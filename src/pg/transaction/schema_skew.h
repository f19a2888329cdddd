/* The catalog is always current, but a snapshot's files can be older than a change of schema. */
#pragma once

#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "engine/scan/view.h"

/* Fails with 40001 if the view's schema is too old for the relation's columns, or for its own
 * changes. */
void require_current_schema(MemPool *pool, Relation foreign_table, const TableView *view,
							Snapshot snapshot);

/* The snapshot, or under READ COMMITTED the latest if it is older than the relation's columns. */
Snapshot snapshot_for_columns(MemPool *pool, Relation foreign_table, Snapshot snapshot);

/* What a PostgreSQL snapshot sees of a Hudi table. */
#pragma once

#include "utils/snapshot.h"

#include "engine/scan/view.h"

/* With the transaction's own earlier changes. Lasts until the pool or the transaction ends. */
TableView snapshot_view(MemPool *pool, const char *location, Snapshot snapshot);

/* A recent version, for the planner and for DDL. It needs no snapshot, and fixes nothing. */
TableVersion *snapshot_recent_version(MemPool *pool, const char *location);

History snapshot_history(MemPool *pool, const TableConfig *config, Snapshot snapshot);

/* The newest published version, read now. Under the writer's lock, that is the table's head. */
TableVersion *snapshot_newest_version(MemPool *pool, const char *location, bool needs_new_index);

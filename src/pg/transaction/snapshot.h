/* What a PostgreSQL snapshot sees of a Hudi table. */
#pragma once

#include "datatype/timestamp.h"
#include "utils/snapshot.h"

#include "engine/scan/view.h"

/* Snapshots that agree on this see the same transactions, and are meant to see the same table. */
typedef struct SnapshotMark
{
	TransactionId xmin;
	TransactionId xmax;
	uint64 running;
	TimestampTz statement; /* 0 where a snapshot serves the whole transaction */
} SnapshotMark;

SnapshotMark snapshot_mark(Snapshot snapshot);

/* Whether the first is of the same statement, and sees every transaction that the second does. */
bool snapshot_mark_covers(const SnapshotMark *a, const SnapshotMark *b);

/* As a Visibility's function, with a Snapshot for its argument. */
bool snapshot_sees(void *arg, const CommitOwner *owner, InstantTime time, bool published);

/* With the transaction's own earlier changes. Lasts until the pool or the transaction ends. */
TableView snapshot_view(MemPool *pool, const char *location, Snapshot snapshot);

/* The same, and until the pool ends the snapshot's scans get this very version. */
TableView snapshot_view_for_writing(MemPool *pool, const char *location, Snapshot snapshot);

/* A recent version, for the planner and for DDL. It needs no snapshot, and fixes nothing. */
TableVersion *snapshot_recent_version(MemPool *pool, const char *location);

History snapshot_history(MemPool *pool, const TableConfig *config, Snapshot snapshot);

/* The newest published version, read now. Under the writer's lock, that is the table's head. */
TableVersion *snapshot_newest_version(MemPool *pool, const char *location, bool needs_new_index);

/* The same by another rule. `known`, unless it is NULL, is returned if nothing has changed. */
TableVersion *snapshot_head_version(MemPool *pool, const char *location,
									const Visibility *visibility, TableVersion *known,
									bool needs_new_index);

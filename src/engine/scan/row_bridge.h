/*
 * From the rows of a snapshot's version to the same rows in a writer's base, whatever services have
 * done to their files and RowIds in between. ../changes/README.md has the rules. Not for threads.
 */
#pragma once

#include "engine/scan/view.h"

typedef struct RowBridge RowBridge;

/* The row may live on, but nothing tells it from another. */
#define UNKNOWN_ROW (NO_ROW - 1)

/* `later` must find keys. */
RowBridge *row_bridge_create(MemPool *pool, TableVersion *earlier, TableVersion *later);

/* One that lasts as long as the change set, which keeps it for the next call. */
RowBridge *row_bridge_to_base(TableVersion *earlier, ChangeSet *changes);

Succession row_bridge_succession(const RowBridge *bridge);

/* Whether the rows of this group's base file have the same RowIds in the later version. */
bool row_bridge_keeps_row_ids(const RowBridge *bridge, uint32_t earlier_group);

/* Whether this group has the same files in both, so that none of its rows has changed. */
bool row_bridge_keeps_files(const RowBridge *bridge, uint32_t later_group);

/*
 * The later RowId of a stored row of the earlier version, or NO_ROW or UNKNOWN_ROW. If the row was
 * deleted, the answer can also be a newer row that has taken its key, unless row_bridge_is_exact().
 */
RowId row_bridge_cross(RowBridge *bridge, RowId id);

bool row_bridge_is_exact(const RowBridge *bridge, RowId id);

/*
 * Whether a row has the same values and stamps where crossing has led, whoever has written since.
 */
bool row_bridge_finds_row_unchanged(RowBridge *bridge, RowId id, RowId crossed);

/*
 * changes_find() for a stored row of the view's version, which may be older than the changes' base.
 */
bool view_find_change(const TableView *view, RowId id, RowChange *change);

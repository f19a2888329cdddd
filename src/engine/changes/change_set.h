/*
 * What one transaction has done to one table, and has not yet committed.
 *
 * Changes are kept by RowId. An inserted row gets a RowId with ROW_ID_PENDING set. A row's key and
 * partition never change under its RowId: such an update is a delete and an insert. A `row` has a
 * cell for each column of the schema. README.md says how the set is kept.
 */
#pragma once

#include "engine/changes/change_log.h"
#include "engine/keys/version_index.h"

typedef struct ChangeSet ChangeSet;

/* Rows inserted into one partition and bucket, with consecutive RowIds. */
typedef struct PendingRows
{
	const char *partition;
	uint32_t bucket; /* 0 without a bucket index */
	RowId first;
	uint32_t count;
} PendingRows;

/* Tells one partition's bucket from all others. The result lies in `space`. */
static inline Slice
destination_key(const char *partition, uint32_t bucket, ByteBuf *space)
{
	space->size = 0;
	buf_append(space, &bucket, sizeof(bucket));
	buf_append_text(space, partition);
	return buf_slice(space);
}

/* `base` must outlive the set. */
ChangeSet *change_set_create(MemPool *pool, TableVersion *base);

/*
 * For rebase.c: a set on another base with the same schema. It shares the statements and the
 * pending rows, and so must not outlast the first set's pool. It begins with no change to a stored
 * row.
 */
ChangeSet *change_set_fork(MemPool *pool, const ChangeSet *from, TableVersion *base);

/* Gives a fork the changes of a group whose RowIds are the same in both, or those of one row. */
void changes_share_group(ChangeSet *fork, const ChangeSet *from, uint32_t group);
void changes_copy_row(ChangeSet *fork, RowId id, const ChangeSet *from, RowId from_id);

/* Once a fork has taken over. The set then still answers for earlier commands. */
void changes_freeze(ChangeSet *changes);

/* Where row_bridge.c keeps the bridges that lead to the base, and a pool that lasts as long. */
struct RowBridge **changes_bridges(ChangeSet *changes, MemPool **pool);

/* The version whose RowIds the changes use. */
TableVersion *changes_base(const ChangeSet *changes);

/*
 * Changes are made by statements, which are numbered as they begin; several can be under way at
 * once. A change is seen by commands after its statement's.
 */
uint32_t changes_begin_statement(ChangeSet *changes, uint32_t command);
uint32_t changes_statement_count(const ChangeSet *changes);

/* Undoes all that this statement and later ones did. Cannot fail. */
void changes_undo_from(ChangeSet *changes, uint32_t statement);

/* The caller has made sure that the key is free; it is empty for a table without one. */
RowId changes_insert(ChangeSet *changes, uint32_t statement, Slice key, const Cell *row);
void changes_update(ChangeSet *changes, uint32_t statement, RowId id, const ColumnList *columns,
					const Cell *row);

/* The same, given row_encode() of all data columns. `row` needs only the key and the partition. */
RowId changes_insert_encoded(ChangeSet *changes, uint32_t statement, Slice key, const Cell *row,
							 Slice encoded);

/* Quick, and true only for a stored row that has never had a change. It may be NO_ROW. */
bool changes_row_is_untouched(const ChangeSet *changes, RowId id);

/* Updates such a row, given row_encode() of the columns. */
void changes_update_untouched(ChangeSet *changes, uint32_t statement, RowId id, Slice encoded);

/* `moved` says that the row lives on under another key or in another partition. */
void changes_delete(ChangeSet *changes, uint32_t statement, RowId id, bool moved);

/* Deletes all stored rows of a file group, none of which has a change yet. */
void changes_drop_group(ChangeSet *changes, uint32_t statement, uint32_t group);
bool changes_group_is_dropped(const ChangeSet *changes, uint32_t group, uint32_t before_command);

/* The row's last change before a command. For a pending row, none means that it is not there. */
bool changes_find(ChangeSet *changes, RowId id, uint32_t before_command, RowChange *change);

/* Makes finding or changing the row quicker, a little later. It may be NO_ROW. */
void changes_prefetch(const ChangeSet *changes, RowId id);

/* The same for finding a key, among the inserted rows and in the base's index. */
void changes_prefetch_key(const ChangeSet *changes, Slice key);

/* Overwrites the cells that the change has values for: all data columns, if the row is pending. */
void changes_overlay(const ChangeSet *changes, const RowChange *change, Cell *row);

/* Quick, and false only if no stored row in this range of one file group has a change. */
bool changes_may_touch(const ChangeSet *changes, RowId first, RowId last);

static inline bool
changes_may_touch_group(const ChangeSet *changes, uint32_t group)
{
	return changes_may_touch(changes, row_id_of(group, 0), row_id_of(group, MAX_ORDINALS - 1));
}

/* The pending row with this key that is alive before a command. */
bool changes_find_key(ChangeSet *changes, Slice key, uint32_t before_command, RowId *id);

/* Both the number of runs and their lengths can grow between calls. */
size_t changes_pending_run_count(const ChangeSet *changes);
PendingRows changes_pending_run(const ChangeSet *changes, size_t run);

static inline size_t
changes_run_of(RowId pending)
{
	return (pending & ~ROW_ID_PENDING) >> ZONE_BITS;
}

/* The rest is for committing, after the last change. */

/* False if no statement that still stands has changed a row. */
bool changes_exist(const ChangeSet *changes);

bool changes_moved_rows(const ChangeSet *changes);

/* From each inserted key to its last pending row; NULL if there is none. */
KeyMap *changes_keys(const ChangeSet *changes);

/* Steps from a pending row to the one that had its key before; false if there was none. */
bool changes_earlier_with_key(const ChangeSet *changes, RowId *pending);

/*
 * Makes a pending row the new content of a deleted stored row that has its key. That row's change
 * is then an update if the transaction had deleted it, and else an insert.
 */
void changes_revive(ChangeSet *changes, uint32_t statement, RowId stored, RowId pending);

/* changes_overlay() that also lists the columns, and returns how many. Safe on any thread. */
int changes_decode(const ChangeSet *changes, const RowChange *change, int *columns, Cell *row);

/* Gives each row's last change, by rising RowId. Each thread can have its own. */
typedef struct ChangeCursor ChangeCursor;

ChangeCursor *change_cursor_create(MemPool *pool, const ChangeSet *changes);
void change_cursor_seek_group(ChangeCursor *cursor, uint32_t group);
void change_cursor_seek_run(ChangeCursor *cursor, size_t run);
bool change_cursor_next(ChangeCursor *cursor, RowId *id, RowChange *change);

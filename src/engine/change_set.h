/*
 * What one transaction has done to one table, and has not yet committed.
 *
 * Changes are kept by RowId. An inserted row gets a RowId with ROW_ID_PENDING set. A row's key and
 * partition never change under its RowId: such an update is a delete and an insert. A `row` has a
 * cell for each column of the schema. README.md describes how the set spills.
 */
#pragma once

#include "engine/version.h"

typedef struct ChangeSet ChangeSet;

/* As a limit on commands: all of them. */
#define ALL_COMMANDS UINT32_MAX

typedef enum ChangeKind
{
	CHANGE_INSERT,
	CHANGE_UPDATE,
	CHANGE_DELETE
} ChangeKind;

/* A row's state after a change. Its bytes last until the next call on the change set. */
typedef struct RowChange
{
	ChangeKind kind;
	uint32_t command;
	const uint8_t *encoded; /* every column set so far, by this change or earlier ones */
} RowChange;

/* Rows inserted into one partition, with consecutive RowIds. */
typedef struct PendingRows
{
	const char *partition;
	RowId first;
	uint32_t count;
} PendingRows;

/* `base` must outlive the set. */
ChangeSet *change_set_create(MemPool *pool, TableVersion *base);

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

/* `moved` says that the row lives on under another key or in another partition. */
void changes_delete(ChangeSet *changes, uint32_t statement, RowId id, bool moved);

/* The row's last change before a command. For a pending row, none means that it is not there. */
bool changes_find(ChangeSet *changes, RowId id, uint32_t before_command, RowChange *change);

/* Overwrites the cells that the change has values for: all data columns, if the row is pending. */
void changes_overlay(const ChangeSet *changes, const RowChange *change, Cell *row);

/* Quick, and false only if no stored row in this range of one file group has a change. */
bool changes_may_touch(const ChangeSet *changes, RowId first, RowId last);

/* The pending row with this key that is alive before a command. */
bool changes_find_key(ChangeSet *changes, Slice key, uint32_t before_command, RowId *id);

/* Both the number of runs and their lengths can grow between calls. */
size_t changes_pending_run_count(const ChangeSet *changes);
PendingRows changes_pending_run(const ChangeSet *changes, size_t run);

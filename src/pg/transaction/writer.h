/* A transaction's writes to Hudi tables, from its first change to its commit. */
#pragma once

#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "engine/changes/change_set.h"
#include "pg/catalog/hudi_table.h"

typedef struct TableWrite TableWrite;

/* Makes the transaction one of the table's writers. It has to lock each key that it writes. */
TableWrite *writer_join(Relation foreign_table);

/* NULL if the transaction has not written to the location. */
TableWrite *writer_find(const char *location);

/* The changes so far, on a base that finds keys. They and the write last until the pool ends. */
ChangeSet *write_changes(MemPool *pool, TableWrite *write);

/* Whether a set that the call above gave has been frozen, for one on a later base. */
bool write_has_moved_on(const TableWrite *write, const ChangeSet *changes);

/*
 * Waits for the key's holder, and moves the changes on if their base may lack what was last
 * committed to it. Returns whether that has taken a lock, which the next call can undo.
 */
bool write_lock_key(TableWrite *write, Slice key);
void write_unlock_last_key(TableWrite *write);

/* Only moves the changes on, for a key that another transaction may hold. */
void write_catch_up_on_key(TableWrite *write, Slice key);

/* Whether the transaction has the table to itself, and so needs no locks on keys. */
bool write_is_alone(const TableWrite *write);

/* Brings that about unless others are writing. It can move the changes on. */
bool write_try_take_table(TableWrite *write);

/* Moves the changes on until the base has all that the snapshot sees. True if it has no more. */
bool write_catch_up_with(TableWrite *write, Snapshot snapshot);

/* Waits until the transaction has the table to itself, and returns its changes so far. */
ChangeSet *writer_changes(Relation foreign_table);

void writer_truncate(Relation foreign_table);

/* Gives the changes a base with another schema. `origins` is as for version_evolved(). */
void writer_change_schema(Relation foreign_table, const TableSchema *schema, const int *origins);

/* Waits until no other transaction is writing to the location, and keeps them out until this ends.
 */
void writer_lock(const char *location);

/* Waits for a commit of this server that may have drawn its time, until it is published or undone.
 */
void writer_await_commit(const char *location);

/* Drops the transaction's changes, because the table's files are to be removed when it commits. */
void writer_abandon(const char *location);

/*
 * For readers: the changes, kept alive until the pool ends, or NULL. *is_own_version says that
 * their base is the transaction's own, made by TRUNCATE or ALTER TABLE, and stands for whatever a
 * snapshot would see.
 */
ChangeSet *writer_changes_if_any(MemPool *pool, const char *location, bool *is_own_version);

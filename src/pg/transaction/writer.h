/* A transaction's writes to Hudi tables, from the writer's lock to the commit. */
#pragma once

#include "utils/relcache.h"

#include "engine/changes/change_set.h"
#include "pg/catalog/hudi_table.h"

/*
 * Waits until the transaction is the table's only writer, and returns its changes so far. Their
 * base is the table's newest version, with an index that has keys.
 */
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

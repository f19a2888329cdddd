/*
 * Commit intents: rows of hudi_internal.commit_intents. A transaction inserts one for each Hudi
 * commit that it has prepared, so PostgreSQL's commit record decides the Hudi commit's fate.
 */
#pragma once

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "engine/commit/pending.h"
#include "hudi/timeline/committed_writes.h"

/* The present transaction, which gets an id if it has none. */
CommitOwner current_commit_owner(void);

bool owner_is_this_cluster(const CommitOwner *owner);
bool owner_is_this_database(const CommitOwner *owner);

/*
 * Replaces the location's earlier intents, whose commits must be finished: those before
 * `kept_from`, unless that is empty. Fails if another server has taken the table over.
 */
void intent_record(const char *location, Oid relation, InstantTime time, InstantTime kept_from);

bool intent_is_visible(const CommitOwner *owner, InstantTime time, Snapshot snapshot);

/*
 * For a published commit whose transaction id a snapshot does not see: whether a copy of the
 * cluster made it, so that the id means another transaction here.
 */
bool commit_is_of_copy(const CommitOwner *owner, InstantTime time);

/* This database's last commit to the location; empty if it knows of none. */
InstantTime intent_last_instant(const char *location);

/*
 * Fails if the snapshot sees a commit to the location that is later than `found`, as when the
 * folder comes from an older backup than the database. Every reader calls it: since every writer
 * inserts an intent, this read also takes the predicate locks that SERIALIZABLE needs.
 */
void intent_require_found(const char *location, InstantTime found, Snapshot snapshot);

/* Whether the writes take for archived a commit of this database that the snapshot does not see. */
bool intent_is_hidden_among(const char *location, const CommittedWrites *writes, Snapshot snapshot);

/* Every location that has an intent, as strings. */
List *intent_locations(void);

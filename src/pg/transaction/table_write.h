/* A transaction's changes to one table, for the files of this folder. */
#pragma once

#include "engine/commit/commit.h"
#include "pg/transaction/snapshot.h"
#include "pg/transaction/writer.h"

/* Where the statements of a subtransaction begin. */
typedef struct SavepointMark
{
	SubTransactionId subtransaction;
	uint32 first_statement;
} SavepointMark;

/* A change set and its base. One that has been superseded lasts while a statement uses it. */
typedef struct Footing
{
	MemPool *pool;
	int references;
} Footing;

/* TRUNCATE and a change of schema start a new one, and leave the old for a rollback to find. */
struct TableWrite
{
	TableWrite *older;
	MemPool *pool;
	int references; /* the transaction's, and those of statements */
	const char *location;
	const char *table_name;
	Oid relation;
	SubTransactionId begun_in;
	SubTransactionId abandoned_in;
	SavepointMark *marks;
	size_t mark_count;
	CommitRequest request;
	PendingCommit *pending;
	const char *live_lock;   /* its name, while a commit that stands in line has it */
	InstantTime oldest_live; /* of the commits that were before it in line */

	Footing *footing; /* of request.changes */
	TableOptions index_options;

	/* Since when the transaction has had the table to itself, which keeps its base the head. */
	SubTransactionId alone_since;
	uint64 key_space;
	uint64 keys_locked;
	uint64 keys_past_limit; /* asked for since keys_locked reached hudi_fdw.max_key_locks */

	/* What held when the head was last read. */
	SnapshotMark head_mark;
	bool base_is_ahead; /* of the snapshot with that mark */
	uint64 commit_count;
	uint64 index_replacements;
};

void write_retain(MemPool *pool, TableWrite *write);

/* write_base.c */

/* Gives a new write its first change set. */
void write_set_base(TableWrite *write, TableVersion *base);

/* The table's head, ready to be written, for a write that has no base yet. */
TableVersion *write_read_head(MemPool *pool, TableWrite *write, bool needs_keys);

/* Moves the changes on to the head, unless only other engines have committed since their base. */
void write_advance(TableWrite *write);

/* write_locks.c */

/* Each takes the locks of a new write, or those that an earlier one lacks. */
void write_take_table(TableWrite *write);
void write_share_table(TableWrite *write);

void write_locks_init(void);

/* write_commit.c */

/* Does all that comes before PostgreSQL's commit record, for a list of writes. */
void writes_prepare(List *writes);

/* Publishes or undoes what was prepared, for a write and all older ones. Raises no error. */
void writes_end(TableWrite *newest, bool committed);

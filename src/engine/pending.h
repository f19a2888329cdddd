/*
 * Commits of ours between their first file and their publication. Each has a folder under
 * .hoodie/.hudi_fdw/pending/ whose name says who owns it. README.md has the protocol.
 */
#pragma once

#include "hudi/commit_metadata.h"

/* The transaction that made a commit. */
typedef struct CommitOwner
{
	uint64_t cluster;
	uint32_t database;
	uint64_t transaction;
} CommitOwner;

const char *owner_format(MemPool *pool, CommitOwner owner);
bool owner_parse(const char *text, CommitOwner *owner);

typedef struct PendingCommit
{
	const TableConfig *config;
	InstantTime time;
	const char *action;
	CommitOwner owner;
} PendingCommit;

typedef struct PendingCommits
{
	PendingCommit *commits; /* oldest first */
	size_t count;
} PendingCommits;

PendingCommits pending_list(MemPool *pool, const TableConfig *config);

/* Durably claims the instant, and makes it inflight. */
void pending_begin(MemPool *pool, const PendingCommit *pending);

/* Durably stores the commit metadata, after which anyone can publish it. */
void pending_prepare(MemPool *pool, const PendingCommit *pending, const CommitMetadata *metadata);

/* The prepared metadata, even if it is being published just now. */
CommitMetadata *pending_read(MemPool *pool, const PendingCommit *pending);

void pending_publish(MemPool *pool, const PendingCommit *pending);

/* Publishes what an earlier process left prepared, unless the table has moved on without it. */
void pending_roll_forward(MemPool *pool, const PendingCommit *pending);

/* Removes all that the commit wrote. Like the call above, it can be interrupted and repeated. */
void pending_roll_back(MemPool *pool, const PendingCommit *pending);

/* Whether the instant is complete, and only its folder is left. */
bool pending_is_published(MemPool *pool, const PendingCommit *pending);

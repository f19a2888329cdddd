/*
 * What anyone can tell of the commits of ours that are not finished. Each has a folder under
 * .hoodie/.hudi_fdw/pending/ whose name says who owns it. Nothing here changes a file.
 */
#pragma once

#include "engine/version/extras.h"
#include "hudi/timeline/table_lock.h"

typedef struct PendingCommit
{
	const TableConfig *config;
	InstantTime time;
	const char *action;
	CommitOwner owner;

	/* For the process that is making the commit, or finishing it. */
	Timeline drawn_after;
	TableLock *lock;
	struct OutputFile *draft; /* of the metadata, while it is empty */
	CommitMetadata *metadata;
	InstantTime completion;
	bool is_withdrawn; /* before it had claimed its instant */
} PendingCommit;

typedef struct PendingCommits
{
	PendingCommit *commits; /* oldest first */
	size_t count;
} PendingCommits;

PendingCommits pending_list(MemPool *pool, const TableConfig *config);

/* NULL if none has that time. */
const PendingCommit *pending_find(PendingCommits all, InstantTime time);

/* The folder, and in it the metadata once that is stored. */
const char *pending_folder(MemPool *pool, const PendingCommit *pending);
const char *pending_metadata_path(MemPool *pool, const PendingCommit *pending);

/* Whether its folder is still there. */
bool pending_remains(MemPool *pool, const PendingCommit *pending);

/* Whether it has been prepared, and not yet published. */
bool pending_is_prepared(MemPool *pool, const PendingCommit *pending);

/* Whether the instant is complete, and only its folder is left. */
bool pending_is_published(MemPool *pool, const PendingCommit *pending);

/* The prepared metadata, even if it is being published just now. */
CommitMetadata *pending_read(MemPool *pool, const PendingCommit *pending);

_Noreturn void pending_fail_overtaken(const PendingCommit *pending, const char *cause);

/* The commits of a table that one reader sees. */
#pragma once

#include "engine/pending.h"
#include "hudi/file_slices.h"

/* What our commits add to Hudi's extraMetadata. */
#define EXTRA_SCHEMA "schema"
#define EXTRA_OWNER "hudi_fdw.owner"
#define EXTRA_PREVIOUS "hudi_fdw.previous"
#define EXTRA_INDEX "hudi_fdw.index"
#define EXTRA_LAST_MOVE "hudi_fdw.last_move"
#define EXTRA_PAGES_COPIED "hudi_fdw.pages_copied"
#define EXTRA_PAGES_REWRITTEN "hudi_fdw.pages_rewritten"
#define EXTRA_BYTES_CHANGED "hudi_fdw.bytes_changed"

/* Asked about each commit of ours; `published` is false while its instant is still inflight. */
typedef struct Visibility
{
	bool (*sees)(void *arg, const CommitOwner *owner, InstantTime time, bool published);
	void *arg;
	const InstantTime *limit; /* if set, nothing later is seen */
} Visibility;

/* Sees every published commit, and asks no one. */
extern const Visibility published_commits;

typedef struct History
{
	Timeline timeline; /* all of it, seen or not */
	Commit *commits;   /* up to the first of ours that the reader does not see */
	size_t count;
} History;

/* Commit metadata is cached for the process, and lasts as long as the pool. Not for threads. */
History history_read(MemPool *pool, const TableConfig *config, const Visibility *visibility);

/* An instant that the last commit names in its extraMetadata; empty if it names none. */
InstantTime history_last_extra_instant(const History *history, const char *key);

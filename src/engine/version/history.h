/* The commits of a table that one reader sees. */
#pragma once

#include "engine/version/table_cache.h"

/* What our commits add to Hudi's extraMetadata, besides what pending.h names. */
#define EXTRA_PREVIOUS "hudi_fdw.previous"
#define EXTRA_INDEX "hudi_fdw.index"
#define EXTRA_NEW_COLUMNS "hudi_fdw.new_columns" /* each between commas */
#define EXTRA_SERVICE "hudi_fdw.service" /* marks a compaction, clustering or erasure of ours */
#define EXTRA_LAST_MOVE "hudi_fdw.last_move"
#define EXTRA_PAGES_COPIED "hudi_fdw.pages_copied"
#define EXTRA_PAGES_REWRITTEN "hudi_fdw.pages_rewritten"
#define EXTRA_BYTES_CHANGED "hudi_fdw.bytes_changed"

/* Asked about each commit of ours; `published` is false while its instant is still inflight. */
typedef struct Visibility
{
	bool (*sees)(void *arg, const CommitOwner *owner, InstantTime time, bool published);
	void *arg;
	const CommittedWrites *pinned; /* if set, nothing else is seen */
} Visibility;

/* Sees every published commit, and asks no one. */
extern const Visibility published_commits;

typedef struct History
{
	Timeline timeline; /* all of it, seen or not */
	Commit
		*commits; /* those that completed before the first of ours that the reader does not see */
	size_t count;
	CommittedWrites committed;
	InstantTime whole_from; /* no commit from this one on, seen or not, has been archived */
	bool archive_has_files;
	bool has_archive; /* false only if no commit can have been archived */
	TableCache *cache;
} History;

/* Lasts as long as the pool. Not for threads. */
History history_read(MemPool *pool, const TableConfig *config, const Visibility *visibility);

/* Fails with 40001 unless the timeline still tells all that has happened since those writes. */
void history_require_reaches(const History *history, const TableConfig *config,
							 const CommittedWrites *earlier);

/* Lasts as long as the pool, and is shared: it must not be changed. */
FileSlices history_slices(MemPool *pool, const TableConfig *config, const History *history);

CommitTraits commit_traits_of(const CommitMetadata *metadata);

static inline bool
commit_is_own_service(const Commit *commit)
{
	return commit->traits.is_own_service;
}

/* The last commit of ours that changed a row's key or partition, as far as it is known; or empty.
 */
InstantTime history_last_move(const History *history);

/*
 * The commit after which all are ours: services, and writes that each built on the write before.
 * Empty if that is all of them.
 */
InstantTime history_own_since(const History *history);

/* Whether that holds from the table's first commit on, archived ones included. */
bool history_is_wholly_own(MemPool *pool, const TableConfig *config, const History *history);

/* The last restore or rollback, either of which may have undone completed commits; or empty. */
InstantTime history_last_undo(const History *history);

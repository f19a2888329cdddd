/* The commits of a table that one reader sees. */
#pragma once

#include "engine/version/pending_folder.h"
#include "engine/version/table_cache.h"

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
	Commit *commits;   /* those that completed before the first of ours that is not seen */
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

/* NULL unless the reader sees a commit with this time. */
const Commit *history_find(const History *history, InstantTime time);

static inline bool
commit_is_own_service(const Commit *commit)
{
	return commit->traits.is_own_service;
}

/* NULL if there is none. */
const Instant *unfinished_restore_on(const Timeline *timeline);

/* The last restore or rollback, either of which may have undone completed commits; or empty. */
InstantTime last_undo_on(const Timeline *timeline);

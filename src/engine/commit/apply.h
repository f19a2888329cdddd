/* The one write path: turning a change set into base files, logs and an index state. */
#pragma once

#include "engine/commit/file_builder.h"

typedef struct AppliedChanges
{
	WrittenFile **files; /* base files */
	size_t file_count;
	WrittenFile **logs;
	size_t log_count;
	uint32_t *dropped; /* groups of the base that are gone, with all their rows */
	size_t dropped_count;
	InstantTime index_time; /* of the state that fits the result */
	bool needs_later_time;  /* then nothing was written, and the change set is as it was */
} AppliedChanges;

/* A non-blocking commit that needs base files calls it first, with their groups. It may fail. */
typedef struct RewriteGuard
{
	void (*call)(void *arg, const CommitMetadata *rewrites);
	void *arg;
} RewriteGuard;

/*
 * Writes durably, under an instant that is inflight, and was drawn after all on `timeline`. The
 * change set is of no use afterwards.
 */
AppliedChanges apply_changes(MemPool *pool, ChangeSet *changes, InstantTime time,
							 WriteOptions options, const Timeline *timeline, RewriteGuard guard);

/* Whether a commit of ours can stand beside what other writers have done since it began. */
#pragma once

#include "engine/version/history.h"

/* What a commit of ours is judged by. */
typedef struct Candidate
{
	const TableConfig *config;
	InstantTime time;
	const CommitMetadata *metadata;
	const TableSchema *schema; /* or NULL, if it records none */
} Candidate;

/* These give the cause of a conflict, worded to follow "because", or else NULL. */

/* With what is unfinished on the timeline: its own rollback, a restore, or clustering. */
const char *conflict_with_plans(MemPool *pool, const Candidate *ours, const Timeline *timeline);

/* With a commit that completed after ours had read the table. */
const char *conflict_with_commit(MemPool *pool, const Candidate *ours, const Commit *theirs);

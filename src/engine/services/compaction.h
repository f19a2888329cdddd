/* Planning a compaction, and finding what a plan stands for. COMPACTION.md has the protocol. */
#pragma once

#include "engine/services/rewrite_commit.h"
#include "hudi/timeline/compaction_plan.h"

/* When a file group's logs are worth folding. */
typedef struct CompactionPolicy
{
	int logs;    /* this many of them, or more for a large base file */
	int percent; /* or this share of the base file's bytes */
} CompactionPolicy;

typedef struct CompactionChoice
{
	FileSlices planned;
	FileSlices left_out; /* the others that have logs */
} CompactionChoice;

/* The groups that are due, or without a policy all that have logs. None that a plan has already. */
CompactionChoice compaction_choose(MemPool *pool, const TableVersion *version,
								   const CompactionPolicy *policy);

/* A plan cannot be taken back, so this fails beforehand if we could not carry it out. */
void compaction_require_possible(MemPool *pool, const Service *service,
								 const TableVersion *version);

/* Whether another engine's write is under way, which a plan made now would lose or abort. */
bool compaction_must_wait(MemPool *pool, const TableConfig *config, const Timeline *timeline);

/* Under the writer's lock, with which `head` was read. Returns as service_commit_begin(). */
const char *compaction_schedule(ServiceCommit *commit, const TableVersion *head,
								const CompactionChoice *choice);

/*
 * Makes an inflight compaction requested again, without its files, if whoever ran it has died.
 * Returns whether it has.
 */
bool compaction_reclaim(MemPool *pool, const Service *service, InstantTime time);

/* The slices that a pending plan names, as rewrite_groups() takes them. */
TableVersion *compaction_source(MemPool *pool, TableVersion *head, InstantTime time,
								const CompactionPlan *plan);

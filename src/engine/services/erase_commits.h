/* The commits with which an erasure begins. ERASING.md has the protocol. */
#pragma once

#include "engine/services/erase_survey.h"
#include "engine/services/erase_sweep.h"
#include "engine/services/rewrite_commit.h"

/* Fails if we could not rewrite the table's files. */
void erase_require_possible(MemPool *pool, const Service *service, const TableVersion *version);

/*
 * The calls below are made under the writer's lock, with which `head` was read. They fail with
 * 55006 if another engine is at work on the table.
 */

/* Removes the writes whose heartbeats have expired and, if `is_forced`, those that have none. */
void erase_discard_failed_writes(MemPool *pool, const Service *service, bool is_forced);

/* Replaces the groups of partitions without rows. Returns whether there were any. */
bool erase_retire_emptied(MemPool *pool, const Service *service, const TableVersion *head,
						  const Survey *survey);

typedef struct Erasure
{
	Remainder remainder;
	CommittedWrites known; /* all writes before the boundary */
	ServiceCommit commit;  /* inflight, if there is a source */
	TableVersion *source;  /* the groups to rewrite; NULL if there are none */
} Erasure;

/* Draws the boundary, and puts it on record. The result lasts as long as the pool. */
Erasure *erase_draw_boundary(MemPool *pool, const Service *service, TableVersion *head,
							 const Survey *survey);

/* For completing the rewrite. */
const char *erase_object_to_latecomers(const ServiceCommit *commit, const LockedTable *table,
									   const History *history);

/* Fails with the reason that a service's step has given, unless that is NULL. */
void erase_require_no_refusal(const TableConfig *config, const char *refusal);

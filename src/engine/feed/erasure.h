/* Going on across an erasure, which has removed all history before its boundary. */
#pragma once

#include "engine/version/history.h"

#define SERVICE_ERASE "erase" /* as EXTRA_SERVICE */

/* In the erasure's empty commit: the boundary, and what erasure_summarize() gave before it. */
#define EXTRA_ERASED_BEFORE "hudi_fdw.erased_before"
#define EXTRA_ERASED_WRITES "hudi_fdw.erased_writes"

bool commit_is_erasure(const Commit *commit);

/*
 * The history's last commits, with those of an earlier erasure. ../services/ERASING.md has the
 * form.
 */
const char *erasure_summarize(MemPool *pool, const History *history);

/*
 * Whether the writes are sure to give the summarized rows, whatever they add from the boundary on.
 */
bool erasure_is_level(MemPool *pool, const char *summary, InstantTime boundary,
					  const CommittedWrites *writes);

/* Writes that give the same rows, and do without what an erasure has removed if any can. */
CommittedWrites erasure_carry_over(MemPool *pool, const History *history,
								   const CommittedWrites *writes);

/*
 * Whether the history begins with an erasure, and the table had the same rows at this earlier time.
 */
bool erasure_stands_for(MemPool *pool, const History *history, InstantTime time);

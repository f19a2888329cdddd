/* Hudi's non-blocking concurrency control. ../../hudi/README.md has the reasons. */
#pragma once

#include "engine/commit/commit.h"
#include "engine/version/history.h"

/* Why a table cannot be written in this way, worded to follow "because"; or NULL. */
const char *non_blocking_obstacle(const TableConfig *config);

#define NON_BLOCKING_HINT                                                                          \
	"It needs table_type 'mor', table_version 8 or 9 and buckets, and no change logs."

/* Does nothing unless the request is non-blocking. Fails if no such commit can carry it out. */
void non_blocking_require_possible(const CommitRequest *request);

/* Whether our logs may stand beside the other commit's in one file group. */
bool logs_may_overlap(const CommitMetadata *ours, const CommitMetadata *theirs);

/* Fails if a file of the commit has the id of a replaced file group, which no reader would see. */
void non_blocking_require_live_groups(MemPool *pool, const PendingCommit *ours,
									  const History *history);

/* A live write of another engine, which will record its schema without a look at ours; or NULL. */
const Instant *non_blocking_find_writer(MemPool *pool, const PendingCommit *ours,
										const Timeline *timeline);

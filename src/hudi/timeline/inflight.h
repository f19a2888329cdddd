/* The timeline files of a commit of ours that has not completed. */
#pragma once

#include "hudi/timeline/timeline.h"

/*
 * Durably marks a commit as requested and inflight. `operation` is that of a replace commit, and
 * NULL for any other. False, with nothing done, if another writer has drawn the same time.
 * `draft` is a free path in a folder that the caller will remove.
 */
bool inflight_begin(MemPool *pool, const TableConfig *config, InstantTime time,
					const char *operation, const char *draft);

/* The action of such a commit. */
const char *inflight_action(const TableConfig *config, const char *operation);

/* What the two files of such a commit hold. */
typedef struct InflightContents
{
	Slice requested;
	Slice inflight;
} InflightContents;

InflightContents inflight_contents(MemPool *pool, const TableConfig *config, const char *operation);

/*
 * Durably removes the commit's records in the metadata table, its base files and logs, and then its
 * timeline files.
 */
void inflight_discard(MemPool *pool, const TableConfig *config, InstantTime time,
					  const char *action);

/* Where the last clean left off. It only saves work: without it, the next one looks everywhere. */
#pragma once

#include "hudi/timeline/timeline.h"

typedef struct CleanProgress
{
	InstantTime earliest;      /* what the commits up to this one superseded is gone */
	const char *circumstances; /* the savepoints and the last undo under which that held */
	const char **emptied;      /* partitions whose folders are yet to be removed */
	size_t emptied_count;
} CleanProgress;

CleanProgress clean_progress_read(MemPool *pool, const TableConfig *config);

Slice clean_progress_encode(MemPool *pool, const CleanProgress *progress);

const char *clean_progress_path(MemPool *pool, const TableConfig *config);

/* What a process keeps of its recent tables. A completed commit never changes, so it stays true. */
#pragma once

#include "engine/version/extras.h"
#include "hudi/timeline/file_slices.h"

typedef struct CachedCommit
{
	InstantTime time;
	const CommitMetadata *metadata;
	CommitTraits traits;
	bool is_ours;
	CommitOwner owner;
} CachedCommit;

typedef struct TableCache TableCache;

/* It and its commits last as long as the pool. Not for threads. */
TableCache *table_cache_use(MemPool *pool, const char *location, const Timeline *timeline);

/* The hash of the last listing of the timeline that was found to have no gap; or 0. */
uint64_t *table_cache_whole_listing(TableCache *cache);

/*
 * False if the completed instant's file has gone. Instants come in rising order, and the search
 * goes on from *position, which starts as 0.
 */
bool table_cache_commit(TableCache *cache, MemPool *pool, const TableConfig *config,
						const Instant *instant, size_t *position, CachedCommit *commit);

/*
 * file_slices_after(), or its last answer if that was for the same writes. Lasts as long as the
 * pool.
 */
FileSlices table_cache_slices(TableCache *cache, MemPool *pool, const TableConfig *config,
							  SliceRequest request);

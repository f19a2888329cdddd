/* A state's manifest. */
#pragma once

#include "index/file_names.h"
#include "index/record_index.h"

typedef struct StoredRun
{
	FileStem stem;
	uint64_t entry_count;
	uint64_t homes;
	uint64_t slot_blocks;
	uint64_t key_blocks;  /* without any, there is no file of keys */
	uint32_t group_limit; /* all its entries are in groups with lower numbers */
} StoredRun;

typedef struct StoredDeletions
{
	FileStem stem;
	uint64_t offset;
	uint64_t size;
	uint64_t checksum;
} StoredDeletions;

typedef struct Manifest
{
	IndexState info;
	StoredDeletions *deletions; /* for each group that has a deletion set */
	StoredRun *runs;            /* oldest first */
	size_t run_count;
} Manifest;

static inline bool
group_has_deletion_set(const IndexedGroup *group)
{
	return group->deleted > 0 && !group_is_retired(group);
}

/* False if it is missing, or of another format version. */
bool manifest_read(MemPool *pool, const char *location, InstantTime time, Manifest *manifest);

/* Atomic. Also makes durable the names of the data files written before it. */
void manifest_write(MemPool *pool, const char *location, const Manifest *manifest, FileStem stem);

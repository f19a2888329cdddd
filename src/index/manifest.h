/* A state's manifest, and the names of the index's files. */
#pragma once

#include "index/record_index.h"

#define MANIFEST_SUFFIX ".state"
#define SLOTS_SUFFIX "slots"
#define KEYS_SUFFIX "keys"
#define DELETIONS_SUFFIX "deleted"

/* The data files that one state wrote. The random part tells a rewritten state's files apart. */
typedef struct FileStem
{
	InstantTime time;
	uint64_t random;
} FileStem;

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

const char *index_folder(MemPool *pool, const char *location);
const char *index_file_path(MemPool *pool, const char *location, FileStem stem, const char *suffix);
const char *manifest_path(MemPool *pool, const char *location, InstantTime time);

/* What the blocks of a run's file carry, so that those of no other file pass for them. */
uint64_t index_file_identity(FileStem stem, const char *suffix);

/* False if it is missing, or of another format version. */
bool manifest_read(MemPool *pool, const char *location, InstantTime time, Manifest *manifest);

/* Atomic. Also makes durable the names of the data files written before it. */
void manifest_write(MemPool *pool, const char *location, const Manifest *manifest, FileStem stem);

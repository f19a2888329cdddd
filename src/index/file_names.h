/* The names of the index's files. */
#pragma once

#include "hudi/timeline/timeline.h"

#define MANIFEST_SUFFIX ".state"
#define DRAFT_SUFFIX "draft"
#define SLOTS_SUFFIX "slots"
#define KEYS_SUFFIX "keys"
#define DELETIONS_SUFFIX "deleted"

/* The data files that one state wrote. The random part tells a rewritten state's files apart. */
typedef struct FileStem
{
	InstantTime time;
	uint64_t random;
} FileStem;

const char *index_folder(MemPool *pool, const char *location);
const char *index_file_path(MemPool *pool, const char *location, FileStem stem, const char *suffix);
const char *manifest_path(MemPool *pool, const char *location, InstantTime time);

/* What the blocks of a run's file carry, so that those of no other file pass for them. */
uint64_t index_file_identity(FileStem stem, const char *suffix);

/* False if the name is not one of ours. The stem of a manifest has no random part. */
bool index_file_parse(const char *name, FileStem *stem, bool *is_manifest);

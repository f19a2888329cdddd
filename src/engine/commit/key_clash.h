/* Finding a key that two concurrent commits have both inserted, which Hudi does not look for. */
#pragma once

#include "engine/version/version.h"

/*
 * `version` gives the schema and the keys. Only logs that merge can be in a file group of both
 * commits, and they do not clash.
 */
bool commits_insert_same_key(MemPool *pool, const TableVersion *version, const CommitMetadata *ours,
							 const CommitMetadata *theirs);

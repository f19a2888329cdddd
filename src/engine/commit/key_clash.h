/* Finding a key that two concurrent commits have both inserted, which Hudi does not look for. */
#pragma once

#include "engine/version/version.h"

/* `version` gives the schema and the keys. The commits share no file group. */
bool commits_insert_same_key(MemPool *pool, const TableVersion *version, const CommitMetadata *ours,
							 const CommitMetadata *theirs);

/* What a commit is, in Hudi's terms. */
#pragma once

#include "engine/commit/apply.h"
#include "engine/commit/commit.h"

bool commit_has_work(const CommitRequest *request);

/* Changes can cancel out. A commit that only changes the schema has no files, and still counts. */
bool commit_came_to_nothing(const CommitRequest *request, const AppliedChanges *applied);

const char *commit_action(const CommitRequest *request);

/* The operation of a replace commit; NULL for any other. */
const char *commit_replace_operation(const CommitRequest *request);

CommitMetadata commit_describe(MemPool *pool, const CommitRequest *request,
							   const AppliedChanges *applied, InstantTime time);

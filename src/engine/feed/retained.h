/* How far back a table's history can be read. The files decide, whoever has cleaned it. */
#pragma once

#include "engine/feed/commit_order.h"

/* The version's file groups, not yet checked for what cleaning has removed. */
FileGroups *version_groups(MemPool *pool, const CommitOrder *order, const CommittedWrites *writes);

/* A NULL slice has all its files. */
bool slice_has_files(const FileSlice *slice);

/* The fewest commits from which every later version can be read. 0 if that is all of history. */
size_t earliest_retained(MemPool *parent, const CommitOrder *order);

/* Names the earliest usable instant. `cause` is "cleaned" or "archived". */
_Noreturn void fail_history_gone(MemPool *pool, const CommitOrder *order, const char *cause);

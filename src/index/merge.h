/* Merging sources of entries. */
#pragma once

#include "index/run.h"

/*
 * The entries of `newest`, which may be NULL, and of the runs, which are oldest first. Where
 * several have a key, only the newest entry comes out.
 */
EntrySource *merge_entries(MemPool *pool, EntrySource *newest, const Run *runs, size_t run_count);

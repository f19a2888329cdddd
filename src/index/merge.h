/* Merging sources of entries. */
#pragma once

#include "index/run.h"

/* The entries of `newest`, which may be NULL, and of the runs, which are oldest first. */
EntrySource *merge_entries(MemPool *pool, EntrySource *newest, const Run *runs, size_t run_count);

/* The same for inputs that repeat no key: where several have one, only the newest comes out. */
EntrySource *merge_newest_entries(MemPool *pool, EntrySource *newest, const Run *runs,
								  size_t run_count);

/* Tells, of entries that come in hash order, which are the first with their key. */
typedef struct SeenKeys
{
	uint64_t hash;
	ByteBuf keys; /* those with that hash */
} SeenKeys;

bool seen_keys_add(SeenKeys *seen, const Entry *entry);

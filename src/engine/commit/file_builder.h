/* Writing the next base file of one file group. */
#pragma once

#include "engine/commit/edit_feed.h"
#include "engine/commit/insert_feed.h"
#include "engine/commit/write_job.h"

/* Whether inserts should go to this group before a new one is made. */
bool group_has_room(const WriteJob *job, uint32_t group);

/*
 * Writes, durably unless the job defers that, a group's file with its logs folded in, with its
 * edits, and with as many of `inserts`, which may be NULL, as fit. Returns NULL if the group has no
 * logs and its file can stay as it is. Safe on any thread.
 */
WrittenFile *write_group(MemPool *result_pool, WriteJob *job, uint32_t group, InsertFeed *inserts);

/* The same for a new group, which takes at least one row. */
WrittenFile *write_new_group(MemPool *result_pool, WriteJob *job, const char *partition,
							 uint32_t bucket, InsertFeed *inserts);

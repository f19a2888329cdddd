/* The notes by which the unfinished instants of our services are told from other engines'. */
#pragma once

#include "hudi/timeline/timeline.h"

/* What the names of one cluster's notes begin with. */
const char *service_note_prefix(MemPool *pool, uint64_t cluster);

/* Of an instant, only the time and the action count. */
const char *service_note_path(MemPool *pool, const char *location, uint64_t cluster,
							  Instant instant);

/* Durably. */
void service_note_write(MemPool *pool, const char *location, uint64_t cluster, Instant instant);

Timeline service_notes_list(MemPool *pool, const char *location, uint64_t cluster);

/* Whether this cluster has any. Quick. */
bool service_commits_exist(MemPool *pool, const char *location, uint64_t cluster);

/* Whether any cluster has one for this time. */
bool service_commit_is_noted(MemPool *pool, const char *location, InstantTime time);

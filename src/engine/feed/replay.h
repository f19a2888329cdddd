/* Following a table's file groups through the commits of a window. */
#pragma once

#include "engine/feed/feed.h"

typedef struct Replay Replay;

typedef struct ReplayStep
{
	DiffRequest diff;            /* but for its columns */
	const Commit **last_writers; /* of each pair; NULL if that is archived */
} ReplayStep;

Replay *replay_begin(MemPool *pool, const FeedWindow *window, const TableVersion *table);

size_t replay_commits_left(const Replay *replay);

/* The next is number 0. */
const Commit *replay_commit(const Replay *replay, size_t number);

void replay_skip(Replay *replay);

/*
 * Passes some commits, and gives the groups that they touch. It lasts until the next call, and
 * fails if files have been cleaned.
 */
ReplayStep replay_step(MemPool *pool, Replay *replay, size_t count);

/* Instead, all the groups at the window's end as new ones. This needs no history. */
ReplayStep replay_from_nothing(MemPool *pool, Replay *replay);

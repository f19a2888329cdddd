/* Turning the orders for a row group into chunks, on several threads when there is enough work. */
#pragma once

#include <pthread.h>

#include "parquet/chunk_builder.h"

typedef struct Drafter
{
	MemPool *pool;
	size_t count;       /* of leaves */
	ChunkOrder *orders; /* for the caller to fill */
	ChunkDraft *drafts; /* they last until the next run */
	Workspace *idle_workspaces;
	pthread_mutex_t idle_lock;
} Drafter;

Drafter *drafter_create(MemPool *pool, size_t leaf_count);
void drafter_run(Drafter *drafter);

/* Takes a draft away from the runs to come. It lasts as long as the pool. */
ChunkDraft drafter_detach(Drafter *drafter, size_t leaf);

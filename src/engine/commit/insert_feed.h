/* The surviving inserted rows of one partition, handed out in batches, and where each one went. */
#pragma once

#include "engine/changes/change_set.h"
#include "engine/commit/stamper.h"

/* Consecutive pending rows that became consecutive rows of a file. */
typedef struct Placement
{
	RowId pending;
	uint32_t count;
	uint32_t position;           /* among the rows appended to the file */
	const RowId *first_appended; /* the file's, once its ordinals are dealt out */
} Placement;

typedef struct RunPlacements
{
	Placement *placements; /* by rising RowId */
	size_t count;
} RunPlacements;

typedef struct InsertBatch
{
	Vector *columns; /* by the schema; a vector of one value stands for all rows */
	uint32_t count;
	uint64_t value_bytes; /* of the data columns */
} InsertBatch;

/* The file that a batch is for. */
typedef struct InsertTarget
{
	RowStamper *stamper;
	uint32_t appended; /* before this batch */
	const RowId *first_appended;
	uint32_t most_rows;
	size_t most_bytes;
} InsertTarget;

typedef struct InsertFeed InsertFeed;

/* `placed` has an element for every run of the change set; ours are filled from `result_pool`. */
InsertFeed *insert_feed_create(MemPool *pool, const ChangeSet *changes, const size_t *runs,
							   size_t run_count, MemPool *result_pool, RunPlacements *placed);

/* Whole rows, each of which lasts until the next call. NULL ends them. */
typedef struct RowStream
{
	const Cell *(*next)(void *arg);
	void *arg;
} RowStream;

/* For rows that only move to another file, and keep their commit time, sequence number and key. */
InsertFeed *insert_feed_of_stored_rows(MemPool *pool, const KeyLayout *keys, RowStream rows);

/* A NULL feed has none. */
bool insert_feed_has_rows(const InsertFeed *feed);

/* At least one row, if there is any. The batch lasts until the next call. */
InsertBatch insert_feed_take(InsertFeed *feed, const InsertTarget *target);

/* The stored RowId of a pending row; false if it did not survive. */
bool placed_row_id(const RunPlacements *placed, RowId pending, RowId *id);

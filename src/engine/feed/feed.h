/* The changes between two versions of a table. */
#pragma once

#include "engine/feed/commit_order.h"
#include "engine/feed/slice_diff.h"
#include "engine/version/version.h"

typedef enum FeedMode
{
	FEED_CDC,          /* every change of every commit */
	FEED_LATEST_STATE, /* each key that was written, once */
	FEED_DIFFERENCES   /* each key whose values differ, once */
} FeedMode;

/*
 * Sets of commits. The start is part of the end, and an empty one is the table before it had rows.
 */
typedef struct FeedWindow
{
	const CommitOrder *order;
	CommittedWrites start;
	CommittedWrites end;
} FeedWindow;

typedef struct FeedRequest
{
	FeedWindow window;
	FeedMode mode;
	bool omits_deletes;
	const TableVersion *table; /* the present one, in whose schema all rows are given */
	ColumnList columns;
} FeedRequest;

typedef struct FeedChange
{
	const RowDiff *rows;
	InstantTime instant;  /* of the last commit that changed the row */
	InstantTime position; /* that commit's commit_position() */
} FeedChange;

typedef void (*FeedSink)(void *arg, const FeedChange *change);

/* Fails, naming the earliest usable instant, if some of the history that it needs is gone. */
void feed_read(MemPool *pool, const FeedRequest *request, FeedSink sink, void *arg);

/*
 * Fails, with the cause, unless a set that was once a version of the table, and has been stored
 * since, can start a window: its commits may have been undone or archived.
 */
void feed_require_resumable(const CommitOrder *order, const CommittedWrites *start);

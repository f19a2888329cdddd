/*
 * What becomes of one file group's rows, handed out in row order as column edits: the records of
 * its logs, with the transaction's updates and deletes on top.
 */
#pragma once

#include "engine/commit/insert_feed.h"
#include "engine/version/base_file.h"
#include "parquet/writer.h"

/* Row numbers count from the batch's first row. */
typedef struct EditBatch
{
	ColumnEdit *columns; /* by the schema, meta columns included */
	const uint32_t *deleted_rows;
	uint32_t deleted_count;
	uint32_t updated_count;
	uint64_t value_bytes; /* of the data columns */
	uint32_t end_row;     /* in the file: the batch has all edits before it */
} EditBatch;

/* What the transaction itself has done to the rows that have been handed out. */
typedef struct OwnEdits
{
	uint64_t updates;
	uint64_t deletes;
	uint64_t value_bytes;
} OwnEdits;

typedef struct EditFeed EditFeed;

/* If the transaction has changed the group, the index must have loaded it. */
EditFeed *edit_feed_create(MemPool *pool, const ChangeSet *changes, uint32_t group);

/* Adds the logs' records, before any are taken. `source` is NULL if there is no base file. */
void edit_feed_fold_logs(EditFeed *feed, const BaseFile *source);

bool edit_feed_has_rows(const EditFeed *feed);

/*
 * The edits to the file's rows from `first_row` up to `end_row`, or to as many of those as it takes
 * to pass `most_bytes`. The batch lasts until the next call.
 */
EditBatch edit_feed_take(EditFeed *feed, RowStamper *stamper, uint32_t first_row, uint32_t end_row,
						 size_t most_bytes);

/* After those, the rows that only the logs have. At least one, if any survives. */
InsertBatch edit_feed_take_log_only(EditFeed *feed, RowStamper *stamper, uint32_t most_rows,
									size_t most_bytes);

OwnEdits edit_feed_own_edits(const EditFeed *feed);

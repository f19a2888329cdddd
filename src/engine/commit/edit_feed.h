/* The updates and deletes of one file group, handed out in row order as column edits. */
#pragma once

#include "engine/changes/change_set.h"
#include "engine/commit/stamper.h"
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

typedef struct EditFeed EditFeed;

/* The index must have loaded the group. */
EditFeed *edit_feed_create(MemPool *pool, const ChangeSet *changes, uint32_t group);

bool edit_feed_has_rows(const EditFeed *feed);

/*
 * The edits to the file's rows from `first_row` up to `end_row`, or to as many of those as it takes
 * to pass `most_bytes`. The batch lasts until the next call.
 */
EditBatch edit_feed_take(EditFeed *feed, RowStamper *stamper, uint32_t first_row, uint32_t end_row,
						 size_t most_bytes);

/* Turning a row group and its edits into several smaller row groups, where splicing will not do. */
#pragma once

#include "engine/commit/edit_feed.h"
#include "engine/version/base_file.h"

/* The most bytes of values that are gathered for one row group, which bounds a writer's memory. */
#define ROW_GROUP_BYTES (20 * MEGABYTE)

typedef struct Recutter Recutter;

Recutter *recutter_create(MemPool *pool, const BaseFile *source);

/* Starts on the rows that the batch covers. */
void recutter_begin(Recutter *recutter, uint32_t first_row, const EditBatch *batch);

/*
 * Gives the next edited rows, by the schema's columns, and returns how many; 0 at the batch's end.
 */
uint32_t recutter_next(Recutter *recutter, const Vector **columns);

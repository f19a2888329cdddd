/* The rows in which two states of some file groups differ. README.md says how they are found. */
#pragma once

#include "hudi/keys/keys.h"
#include "hudi/timeline/file_slices.h"

/* One file group, before and after. NULL where it does not exist. */
typedef struct SlicePair
{
	const FileSlice *before;
	const FileSlice *after;
} SlicePair;

typedef struct DiffSide
{
	const CommittedWrites *writes;
	const bool *hidden; /* NULL, or by column: null in every row, whatever the files hold */
} DiffSide;

typedef struct DiffRequest
{
	const KeyLayout *keys;
	ColumnList columns;
	const SlicePair *pairs;
	size_t pair_count;
	DiffSide before;
	DiffSide after;

	/* Rising. A row that one of these stamped has changed, even if its values are the same. */
	const InstantTime *stamps;
	size_t stamp_count;

	/* As in Hudi's change feed, a replaced group's rows are deleted, even if their keys return. */
	bool deletes_replaced_rows;
} DiffRequest;

/* Rows have a cell for each column of the schema. Those requested are set, and the commit time. */
typedef struct RowDiff
{
	const Cell *before; /* NULL for an insert */
	const Cell *after;  /* NULL for a delete */
	Cell record_key;    /* null only in a table with neither keys nor meta columns */
	Slice identity;     /* equal for rows that count as one */
	size_t pair;        /* that holds the row afterwards, or else held it before */
} RowDiff;

/* The difference lasts until the call returns. */
typedef void (*DiffSink)(void *arg, const RowDiff *diff);

/* Gives the deletes and then the rest, each in the order of the pairs. Memory is bounded. */
void slices_diff(MemPool *parent, const DiffRequest *request, DiffSink sink, void *arg);

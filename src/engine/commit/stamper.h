/* The meta values that a commit gives to the rows that it writes. */
#pragma once

#include "base/vector.h"
#include "hudi/timeline/timeline.h"

/* For one file. */
typedef struct RowStamper
{
	Vector commit_time; /* each of these three holds one value */
	Vector partition;
	Vector file_name;
	ByteBuf sequence_number; /* the next one, which ends in a decimal counter */
	bool is_blank;
} RowStamper;

/* For a table without meta fields, whose files have the columns with nulls in them. */
RowStamper row_stamper_blank(MemPool *pool);

RowStamper row_stamper_new(MemPool *pool, InstantTime time, uint32_t task, const char *partition,
						   const char *file_name);

/* Appends the next values of _hoodie_commit_seqno. */
void row_stamper_next(RowStamper *stamper, Vector *sequence_numbers, uint32_t count);

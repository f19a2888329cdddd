/* The meta values that a commit gives to the rows that it writes. */
#pragma once

#include "base/vector.h"
#include "hudi/timeline.h"

/* For one file. */
typedef struct RowStamper
{
	Vector commit_time; /* each of these three holds one value */
	Vector partition;
	Vector file_name;
	Slice sequence_prefix;
	int64_t sequence;
} RowStamper;

RowStamper row_stamper_new(MemPool *pool, InstantTime time, uint32_t task, const char *partition,
						   const char *file_name);

/* Appends the next _hoodie_commit_seqno. */
static inline void
row_stamper_next(RowStamper *stamper, Vector *sequence_numbers)
{
	buf_append(&sequence_numbers->values, stamper->sequence_prefix.data,
			   stamper->sequence_prefix.size);
	buf_append_integer(&sequence_numbers->values, stamper->sequence++);
	vector_end_row(sequence_numbers, false);
}

/* An empty vector for each column of the schema. */
Vector *column_vectors_new(MemPool *pool, const TableSchema *schema);

/* What the writer asks for in one column chunk of a new row group. */
#pragma once

#include "parquet/schema.h"
#include "parquet/writer.h"

/* The vectors hold values of the whole top-level field, as memory has them. */
typedef struct ChunkOrder
{
	const ParquetColumn *column;
	const SchemaNode *node; /* the top-level field */
	int leaf;
	const ParquetReader *source; /* NULL if all rows are appended ones */
	int row_group;
	int source_column;
	int source_leaf; /* -1 if the source stores the column in another form, or not at all */
	ColumnEdit edit;
	const uint32_t *deleted_rows;
	uint32_t deleted_count;
	const Vector *appended;
	uint32_t appended_count;
	uint32_t rows; /* in the result; not 0 */
	ParquetCodec codec;
	uint32_t page_rows;
	bool reencode;
	bool afresh;
	bool wants_bloom_filter;
} ChunkOrder;

static inline bool
order_is_rewrite(const ChunkOrder *order)
{
	return order->source != NULL && order->source_leaf < 0;
}

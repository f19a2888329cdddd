/* Making one column chunk of a new row group. README.md gives the invariants. */
#pragma once

#include "parquet/chunk_builder.h"
#include "parquet/writer.h"

typedef struct ChunkOrder
{
	const ParquetColumn *column;
	int column_number;
	const ParquetReader *source; /* NULL if all rows are appended ones */
	int row_group;
	ColumnEdit edit;
	const uint32_t *deleted_rows;
	uint32_t deleted_count;
	const Vector *appended;
	uint32_t appended_count;
	uint32_t rows; /* in the result; not 0 */
	ParquetCodec codec;
	uint32_t page_rows;
	bool reencode;
} ChunkOrder;

/* The draft borrows from the source's footer. */
void splice_chunk(const ChunkOrder *order, Workspace *work, ChunkDraft *draft);

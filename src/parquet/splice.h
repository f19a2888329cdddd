/* Making one column chunk of a new row group. README.md gives the invariants. */
#pragma once

#include "parquet/chunk_builder.h"

/* The draft borrows from the source's footer. */
void splice_chunk(const ChunkOrder *order, Workspace *work, ChunkDraft *draft);

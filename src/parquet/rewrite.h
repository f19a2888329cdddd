/* Encoding a column afresh from what a projection reads: converted values, or a default. */
#pragma once

#include "parquet/splice.h"

/* Takes an order, a workspace and a draft for each leaf of the column, which is read only once. */
void rewrite_column(const ChunkOrder *orders, Workspace *const *works, ChunkDraft *drafts);

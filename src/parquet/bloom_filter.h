/* Parquet's split-block Bloom filters, which hash a value's PLAIN bytes without their length. */
#pragma once

#include "parquet/chunk_builder.h"

/*
 * Gives a spliced or newly encoded chunk its filter, if it should have one and has not kept the
 * source's: that one with the new values added, or a new one if that would be too full.
 */
void bloom_filter_settle(const ChunkOrder *order, Workspace *work, ChunkDraft *draft);

/* The steps of making a new one, for a caller that has the values. */
ByteBuf bloom_filter_start(MemPool *pool, uint64_t most_values);
void bloom_filter_add_rows(ByteBuf *bits, const ChunkOrder *order, const Vector *values,
						   uint32_t count, PageValues *scratch);
void bloom_filter_add_slots(ByteBuf *bits, const Vector *slots);
void bloom_filter_finish(ByteBuf *bits, ChunkDraft *draft);

/* Whether the chunk is to have a filter. */
bool bloom_filter_is_due(const ChunkOrder *order);

/* Empty if the chunk has no filter that we can use; such a one covers every value. */
ByteBuf bloom_filter_read(MemPool *pool, const ParquetReader *reader, const ChunkMeta *chunk);
bool bloom_filter_covers(const ByteBuf *bits, const Vector *slots);

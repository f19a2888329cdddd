/*
 * Putting a column chunk together from new rows and from pages that are copied.
 *
 * New rows wait in `pending` until they are flushed into pages. Every page, new or copied, passes
 * through one function, which refuses an indexed page after a PLAIN one.
 */
#pragma once

#include "parquet/chunk_order.h"
#include "parquet/dictionary.h"
#include "parquet/page_decode.h"
#include "parquet/page_encode.h"

/* A page ends once its values, were they PLAIN, reach this size. */
#define PAGE_BYTES MEGABYTE

/* New rows that would take a dictionary beyond this size start the PLAIN pages. */
#define DICTIONARY_BYTES MEGABYTE

/* All the scratch memory of one thread. */
typedef struct Workspace
{
	PageDecoder *decoder;
	PageEncoder encoder;
	Dictionary dictionary;
	PageValues page; /* for the builder's caller */
	PageValues pending;
	PageValues spare;
	PageValues fresh; /* an edit's values, taken apart */
	ByteBuf dense;
	ByteBuf indices;
	struct Workspace *next_idle;
} Workspace;

/* A page, with an offset into the source file if it is copied and into `bytes` if not. */
typedef struct ChunkPiece
{
	PageLocation location;
	bool copied;
} ChunkPiece;

/* A finished chunk that has no place in the file yet. */
typedef struct ChunkDraft
{
	MemPool *pool; /* holds all but `bytes`, and is reset for each chunk */
	ByteBuf bytes;
	ChunkMeta meta; /* a column index or a bloom filter in it is a range of the source file */
	ChunkPiece dictionary;
	ChunkPiece *pages;
	uint32_t page_count;
	Slice column_index; /* these two are new ones */
	Slice bloom_filter;
} ChunkDraft;

typedef struct ChunkBuilder
{
	const ChunkOrder *order;
	const ParquetColumn *column;
	Workspace *work;
	ChunkDraft *draft;
	uint32_t page_rows;
	uint32_t rows;          /* in the pages so far */
	ValueStats *page_stats; /* one for each of them */
	uint32_t indexed_pages;
	bool indexing; /* new pages may still use the dictionary */
} ChunkBuilder;

Workspace *workspace_create(MemPool *pool);

/* Empties the draft, except for its pool. */
ChunkBuilder builder_start(const ChunkOrder *order, Workspace *work, ChunkDraft *draft,
						   ParquetCodec codec);

/* Takes the rows, and leaves the page in any state. Indices refer to the builder's dictionary. */
void builder_add_page(ChunkBuilder *builder, PageValues *page);

/* Adds rows, as shred_rows() takes them, and flushes the pages that they fill. */
void builder_add_rows(ChunkBuilder *builder, const Vector *values, uint32_t count);

/* Whether the pending rows are so few that they should share a page with what follows. */
bool builder_has_remnant(const ChunkBuilder *builder);

/* Flushes only full pages, and leaves the rest pending. */
void builder_flush_full(ChunkBuilder *builder);

/* Flushes all that is pending, in pages of equal size. */
void builder_flush(ChunkBuilder *builder);

/* Nothing may be pending. The caller keeps the draft's census and totals for copied pages. */
void builder_copy_page(ChunkBuilder *builder, PageLocation source, uint32_t rows, bool indexed,
					   ValueStats stats);

/*
 * Nothing may be pending. Adds a page from its uncompressed body, as page_encode_body() takes it.
 */
void builder_add_body(ChunkBuilder *builder, Slice body, uint32_t rows, bool indexed,
					  ValueStats stats);

/* Widens a page's statistics to values or indices that it gains. Notes the use of the latter. */
ValueStats builder_widen(ChunkBuilder *builder, ValueStats stats, DenseValues gained, bool indexed);

/* The statistics of a page that will be copied. Notes its use of the dictionary. */
ValueStats builder_describe(ChunkBuilder *builder, PageValues *page);

/* Writes the dictionary if pages use it, unless the caller has put a copied one in the draft. */
void builder_finish(ChunkBuilder *builder);

/* What the rest of src/parquet/ sees of an open file and of its chunks. */
#pragma once

#include "parquet/page_decode.h"
#include "parquet/reader.h"

#define PARQUET_WRITER_NAME "hudi_fdw"

/* Statistics that cannot be trusted have been removed from `meta`, so all that it says holds. */
struct ParquetReader
{
	InputFile *file;
	FileMeta meta;
	uint64_t footer_offset;
	bool is_ours;           /* so its chunks keep the rules of README.md */
	bool needs_old_name;    /* readers make up for its writer's faults, going by `created_by` */
	bool always_compresses; /* whatever its version 2 pages say */
};

struct ChunkReader
{
	MemPool *pool;
	const ParquetReader *reader;
	const ParquetColumn *column;
	const ChunkMeta *meta;
	int row_group;
	uint32_t rows;
	PageDecoder *decoder;

	PageLocation *pages; /* one more follows the last, with the row count */
	uint32_t page_count;
	FileRange dictionary;
	ParquetPageHeader dictionary_header; /* once the dictionary is loaded */
	bool dictionary_loaded;
	ValueStats *page_stats; /* NULL if there is no usable column index */
	bool page_stats_loaded;

	/* From the headers if they were scanned, else from the footer. */
	PageCensus census;
	uint64_t uncompressed_size;
	uint32_t indexed_pages;
	bool has_header_statistics; /* known only from the headers */

	/*
	 * The pages cannot be carried into a file of ours as they are: they are out of order, or have
	 * something between them, or share rows. Pages that share rows count as one.
	 */
	bool is_irregular;
};

/* Finds the pages by the offset index, or by their headers if there is none or `scan` is set. */
ChunkReader *chunk_open_with(MemPool *pool, const ParquetReader *reader, int row_group, int column,
							 PageDecoder *decoder, bool scan);

/* The entries, which are none if the chunk has no dictionary. */
const Vector *chunk_dictionary(ChunkReader *chunk);

/* One for each page, or NULL. */
const ValueStats *chunk_page_stats(ChunkReader *chunk);

ParquetPageHeader chunk_decode_page(ChunkReader *chunk, uint32_t page, PageValues *values);

/* Reports: column "<name>" in row group <number> <fault>. */
_Noreturn void chunk_fail_damaged(const ChunkReader *chunk, const char *fault);

/* Whether bounds have the column's width and are in order. */
bool stats_bounds_are_sane(const ParquetColumn *column, const ValueStats *stats);
ValueBounds stats_to_bounds(const ParquetColumn *column, const ValueStats *stats);

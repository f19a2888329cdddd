/* One leaf column's chunk. leaf_open.c finds its pages, and leaf_reader.c reads them. */
#pragma once

#include "parquet/page_decode.h"
#include "parquet/source.h"

/* One column chunk, as it is stored. */
typedef struct LeafReader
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
	bool was_picked_from;
	uint32_t next_page;     /* after the last that was decoded */
	uint64_t expected_end;  /* of what the storage has been told to expect */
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
} LeafReader;

/*
 * Finds the pages by the offset index, or by their headers if there is none or `scan` is set. The
 * result belongs to the pool, and keeps its dictionary in the decoder until another is opened.
 */
LeafReader *leaf_open(MemPool *pool, const ParquetReader *reader, int row_group, int column,
					  PageDecoder *decoder, bool scan);

/* Bytes of the file, which last until the chunk's decoder is next used. */
Slice leaf_read_range(const LeafReader *leaf, uint64_t offset, size_t size);

/* The entries, which are none if the chunk has no dictionary. */
const Vector *leaf_dictionary(LeafReader *leaf);

/* One for each page, or NULL. */
const ValueStats *leaf_page_stats(LeafReader *leaf);

ParquetPageHeader leaf_decode_page(LeafReader *leaf, uint32_t page, PageValues *values);

/* The same in two steps, as in page_decode.h. False if the page can only be decoded at once. */
bool leaf_outline_page(LeafReader *leaf, uint32_t page, PageValues *values, EncodedPage *encoded);
void leaf_decode_values(LeafReader *leaf, uint32_t page, const EncodedPage *encoded,
						const Vector *entries, PageValues *values);

/* As page_pick_value(), in the memory of any decoder. False if the whole page must be decoded. */
bool leaf_pick_value(LeafReader *leaf, uint32_t row, PageDecoder *decoder, Cell *cell);

/* Reports: column "<name>" in row group <number> <fault>. */
_Noreturn void leaf_fail_damaged(const LeafReader *leaf, const char *fault);

/* For leaf_open.c, which has no page numbers yet. A page of the leaf has at most `rows` rows. */
ParquetPageHeader leaf_decode_location(LeafReader *leaf, PageLocation location, uint32_t rows,
									   PageValues *values);

/* Unless `fault` is NULL, reports: the page of column "<name>" at offset <offset> <fault>. */
void leaf_check_page(const LeafReader *leaf, uint64_t offset, const char *fault);
_Noreturn void leaf_refuse(const LeafReader *leaf, const char *feature);

static inline uint32_t
page_of_row(const PageLocation *pages, uint32_t count, uint32_t row)
{
	uint32_t low = 0;

	for (uint32_t high = count; high - low > 1;)
	{
		uint32_t middle = low + (high - low) / 2;

		if (pages[middle].first_row <= row)
			low = middle;
		else
			high = middle;
	}
	return low;
}

static inline uint32_t
leaf_page_of_row(const LeafReader *leaf, uint32_t row)
{
	return page_of_row(leaf->pages, leaf->page_count, row);
}

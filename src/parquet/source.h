/* What the rest of src/parquet/ sees of an open file and of its chunks. */
#pragma once

#include "parquet/page_decode.h"
#include "parquet/reader.h"

#define PARQUET_WRITER_NAME "hudi_fdw"

typedef struct ReaderColumn
{
	Field field;
	const SchemaNode *stored; /* NULL if the file lacks it */
	const SchemaNode *node;   /* how that is read; NULL if it cannot be */
	bool needs_conversion;    /* from the node's type */
	bool is_ambiguous;
	Cell missing;
	ValueBounds *chunk_bounds; /* one for each row group, if they are not the stored ones */
} ReaderColumn;

/* Statistics that cannot be trusted have been removed from `meta`, so all that it says holds. */
struct ParquetReader
{
	InputFile *file;
	FileStamp stamp;
	bool has_stamp; /* what is read of the file may be cached under it */
	FileMeta meta;
	uint64_t footer_offset;
	size_t unread_pair;
	FileRange unread_value; /* of that pair, unless this is empty */
	ReaderColumn *columns;
	int column_count;
	bool is_projection;
	LegacyCalendar calendar;
	bool is_ours;           /* so its chunks keep the rules of README.md */
	bool needs_old_name;    /* readers make up for its writer's faults, going by `created_by` */
	bool always_compresses; /* whatever its version 2 pages say */
};

Slice reader_pair_value(MemPool *pool, const ParquetReader *reader, size_t pair);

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

/* Finds the pages by the offset index, or by their headers if there is none or `scan` is set. */
LeafReader *leaf_open(MemPool *pool, const ParquetReader *reader, int row_group, int column,
					  PageDecoder *decoder, bool scan);

/* Bytes of the file, which last until the chunk's decoder is next used. */
Slice leaf_read_range(const LeafReader *chunk, uint64_t offset, size_t size);

/* The entries, which are none if the chunk has no dictionary. */
const Vector *leaf_dictionary(LeafReader *chunk);

/* One for each page, or NULL. */
const ValueStats *leaf_page_stats(LeafReader *chunk);

ParquetPageHeader leaf_decode_page(LeafReader *chunk, uint32_t page, PageValues *values);

/* The same in two steps, as in page_decode.h. False if the page can only be decoded at once. */
bool leaf_outline_page(LeafReader *chunk, uint32_t page, PageValues *values, EncodedPage *encoded);
void leaf_decode_values(LeafReader *chunk, uint32_t page, const EncodedPage *encoded,
						const Vector *entries, PageValues *values);

/* As page_pick_value(), in the memory of any decoder. False if the whole page must be decoded. */
bool leaf_pick_value(LeafReader *chunk, uint32_t row, PageDecoder *decoder, Cell *cell);

/* Reports: column "<name>" in row group <number> <fault>. */
_Noreturn void leaf_fail_damaged(const LeafReader *chunk, const char *fault);

/* Whether bounds have the column's width and are in order. */
bool stats_bounds_are_sane(const ParquetColumn *column, const ValueStats *stats);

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
leaf_page_of_row(const LeafReader *chunk, uint32_t row)
{
	return page_of_row(chunk->pages, chunk->page_count, row);
}

/* Gives a reader the file's own fields as its columns. */
void reader_list_columns(MemPool *pool, ParquetReader *reader);

/* Says why a column that is stored has no node. */
_Noreturn void column_fail_unreadable(MemPool *pool, const ParquetReader *reader,
									  const ReaderColumn *column);

bool column_has_statistics(const ParquetReader *reader, const ReaderColumn *column);

/* Needs `stats` only if the column has statistics, and the pool only if they must be converted. */
ValueBounds column_bounds(MemPool *pool, const ParquetReader *reader, const ReaderColumn *column,
						  const ValueStats *stats);

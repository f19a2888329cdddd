/* Finding the pages of a column chunk, and their statistics. */
#include "parquet/leaf_reader.h"
#include "parquet/statistics.h"

/* Enough for a page header, unless it has long statistics. */
#define HEADER_GUESS ((size_t) 256)

/* The splicer adds up to this many sorts of page to a census. */
#define NEW_PAGE_SORTS 3

static ParquetPageHeader
read_header(const LeafReader *leaf, uint64_t offset, uint64_t left)
{
	ParquetPageHeader header;
	size_t most = LESSER(left, MAX_PAGE_HEADER_BYTES);

	for (size_t size = HEADER_GUESS;
		 !page_header_parse(leaf_read_range(leaf, offset, LESSER(size, most)), &header); size *= 16)
		if (size >= most)
			leaf_check_page(leaf, offset, "has a malformed header");
	if (page_header_extent(&header) > LESSER(left, MAX_STORED_PAGE_BYTES))
		leaf_check_page(leaf, offset, "runs past the end of its chunk");
	return header;
}

/* Returns how many rows start in the page. */
static uint32_t
add_scanned_page(LeafReader *leaf, const ParquetPageHeader *header, PageLocation location)
{
	uint32_t rows = header->slots;

	if (encoding_is_indexed(header->encoding))
		leaf->is_irregular |= leaf->indexed_pages++ != leaf->page_count;
	/* A version 2 header counts rows, but older writers let them span those pages too. */
	if (leaf->column->max_repetition > 0)
	{
		leaf_decode_location(leaf, location, leaf->rows, &leaf->decoder->part);
		rows = leaf->decoder->part.rows;
		if (page_starts_within_row(&leaf->decoder->part) && leaf->page_count > 0)
		{
			PageLocation *previous = &leaf->pages[leaf->page_count - 1];
			uint64_t size = location.offset + location.size - previous->offset;

			if (size > MAX_STORED_PAGE_BYTES)
				leaf_refuse(leaf, "rows that span more than 2 GB of pages");
			previous->size = (uint32_t) size;
			leaf->is_irregular = true;
			return rows;
		}
	}
	if (rows == 0)
		leaf_check_page(leaf, location.offset, "has values but no rows");
	*POOL_PUSH(leaf->pool, leaf->pages, leaf->page_count) = location;
	return rows;
}

static void
scan_headers(LeafReader *leaf)
{
	FileRange range = leaf->meta->pages;
	uint64_t slots = 0;
	uint64_t rows = 0;

	for (uint64_t done = 0; slots < leaf->meta->slots && done < range.size && rows <= leaf->rows;)
	{
		ParquetPageHeader header = read_header(leaf, range.offset + done, range.size - done);
		PageLocation location = {range.offset + done, (uint32_t) page_header_extent(&header),
								 (uint32_t) rows};

		check_cancel();
		if (header.type == PAGE_DICTIONARY && done > 0)
			leaf_check_page(leaf, location.offset, "is a dictionary, but does not come first");
		if (header.type == PAGE_DICTIONARY)
			leaf->dictionary = (FileRange){location.offset, location.size};
		else if (page_header_has_rows(&header))
		{
			rows += add_scanned_page(leaf, &header, location);
			slots += header.slots;
		}
		else
			leaf->is_irregular = true;
		leaf->is_irregular |= !census_add(&leaf->census, header.type, header.encoding, 1);
		leaf->has_header_statistics |= header.has_statistics;
		leaf->uncompressed_size += (uint64_t) header.header_size + header.uncompressed_size;
		done += location.size;
	}
	if (slots != leaf->meta->slots || rows != leaf->rows)
		leaf_fail_damaged(leaf, "has pages that do not add up to its size");
	leaf->pages = pool_grow_array(leaf->pool, leaf->pages, leaf->page_count, sizeof(PageLocation));
}

static bool
offset_index_fits(const LeafReader *leaf)
{
	const PageLocation *pages = leaf->pages;
	FileRange range = leaf->meta->pages;
	uint64_t end = range.offset;

	for (uint32_t i = 0; i < leaf->page_count; i++)
	{
		if (pages[i].offset < end || pages[i].size == 0 || pages[i].first_row >= leaf->rows ||
			(i == 0 ? pages[i].first_row != 0 : pages[i].first_row <= pages[i - 1].first_row))
			return false;
		end = pages[i].offset + pages[i].size;
	}
	return end <= range.offset + range.size;
}

static void
read_offset_index(LeafReader *leaf)
{
	const ChunkMeta *meta = leaf->meta;

	require_within_limit(input_path(leaf->reader->file), "bytes in a page index",
						 meta->offset_index.size, MAX_FOOTER_BYTES);

	Slice bytes = leaf_read_range(leaf, meta->offset_index.offset, meta->offset_index.size);

	if (!offset_index_parse(leaf->pool, bytes, &leaf->pages, &leaf->page_count) ||
		!offset_index_fits(leaf))
		leaf_fail_damaged(leaf, "has a malformed offset index");
	leaf->dictionary = (FileRange){meta->pages.offset, leaf->pages[0].offset - meta->pages.offset};
	leaf->census = meta->census;
	leaf->uncompressed_size = meta->uncompressed_size;
	leaf->indexed_pages = (uint32_t) census_data_pages(&meta->census, true);

	uint64_t covered = leaf->dictionary.size;

	for (uint32_t i = 0; i < leaf->page_count; i++)
		covered += leaf->pages[i].size;
	leaf->is_irregular =
		covered != meta->pages.size || census_data_pages(&meta->census, false) != leaf->page_count;
}

LeafReader *
leaf_open(MemPool *pool, const ParquetReader *reader, int row_group, int column,
		  PageDecoder *decoder, bool scan)
{
	const RowGroupMeta *group = &reader->meta.row_groups[row_group];
	LeafReader *leaf = POOL_NEW(pool, LeafReader);

	*leaf = (LeafReader){
		.pool = pool,
		.reader = reader,
		.column = &reader->meta.schema.columns[column],
		.meta = &group->chunks[column],
		.row_group = row_group,
		.rows = group->rows,
		.decoder = decoder,
	};
	vector_clear(&decoder->dictionary);
	decoder->dictionary.width = leaf->column->width;
	if (scan || leaf->rows == 0 || leaf->meta->offset_index.size == 0)
		scan_headers(leaf);
	else
		read_offset_index(leaf);
	leaf->pages[leaf->page_count].first_row = leaf->rows;
	leaf->is_irregular |= (leaf->dictionary.size > 0) != (leaf->indexed_pages > 0) ||
						  leaf->census.count > COUNT_OF(leaf->census.sorts) - NEW_PAGE_SORTS;
	return leaf;
}

/* parquet-java marks pages as null, with a count of -1, when it has kept no statistics. */
static bool
page_stats_are_sane(const LeafReader *leaf, const ValueStats *stats, uint32_t page)
{
	int64_t rows = leaf->pages[page + 1].first_row - leaf->pages[page].first_row;

	if (stats->null_count < 0 || leaf->column->max_repetition > 0)
		return stats->null_count >= 0;
	if (stats->null_count > rows)
		return false;
	return stats->all_null ? stats->null_count == rows : stats_bounds_are_sane(leaf->column, stats);
}

const ValueStats *
leaf_page_stats(LeafReader *leaf)
{
	FileRange range = leaf->meta->column_index;

	if (leaf->page_stats_loaded || range.size == 0 || range.size > MAX_FOOTER_BYTES)
		return leaf->page_stats;

	void *bytes = pool_alloc(leaf->pool, range.size);
	ValueStats *stats = POOL_ARRAY(leaf->pool, ValueStats, leaf->page_count);

	input_read(leaf->reader->file, range.offset, bytes, range.size);
	leaf->page_stats_loaded = true;
	if (!column_index_parse(slice_of(bytes, range.size), stats, leaf->page_count))
		return NULL;
	for (uint32_t page = 0; page < leaf->page_count; page++)
	{
		if (!page_stats_are_sane(leaf, &stats[page], page))
			return NULL;
		/* The index does not say whether it has shortened a string. */
		stats[page].exact = leaf->column->width != 0;
	}
	leaf->page_stats = stats;
	return stats;
}

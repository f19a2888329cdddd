/* Finding and reading the pages of a column chunk. */
#include "parquet/source.h"

#include "base/cache.h"

/* Enough for a page header, unless it has long statistics. */
#define HEADER_GUESS ((size_t) 256)

#define MOST_EXPECTED_BYTES (8 * MEGABYTE)

/* The splicer adds up to this many sorts of page to a census. */
#define NEW_PAGE_SORTS 3

void
leaf_fail_damaged(const LeafReader *chunk, const char *fault)
{
	fail_damaged(input_path(chunk->reader->file), "column \"%s\" in row group %d %s",
				 chunk->column->name, chunk->row_group, fault);
}

static void
check_page(const LeafReader *chunk, uint64_t offset, const char *fault)
{
	if (fault != NULL)
		fail_damaged(input_path(chunk->reader->file), "the page of column \"%s\" at offset %llu %s",
					 chunk->column->name, (unsigned long long) offset, fault);
}

static _Noreturn void
refuse(const LeafReader *chunk, const char *feature)
{
	fail(SQLSTATE_NOT_SUPPORTED, "column \"%s\" of file \"%s\" uses %s, which is not supported",
		 chunk->column->name, input_path(chunk->reader->file), feature);
}

static Slice
read_into(PageDecoder *decoder, const LeafReader *chunk, uint64_t offset, size_t size)
{
	require_within_limit(input_path(chunk->reader->file), "stored bytes in a page", size,
						 MAX_STORED_PAGE_BYTES);

	void *bytes = scratch_room(&decoder->stored, size);

	input_read(chunk->reader->file, offset, bytes, size);
	return slice_of(bytes, size);
}

Slice
leaf_read_range(const LeafReader *chunk, uint64_t offset, size_t size)
{
	return read_into(chunk->decoder, chunk, offset, size);
}

static uint64_t
page_size(const ParquetPageHeader *header)
{
	return (uint64_t) header->header_size + header->stored_size;
}

static bool
holds_rows(const ParquetPageHeader *header)
{
	return (header->type == PAGE_DATA_V1 || header->type == PAGE_DATA_V2) && header->slots > 0;
}

/* Takes the first page off the bytes, which were read from `offset`. */
static StoredPage
take_page(const LeafReader *chunk, Slice *bytes, uint64_t offset)
{
	StoredPage page = {.column = chunk->column, .codec = chunk->meta->codec};

	if (!codec_can_decompress(page.codec))
		refuse(chunk, codec_name(page.codec));
	if (!page_header_parse(*bytes, &page.header) || page_size(&page.header) > bytes->size)
		check_page(chunk, offset, "has a malformed header");
	if (page.header.uncompressed_size > chunk->meta->uncompressed_size)
		check_page(chunk, offset, "is larger than its chunk");
	require_within_limit(input_path(chunk->reader->file), "bytes in a page",
						 page.header.uncompressed_size, MAX_PAGE_BYTES);
	page.header.is_compressed |= chunk->reader->always_compresses;
	page.body = slice_of(bytes->data + page.header.header_size, page.header.stored_size);
	*bytes = slice_of(page.body.data + page.body.size, bytes->size - page_size(&page.header));
	return page;
}

/* Returns its header. */
static ParquetPageHeader
decode_dictionary(const LeafReader *chunk, PageDecoder *decoder, Vector *entries)
{
	FileRange range = chunk->dictionary;
	Slice bytes = read_into(decoder, chunk, range.offset, range.size);
	StoredPage page = take_page(chunk, &bytes, range.offset);

	if (page.header.type != PAGE_DICTIONARY || bytes.size > 0)
		check_page(chunk, range.offset, "is not the dictionary that it should be");
	page_require_slots(input_path(chunk->reader->file), chunk->column, page.header.slots);
	check_page(chunk, range.offset, page_decode_dictionary(decoder, &page, entries));
	return page.header;
}

static const Vector *
load_dictionary(LeafReader *chunk, PageDecoder *decoder)
{
	if (!chunk->dictionary_loaded && chunk->dictionary.size > 0)
	{
		chunk->dictionary_header = decode_dictionary(chunk, decoder, &chunk->decoder->dictionary);
		chunk->dictionary_loaded = true;
	}
	return &chunk->decoder->dictionary;
}

const Vector *
leaf_dictionary(LeafReader *chunk)
{
	return load_dictionary(chunk, chunk->decoder);
}

typedef struct DictionaryRequest
{
	const LeafReader *chunk;
	PageDecoder *decoder;
} DictionaryRequest;

/* Without nulls or spare room, since the cache is small and there are many. */
static const void *
make_dictionary(MemPool *pool, void *arg)
{
	const DictionaryRequest *request = arg;
	Vector *decoded = &request->decoder->dictionary;
	Vector *entries = POOL_NEW(pool, Vector);

	(void) decode_dictionary(request->chunk, request->decoder, decoded);
	*entries = (Vector){.width = decoded->width, .count = decoded->count};
	entries->values.data = (uint8_t *) slice_copy(pool, buf_slice(&decoded->values)).data;
	entries->ends.data = (uint8_t *) slice_copy(pool, buf_slice(&decoded->ends)).data;
	return entries;
}

/* It lasts until the decoder's next pick. */
static const Vector *
cached_dictionary(const LeafReader *chunk, PageDecoder *decoder)
{
	struct
	{
		FileStamp stamp;
		int64_t row_group;
		int64_t column;
	} key = {chunk->reader->stamp, chunk->row_group,
			 chunk->column - chunk->reader->meta.schema.columns};

	pool_reset(decoder->holder);
	return cache_get(decoder->holder, slice_of(&key, sizeof(key)), make_dictionary,
					 &(DictionaryRequest){chunk, decoder});
}

/* Often a chunk has only one value picked, and fresh memory would cost more than the decoding. */
static const Vector *
dictionary_for_pick(LeafReader *chunk, PageDecoder *decoder)
{
	if (chunk->was_picked_from || chunk->dictionary_loaded || chunk->dictionary.size == 0 ||
		decoder == chunk->decoder)
		return load_dictionary(chunk, decoder);
	chunk->was_picked_from = true;
	if (chunk->reader->has_stamp)
		return cached_dictionary(chunk, decoder);
	(void) decode_dictionary(chunk, decoder, &decoder->dictionary);
	return &decoder->dictionary;
}

/* Keeps a header from making us allocate more than the rest of the metadata allows. */
static void
check_data_header(const LeafReader *chunk, const ParquetPageHeader *header, PageLocation location,
				  uint32_t rows)
{
	if (!encoding_is_supported(header->encoding))
		refuse(chunk, pool_printf(chunk->pool, "encoding %d", header->encoding));
	if (header->slots > (chunk->column->max_repetition > 0 ? chunk->meta->slots : rows))
		check_page(chunk, location.offset, "has too many values");
	page_require_slots(input_path(chunk->reader->file), chunk->column, header->slots);
}

static ParquetPageHeader
decode_location(LeafReader *chunk, PageLocation location, uint32_t rows, PageValues *values)
{
	PageDecoder *decoder = chunk->decoder;
	Slice bytes = leaf_read_range(chunk, location.offset, location.size);
	StoredPage page = take_page(chunk, &bytes, location.offset);

	if (!holds_rows(&page.header) || (bytes.size > 0 && !chunk->is_irregular))
		check_page(chunk, location.offset, "is not the one that the offset index lists");
	if (!chunk->dictionary_loaded && chunk->dictionary.size > 0 &&
		(encoding_is_indexed(page.header.encoding) || bytes.size > 0))
	{
		/* The dictionary passes through the same buffer. */
		leaf_dictionary(chunk);
		return decode_location(chunk, location, rows, values);
	}
	check_data_header(chunk, &page.header, location, rows);
	check_page(chunk, location.offset, page_decode_data(decoder, &page, values));
	while (bytes.size > 0)
	{
		StoredPage next = take_page(chunk, &bytes, location.offset);

		if (!holds_rows(&next.header))
			continue;
		check_data_header(chunk, &next.header, location, rows);
		page_require_slots(input_path(chunk->reader->file), chunk->column,
						   values->slots.count + next.header.slots);
		check_page(chunk, location.offset, page_decode_data(decoder, &next, &decoder->part));
		page_values_join(values, &decoder->part, &decoder->dictionary, &decoder->spare);
	}
	return page.header;
}

static bool
starts_within_row(const PageValues *values)
{
	return values->column->max_repetition > 0 && values->repetitions.data[0] != 0;
}

/*
 * Whoever reads pages in order will probably want the rest, and the first page has the dictionary.
 */
static void
read_ahead(LeafReader *chunk, uint32_t page)
{
	FileRange all = chunk->meta->pages;
	uint64_t start = page == 0 ? all.offset : chunk->pages[page].offset;

	if (page == chunk->next_page && start >= chunk->expected_end)
	{
		chunk->expected_end = LESSER(all.offset + all.size, start + MOST_EXPECTED_BYTES);
		input_expect(chunk->reader->file, start, chunk->expected_end - start);
	}
	chunk->next_page = page + 1;
}

ParquetPageHeader
leaf_decode_page(LeafReader *chunk, uint32_t page, PageValues *values)
{
	PageLocation location = chunk->pages[page];
	uint32_t rows = chunk->pages[page + 1].first_row - location.first_row;

	check_cancel();
	read_ahead(chunk, page);

	ParquetPageHeader header = decode_location(chunk, location, rows, values);

	if (values->rows != rows || starts_within_row(values))
		check_page(chunk, location.offset, "has the wrong number of rows");
	return header;
}

static bool
outline_page(const LeafReader *chunk, uint32_t number, PageDecoder *decoder, PageValues *values,
			 EncodedPage *encoded)
{
	const PageLocation *at = &chunk->pages[number];
	uint32_t rows = at[1].first_row - at->first_row;
	Slice bytes = read_into(decoder, chunk, at->offset, at->size);
	StoredPage page = take_page(chunk, &bytes, at->offset);

	check_cancel();
	if (!holds_rows(&page.header) || bytes.size > 0 || page.header.slots != rows)
		return false;
	check_data_header(chunk, &page.header, *at, rows);
	check_page(chunk, at->offset, page_decode_outline(decoder, &page, values, encoded));
	return true;
}

static bool
has_row_in_each_slot(const LeafReader *chunk)
{
	return !chunk->is_irregular && chunk->column->max_repetition == 0;
}

bool
leaf_outline_page(LeafReader *chunk, uint32_t page, PageValues *values, EncodedPage *encoded)
{
	if (!has_row_in_each_slot(chunk))
		return false;
	read_ahead(chunk, page);

	/* The dictionary passes through the same buffer. */
	if (page < chunk->indexed_pages)
		(void) leaf_dictionary(chunk);
	return outline_page(chunk, page, chunk->decoder, values, encoded);
}

void
leaf_decode_values(LeafReader *chunk, uint32_t page, const EncodedPage *encoded,
				   const Vector *entries, PageValues *values)
{
	check_page(chunk, chunk->pages[page].offset,
			   page_decode_values(chunk->decoder, encoded, entries, values));
}

bool
leaf_pick_value(LeafReader *chunk, uint32_t row, PageDecoder *decoder, Cell *cell)
{
	uint32_t page = leaf_page_of_row(chunk, row);
	EncodedPage encoded;

	if (!has_row_in_each_slot(chunk))
		return false;

	const Vector *entries = dictionary_for_pick(chunk, decoder);

	return outline_page(chunk, page, decoder, &decoder->page, &encoded) &&
		   page_pick_value(decoder, &encoded, entries, row - chunk->pages[page].first_row, cell);
}

static ParquetPageHeader
read_header(const LeafReader *chunk, uint64_t offset, uint64_t left)
{
	ParquetPageHeader header;
	size_t most = LESSER(left, MAX_PAGE_HEADER_BYTES);

	for (size_t size = HEADER_GUESS;
		 !page_header_parse(leaf_read_range(chunk, offset, LESSER(size, most)), &header);
		 size *= 16)
		if (size >= most)
			check_page(chunk, offset, "has a malformed header");
	if (page_size(&header) > LESSER(left, MAX_STORED_PAGE_BYTES))
		check_page(chunk, offset, "runs past the end of its chunk");
	return header;
}

/* Returns how many rows start in the page. */
static uint32_t
add_scanned_page(LeafReader *chunk, const ParquetPageHeader *header, PageLocation location)
{
	uint32_t rows = header->slots;

	if (encoding_is_indexed(header->encoding))
		chunk->is_irregular |= chunk->indexed_pages++ != chunk->page_count;
	/* A version 2 header counts rows, but older writers let them span those pages too. */
	if (chunk->column->max_repetition > 0)
	{
		decode_location(chunk, location, chunk->rows, &chunk->decoder->part);
		rows = chunk->decoder->part.rows;
		if (starts_within_row(&chunk->decoder->part) && chunk->page_count > 0)
		{
			PageLocation *previous = &chunk->pages[chunk->page_count - 1];
			uint64_t size = location.offset + location.size - previous->offset;

			if (size > MAX_STORED_PAGE_BYTES)
				refuse(chunk, "rows that span more than 2 GB of pages");
			previous->size = (uint32_t) size;
			chunk->is_irregular = true;
			return rows;
		}
	}
	if (rows == 0)
		check_page(chunk, location.offset, "has values but no rows");
	*POOL_PUSH(chunk->pool, chunk->pages, chunk->page_count) = location;
	return rows;
}

static void
scan_headers(LeafReader *chunk)
{
	FileRange range = chunk->meta->pages;
	uint64_t slots = 0;
	uint64_t rows = 0;

	for (uint64_t done = 0; slots < chunk->meta->slots && done < range.size && rows <= chunk->rows;)
	{
		ParquetPageHeader header = read_header(chunk, range.offset + done, range.size - done);
		PageLocation location = {range.offset + done, (uint32_t) page_size(&header),
								 (uint32_t) rows};

		check_cancel();
		if (header.type == PAGE_DICTIONARY && done > 0)
			check_page(chunk, location.offset, "is a dictionary, but does not come first");
		if (header.type == PAGE_DICTIONARY)
			chunk->dictionary = (FileRange){location.offset, location.size};
		else if (holds_rows(&header))
		{
			rows += add_scanned_page(chunk, &header, location);
			slots += header.slots;
		}
		else
			chunk->is_irregular = true;
		chunk->is_irregular |= !census_add(&chunk->census, header.type, header.encoding, 1);
		chunk->has_header_statistics |= header.has_statistics;
		chunk->uncompressed_size += (uint64_t) header.header_size + header.uncompressed_size;
		done += location.size;
	}
	if (slots != chunk->meta->slots || rows != chunk->rows)
		leaf_fail_damaged(chunk, "has pages that do not add up to its size");
	chunk->pages =
		pool_grow_array(chunk->pool, chunk->pages, chunk->page_count, sizeof(PageLocation));
}

static bool
offset_index_fits(const LeafReader *chunk)
{
	const PageLocation *pages = chunk->pages;
	FileRange range = chunk->meta->pages;
	uint64_t end = range.offset;

	for (uint32_t i = 0; i < chunk->page_count; i++)
	{
		if (pages[i].offset < end || pages[i].size == 0 || pages[i].first_row >= chunk->rows ||
			(i == 0 ? pages[i].first_row != 0 : pages[i].first_row <= pages[i - 1].first_row))
			return false;
		end = pages[i].offset + pages[i].size;
	}
	return end <= range.offset + range.size;
}

static void
read_offset_index(LeafReader *chunk)
{
	const ChunkMeta *meta = chunk->meta;

	require_within_limit(input_path(chunk->reader->file), "bytes in a page index",
						 meta->offset_index.size, MAX_FOOTER_BYTES);

	Slice bytes = leaf_read_range(chunk, meta->offset_index.offset, meta->offset_index.size);

	if (!offset_index_parse(chunk->pool, bytes, &chunk->pages, &chunk->page_count) ||
		!offset_index_fits(chunk))
		leaf_fail_damaged(chunk, "has a malformed offset index");
	chunk->dictionary =
		(FileRange){meta->pages.offset, chunk->pages[0].offset - meta->pages.offset};
	chunk->census = meta->census;
	chunk->uncompressed_size = meta->uncompressed_size;
	chunk->indexed_pages = (uint32_t) census_data_pages(&meta->census, true);

	uint64_t covered = chunk->dictionary.size;

	for (uint32_t i = 0; i < chunk->page_count; i++)
		covered += chunk->pages[i].size;
	chunk->is_irregular =
		covered != meta->pages.size || census_data_pages(&meta->census, false) != chunk->page_count;
}

LeafReader *
leaf_open(MemPool *pool, const ParquetReader *reader, int row_group, int column,
		  PageDecoder *decoder, bool scan)
{
	const RowGroupMeta *group = &reader->meta.row_groups[row_group];
	LeafReader *chunk = POOL_NEW(pool, LeafReader);

	*chunk = (LeafReader){
		.pool = pool,
		.reader = reader,
		.column = &reader->meta.schema.columns[column],
		.meta = &group->chunks[column],
		.row_group = row_group,
		.rows = group->rows,
		.decoder = decoder,
	};
	vector_clear(&decoder->dictionary);
	decoder->dictionary.width = chunk->column->width;
	if (scan || chunk->rows == 0 || chunk->meta->offset_index.size == 0)
		scan_headers(chunk);
	else
		read_offset_index(chunk);
	chunk->pages[chunk->page_count].first_row = chunk->rows;
	chunk->is_irregular |= (chunk->dictionary.size > 0) != (chunk->indexed_pages > 0) ||
						   chunk->census.count > COUNT_OF(chunk->census.sorts) - NEW_PAGE_SORTS;
	return chunk;
}

/* parquet-java marks pages as null, with a count of -1, when it has kept no statistics. */
static bool
page_stats_are_sane(const LeafReader *chunk, const ValueStats *stats, uint32_t page)
{
	int64_t rows = chunk->pages[page + 1].first_row - chunk->pages[page].first_row;

	if (stats->null_count < 0 || chunk->column->max_repetition > 0)
		return stats->null_count >= 0;
	if (stats->null_count > rows)
		return false;
	return stats->all_null ? stats->null_count == rows
						   : stats_bounds_are_sane(chunk->column, stats);
}

const ValueStats *
leaf_page_stats(LeafReader *chunk)
{
	FileRange range = chunk->meta->column_index;

	if (chunk->page_stats_loaded || range.size == 0 || range.size > MAX_FOOTER_BYTES)
		return chunk->page_stats;

	void *bytes = pool_alloc(chunk->pool, range.size);
	ValueStats *stats = POOL_ARRAY(chunk->pool, ValueStats, chunk->page_count);

	input_read(chunk->reader->file, range.offset, bytes, range.size);
	chunk->page_stats_loaded = true;
	if (!column_index_parse(slice_of(bytes, range.size), stats, chunk->page_count))
		return NULL;
	for (uint32_t page = 0; page < chunk->page_count; page++)
	{
		if (!page_stats_are_sane(chunk, &stats[page], page))
			return NULL;
		/* The index does not say whether it has shortened a string. */
		stats[page].exact = chunk->column->width != 0;
	}
	chunk->page_stats = stats;
	return stats;
}

/* Reading the pages and the dictionary of a column chunk. */
#include "parquet/leaf_reader.h"

#include "base/cache.h"

#define MOST_EXPECTED_BYTES (8 * MEGABYTE)

void
leaf_fail_damaged(const LeafReader *leaf, const char *fault)
{
	fail_damaged(input_path(leaf->reader->file), "column \"%s\" in row group %d %s",
				 leaf->column->name, leaf->row_group, fault);
}

void
leaf_check_page(const LeafReader *leaf, uint64_t offset, const char *fault)
{
	if (fault != NULL)
		fail_damaged(input_path(leaf->reader->file), "the page of column \"%s\" at offset %llu %s",
					 leaf->column->name, (unsigned long long) offset, fault);
}

void
leaf_refuse(const LeafReader *leaf, const char *feature)
{
	fail(SQLSTATE_NOT_SUPPORTED, "column \"%s\" of file \"%s\" uses %s, which is not supported",
		 leaf->column->name, input_path(leaf->reader->file), feature);
}

static Slice
read_into(PageDecoder *decoder, const LeafReader *leaf, uint64_t offset, size_t size)
{
	require_within_limit(input_path(leaf->reader->file), "stored bytes in a page", size,
						 MAX_STORED_PAGE_BYTES);

	void *bytes = scratch_room(&decoder->stored, size);

	input_read(leaf->reader->file, offset, bytes, size);
	return slice_of(bytes, size);
}

Slice
leaf_read_range(const LeafReader *leaf, uint64_t offset, size_t size)
{
	return read_into(leaf->decoder, leaf, offset, size);
}

/* Takes the first page off the bytes, which were read from `offset`. */
static StoredPage
take_page(const LeafReader *leaf, Slice *bytes, uint64_t offset)
{
	StoredPage page = {.column = leaf->column, .codec = leaf->meta->codec};

	if (!codec_can_decompress(page.codec))
		leaf_refuse(leaf, codec_name(page.codec));
	if (!page_header_parse(*bytes, &page.header) || page_header_extent(&page.header) > bytes->size)
		leaf_check_page(leaf, offset, "has a malformed header");
	if (page.header.uncompressed_size > leaf->meta->uncompressed_size)
		leaf_check_page(leaf, offset, "is larger than its chunk");
	require_within_limit(input_path(leaf->reader->file), "bytes in a page",
						 page.header.uncompressed_size, MAX_PAGE_BYTES);
	page.header.is_compressed |= leaf->reader->always_compresses;
	page.body = slice_of(bytes->data + page.header.header_size, page.header.stored_size);
	*bytes =
		slice_of(page.body.data + page.body.size, bytes->size - page_header_extent(&page.header));
	return page;
}

/* Returns its header. */
static ParquetPageHeader
decode_dictionary(const LeafReader *leaf, PageDecoder *decoder, Vector *entries)
{
	FileRange range = leaf->dictionary;
	Slice bytes = read_into(decoder, leaf, range.offset, range.size);
	StoredPage page = take_page(leaf, &bytes, range.offset);

	if (page.header.type != PAGE_DICTIONARY || bytes.size > 0)
		leaf_check_page(leaf, range.offset, "is not the dictionary that it should be");
	page_require_slots(input_path(leaf->reader->file), leaf->column, page.header.slots);
	leaf_check_page(leaf, range.offset, page_decode_dictionary(decoder, &page, entries));
	return page.header;
}

static const Vector *
load_dictionary(LeafReader *leaf, PageDecoder *decoder)
{
	if (!leaf->dictionary_loaded && leaf->dictionary.size > 0)
	{
		leaf->dictionary_header = decode_dictionary(leaf, decoder, &leaf->decoder->dictionary);
		leaf->dictionary_loaded = true;
	}
	return &leaf->decoder->dictionary;
}

const Vector *
leaf_dictionary(LeafReader *leaf)
{
	return load_dictionary(leaf, leaf->decoder);
}

typedef struct DictionaryRequest
{
	const LeafReader *leaf;
	PageDecoder *decoder;
} DictionaryRequest;

/* Without nulls or spare room, since the cache is small and there are many. */
static const void *
make_dictionary(MemPool *pool, void *arg)
{
	const DictionaryRequest *request = arg;
	Vector *decoded = &request->decoder->dictionary;
	Vector *entries = POOL_NEW(pool, Vector);

	(void) decode_dictionary(request->leaf, request->decoder, decoded);
	*entries = (Vector){.width = decoded->width, .count = decoded->count};
	entries->values.data = (uint8_t *) slice_copy(pool, buf_slice(&decoded->values)).data;
	entries->ends.data = (uint8_t *) slice_copy(pool, buf_slice(&decoded->ends)).data;
	return entries;
}

/* It lasts until the decoder's next pick. */
static const Vector *
cached_dictionary(const LeafReader *leaf, PageDecoder *decoder)
{
	struct
	{
		FileStamp stamp;
		int64_t row_group;
		int64_t column;
	} key = {leaf->reader->stamp, leaf->row_group,
			 leaf->column - leaf->reader->meta.schema.columns};

	pool_reset(decoder->holder);
	return cache_get(decoder->holder, slice_of(&key, sizeof(key)), make_dictionary,
					 &(DictionaryRequest){leaf, decoder});
}

/* Often a chunk has only one value picked, and fresh memory would cost more than the decoding. */
static const Vector *
dictionary_for_pick(LeafReader *leaf, PageDecoder *decoder)
{
	if (leaf->was_picked_from || leaf->dictionary_loaded || leaf->dictionary.size == 0 ||
		decoder == leaf->decoder)
		return load_dictionary(leaf, decoder);
	leaf->was_picked_from = true;
	if (leaf->reader->has_stamp)
		return cached_dictionary(leaf, decoder);
	(void) decode_dictionary(leaf, decoder, &decoder->dictionary);
	return &decoder->dictionary;
}

/* Keeps a header from making us allocate more than the rest of the metadata allows. */
static void
check_data_header(const LeafReader *leaf, const ParquetPageHeader *header, PageLocation location,
				  uint32_t rows)
{
	if (!encoding_is_supported(header->encoding))
		leaf_refuse(leaf, pool_printf(leaf->pool, "encoding %d", header->encoding));
	if (header->slots > (leaf->column->max_repetition > 0 ? leaf->meta->slots : rows))
		leaf_check_page(leaf, location.offset, "has too many values");
	page_require_slots(input_path(leaf->reader->file), leaf->column, header->slots);
}

ParquetPageHeader
leaf_decode_location(LeafReader *leaf, PageLocation location, uint32_t rows, PageValues *values)
{
	PageDecoder *decoder = leaf->decoder;
	Slice bytes = leaf_read_range(leaf, location.offset, location.size);
	StoredPage page = take_page(leaf, &bytes, location.offset);

	if (!page_header_has_rows(&page.header) || (bytes.size > 0 && !leaf->is_irregular))
		leaf_check_page(leaf, location.offset, "is not the one that the offset index lists");
	if (!leaf->dictionary_loaded && leaf->dictionary.size > 0 &&
		(encoding_is_indexed(page.header.encoding) || bytes.size > 0))
	{
		/* The dictionary passes through the same buffer. */
		leaf_dictionary(leaf);
		return leaf_decode_location(leaf, location, rows, values);
	}
	check_data_header(leaf, &page.header, location, rows);
	leaf_check_page(leaf, location.offset, page_decode_data(decoder, &page, values));
	while (bytes.size > 0)
	{
		StoredPage next = take_page(leaf, &bytes, location.offset);

		if (!page_header_has_rows(&next.header))
			continue;
		check_data_header(leaf, &next.header, location, rows);
		page_require_slots(input_path(leaf->reader->file), leaf->column,
						   values->slots.count + next.header.slots);
		leaf_check_page(leaf, location.offset, page_decode_data(decoder, &next, &decoder->part));
		page_values_join(values, &decoder->part, &decoder->dictionary, &decoder->spare);
	}
	return page.header;
}

/*
 * Whoever reads pages in order will probably want the rest, and the first page has the dictionary.
 */
static void
read_ahead(LeafReader *leaf, uint32_t page)
{
	FileRange all = leaf->meta->pages;
	uint64_t start = page == 0 ? all.offset : leaf->pages[page].offset;

	if (page == leaf->next_page && start >= leaf->expected_end)
	{
		leaf->expected_end = LESSER(all.offset + all.size, start + MOST_EXPECTED_BYTES);
		input_expect(leaf->reader->file, start, leaf->expected_end - start);
	}
	leaf->next_page = page + 1;
}

ParquetPageHeader
leaf_decode_page(LeafReader *leaf, uint32_t page, PageValues *values)
{
	PageLocation location = leaf->pages[page];
	uint32_t rows = leaf->pages[page + 1].first_row - location.first_row;

	check_cancel();
	read_ahead(leaf, page);

	ParquetPageHeader header = leaf_decode_location(leaf, location, rows, values);

	if (values->rows != rows || page_starts_within_row(values))
		leaf_check_page(leaf, location.offset, "has the wrong number of rows");
	return header;
}

static bool
outline_page(const LeafReader *leaf, uint32_t number, PageDecoder *decoder, PageValues *values,
			 EncodedPage *encoded)
{
	const PageLocation *at = &leaf->pages[number];
	uint32_t rows = at[1].first_row - at->first_row;
	Slice bytes = read_into(decoder, leaf, at->offset, at->size);
	StoredPage page = take_page(leaf, &bytes, at->offset);

	check_cancel();
	if (!page_header_has_rows(&page.header) || bytes.size > 0 || page.header.slots != rows)
		return false;
	check_data_header(leaf, &page.header, *at, rows);
	leaf_check_page(leaf, at->offset, page_decode_outline(decoder, &page, values, encoded));
	return true;
}

static bool
has_row_in_each_slot(const LeafReader *leaf)
{
	return !leaf->is_irregular && leaf->column->max_repetition == 0;
}

bool
leaf_outline_page(LeafReader *leaf, uint32_t page, PageValues *values, EncodedPage *encoded)
{
	if (!has_row_in_each_slot(leaf))
		return false;
	read_ahead(leaf, page);

	/* The dictionary passes through the same buffer. */
	if (page < leaf->indexed_pages)
		(void) leaf_dictionary(leaf);
	return outline_page(leaf, page, leaf->decoder, values, encoded);
}

void
leaf_decode_values(LeafReader *leaf, uint32_t page, const EncodedPage *encoded,
				   const Vector *entries, PageValues *values)
{
	leaf_check_page(leaf, leaf->pages[page].offset,
					page_decode_values(leaf->decoder, encoded, entries, values));
}

bool
leaf_pick_value(LeafReader *leaf, uint32_t row, PageDecoder *decoder, Cell *cell)
{
	uint32_t page = leaf_page_of_row(leaf, row);
	EncodedPage encoded;

	if (!has_row_in_each_slot(leaf))
		return false;

	const Vector *entries = dictionary_for_pick(leaf, decoder);

	return outline_page(leaf, page, decoder, &decoder->page, &encoded) &&
		   page_pick_value(decoder, &encoded, entries, row - leaf->pages[page].first_row, cell);
}

/* Turning the stored body of a page into values. */
#include "parquet/page_decode.h"

#include <libdeflate.h>

#include "parquet/rle.h"

#define BAD_CRC "does not match its checksum"
#define BAD_COMPRESSION "cannot be decompressed"
#define BAD_LEVELS "has invalid levels"
#define BAD_VALUES "has invalid values"

typedef struct PageSections
{
	Slice whole;
	Slice repetitions;
	Slice definitions;
	Slice values;
} PageSections;

PageDecoder *
page_decoder_create(MemPool *pool, CodecContexts *codecs)
{
	PageDecoder *decoder = POOL_NEW(pool, PageDecoder);
	ByteBuf empty = buf_new(pool);

	*decoder = (PageDecoder){
		.codecs = codecs,
		.stored = empty,
		.decompressed = empty,
		.numbers = empty,
		.buffers = {empty, empty, empty},
		.dictionary = vector_new(pool, 0),
		.page = page_values_new(pool),
		.part = page_values_new(pool),
		.spare = page_values_new(pool),
	};
	return decoder;
}

static bool
matches_crc(const StoredPage *stored)
{
	return !stored->header.has_crc ||
		   libdeflate_crc32(0, stored->body.data, stored->body.size) == stored->header.crc;
}

static bool
decompress_body(PageDecoder *decoder, const StoredPage *stored, Slice *plain)
{
	return codec_decompress(decoder->codecs, stored->codec, stored->body,
							stored->header.uncompressed_size, &decoder->decompressed, plain);
}

const char *
page_decode_dictionary(PageDecoder *decoder, const StoredPage *stored, Vector *entries)
{
	DenseValues values = {.count = stored->header.slots};
	Slice plain;

	if (!matches_crc(stored))
		return BAD_CRC;
	if (!decompress_body(decoder, stored, &plain))
		return BAD_COMPRESSION;
	/* An entry takes at least a bit. */
	if (values.count / 8 > plain.size ||
		(stored->header.encoding != ENCODING_PLAIN &&
		 stored->header.encoding != ENCODING_PLAIN_DICTIONARY) ||
		!encoding_decode(stored->column, ENCODING_PLAIN, plain, &decoder->buffers, &values))
		return BAD_VALUES;
	vector_clear(entries);
	entries->width = stored->column->width;
	entries->count = values.count;
	memset(buf_extend(&entries->nulls, values.count), 0, values.count);
	return slots_fill(entries, values) ? NULL : BAD_VALUES;
}

static Slice
take_v1_levels(ByteReader *in, uint8_t max_level, PageEncoding encoding, uint32_t slots)
{
	if (max_level == 0)
		return bytes_take(in, 0);
	if (encoding == ENCODING_BIT_PACKED)
		return bytes_take(in, divide_up((size_t) slots * bits_needed(max_level), 8));
	if (encoding != ENCODING_RLE)
		bytes_reject(in);
	return bytes_take(in, load_u32(bytes_take(in, LENGTH_SIZE).data));
}

static const char *
split_v1(PageDecoder *decoder, const StoredPage *stored, PageSections *sections)
{
	const ParquetPageHeader *header = &stored->header;
	Slice plain;

	if (!decompress_body(decoder, stored, &plain))
		return BAD_COMPRESSION;

	ByteReader in = bytes_reader(plain);

	sections->whole = plain;
	sections->repetitions = take_v1_levels(&in, stored->column->max_repetition,
										   header->repetition_encoding, header->slots);
	sections->definitions = take_v1_levels(&in, stored->column->max_definition,
										   header->definition_encoding, header->slots);
	sections->values = bytes_take(&in, bytes_left(&in));
	return in.failed ? BAD_LEVELS : NULL;
}

static const char *
split_v2(PageDecoder *decoder, const StoredPage *stored, PageSections *sections)
{
	const ParquetPageHeader *header = &stored->header;
	ByteReader in = bytes_reader(stored->body);
	size_t levels_size = (size_t) header->repetition_size + header->definition_size;

	sections->repetitions = bytes_take(&in, header->repetition_size);
	sections->definitions = bytes_take(&in, header->definition_size);
	if (in.failed || levels_size > header->uncompressed_size)
		return BAD_LEVELS;
	if (!codec_decompress(decoder->codecs, header->is_compressed ? stored->codec : CODEC_NONE,
						  bytes_take(&in, bytes_left(&in)), header->uncompressed_size - levels_size,
						  &decoder->decompressed, &sections->values))
		return BAD_COMPRESSION;
	return NULL;
}

/* The deprecated BIT_PACKED fills each byte from its highest bit. */
static bool
decode_bit_packed_levels(Slice encoded, uint8_t max_level, uint32_t count, uint8_t *levels)
{
	int bits = bits_needed(max_level);

	for (size_t i = 0, position = 0; i < count; i++, position += bits)
	{
		uint32_t word = __builtin_bswap32(load_u32(encoded.data + position / 8));

		levels[i] = (uint8_t) (word << position % 8 >> (32 - bits));
		if (levels[i] > max_level)
			return false;
	}
	return true;
}

static bool
decode_levels(PageDecoder *decoder, Slice encoded, PageEncoding encoding, uint8_t max_level,
			  uint32_t count, uint8_t *levels)
{
	if (encoding == ENCODING_BIT_PACKED)
		return decode_bit_packed_levels(encoded, max_level, count, levels);

	uint32_t *numbers = scratch_room(&decoder->numbers, count * sizeof(uint32_t));

	if (!rle_decode(encoded, bits_needed(max_level), count, max_level + 1U, numbers))
		return false;
	for (uint32_t i = 0; i < count; i++)
		levels[i] = (uint8_t) numbers[i];
	return true;
}

static bool
decode_nulls(PageDecoder *decoder, const ParquetPageHeader *header, Slice encoded, PageValues *page)
{
	uint8_t max_level = page->column->max_definition;
	uint32_t count = header->slots;
	uint8_t *nulls = scratch_room(&page->slots.nulls, count);

	page->slots.nulls.size = page->slots.count = count;
	if (max_level == 0)
	{
		memset(nulls, 0, count);
		return true;
	}

	bool has_structure = column_has_structure(page->column);

	if (!has_structure && header->definition_encoding != ENCODING_BIT_PACKED)
		return rle_decode_flags(encoded, count, 1, nulls);

	uint8_t *levels = has_structure ? buf_extend(&page->definitions, count) : nulls;

	if (!decode_levels(decoder, encoded, header->definition_encoding, max_level, count, levels))
		return false;
	for (uint32_t i = 0; i < count; i++)
		nulls[i] = levels[i] < max_level;
	return true;
}

static bool
decode_indices(PageDecoder *decoder, Slice encoded, const Vector *entries, DenseValues *values)
{
	ByteReader in = bytes_reader(encoded);
	int bits = bytes_take_byte(&in);
	size_t size = values->count * sizeof(uint32_t);
	uint32_t *indices = scratch_room(&decoder->numbers, size);

	values->bytes = slice_of(indices, size);
	return values->count == 0 || rle_decode(bytes_take(&in, bytes_left(&in)), bits, values->count,
											entries->count, indices);
}

const char *
page_decode_outline(PageDecoder *decoder, const StoredPage *stored, PageValues *page,
					EncodedPage *encoded)
{
	const ParquetPageHeader *header = &stored->header;
	const ParquetColumn *column = stored->column;
	PageSections sections = {0};

	if (!matches_crc(stored))
		return BAD_CRC;

	const char *fault = header->type == PAGE_DATA_V1 ? split_v1(decoder, stored, &sections)
													 : split_v2(decoder, stored, &sections);

	if (fault != NULL)
		return fault;
	page_values_reset(page, column, encoding_is_indexed(header->encoding));
	if (column->max_repetition > 0 &&
		!decode_levels(decoder, sections.repetitions, header->repetition_encoding,
					   column->max_repetition, header->slots,
					   buf_extend(&page->repetitions, header->slots)))
		return BAD_LEVELS;
	*encoded = (EncodedPage){*header, sections.whole, sections.values};
	return decode_nulls(decoder, header, sections.definitions, page) ? NULL : BAD_LEVELS;
}

const char *
page_decode_values(PageDecoder *decoder, const EncodedPage *encoded, const Vector *entries,
				   PageValues *page)
{
	uint32_t slots = encoded->header.slots;
	DenseValues values = {.count = slots - flags_count(page->slots.nulls.data, slots)};
	bool decoded = page->indexed ? decode_indices(decoder, encoded->values, entries, &values)
								 : encoding_decode(page->column, encoded->header.encoding,
												   encoded->values, &decoder->buffers, &values);

	page->rows = page_values_rows_in(page, 0, slots);
	return decoded && slots_fill(&page->slots, values) ? NULL : BAD_VALUES;
}

const char *
page_decode_data(PageDecoder *decoder, const StoredPage *stored, PageValues *page)
{
	EncodedPage encoded;
	const char *fault = page_decode_outline(decoder, stored, page, &encoded);

	return fault != NULL ? fault
						 : page_decode_values(decoder, &encoded, &decoder->dictionary, page);
}

/* `skipped` values precede it. */
static bool
pick_dense_value(DenseValues values, uint32_t width, uint32_t skipped, Slice *value)
{
	ByteReader in = bytes_reader(values.bytes);

	if (width > 0)
	{
		(void) bytes_take(&in, (size_t) skipped * width);
		*value = bytes_take(&in, width);
	}
	else
		for (uint32_t i = 0; i <= skipped && !in.failed; i++)
			*value = bytes_take(&in, load_u32(bytes_take(&in, LENGTH_SIZE).data));
	return !in.failed;
}

bool
page_pick_value(PageDecoder *decoder, const EncodedPage *encoded, const Vector *entries,
				uint32_t slot, Cell *cell)
{
	const PageValues *page = &decoder->page;
	const ParquetColumn *column = page->column;

	*cell = (Cell){.is_null = vector_is_null(&page->slots, slot)};
	if (cell->is_null)
		return true;

	const uint8_t *nulls = page->slots.nulls.data;
	uint32_t skipped = slot - flags_count(nulls, slot);

	if (!page->indexed)
	{
		DenseValues all = {.count = page->slots.count - flags_count(nulls, page->slots.count)};

		return encoding_decode(column, encoded->header.encoding, encoded->values, &decoder->buffers,
							   &all) &&
			   pick_dense_value(all, column->width, skipped, &cell->bytes);
	}

	DenseValues indices = {.count = skipped + 1};

	if (!decode_indices(decoder, encoded->values, entries, &indices))
		return false;

	Slice entry = vector_value(entries, load_u32(indices.bytes.data + skipped * sizeof(uint32_t)));

	return pick_dense_value((DenseValues){entry, 1}, column->width, 0, &cell->bytes);
}

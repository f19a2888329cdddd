/* Turning values into version 1 pages. */
#include "parquet/page_encode.h"

#include <libdeflate.h>

#include "parquet/rle.h"
#include "parquet/snappy_encode.h"

/* Snappy saves next to nothing on most numbers. After such a page, some are stored as they are. */
#define LEAST_SAVING_DIVISOR 20
#define LEAST_TELLING_BYTES (2 * KILOBYTE)
#define PAGES_BETWEEN_TRIES 15

PageEncoder
page_encoder_new(MemPool *pool, CodecContexts *codecs)
{
	return (PageEncoder){codecs, buf_new(pool), buf_new(pool), buf_new(pool), 0};
}

/* The body ends with `array_bytes` of PLAIN byte arrays. If there are any, it needs READ_SLACK. */
static Slice
compress_body(PageEncoder *encoder, ParquetCodec codec, Slice body, size_t array_bytes)
{
	Slice stored = {0};

	require_within_limit(NULL, "bytes in a page", body.size, MAX_PAGE_BYTES);
	if (codec == CODEC_SNAPPY && array_bytes > 0)
		stored = snappy_encode_counters(body, body.size - array_bytes, &encoder->compressed);
	return stored.size > 0 ? stored
						   : codec_compress(encoder->codecs, codec, body, &encoder->compressed);
}

/* For indices, and for values of a fixed width. */
static Slice
compress_numbers(PageEncoder *encoder, ParquetCodec codec, Slice body)
{
	if (codec != CODEC_SNAPPY || body.size < LEAST_TELLING_BYTES || body.size > MAX_PAGE_BYTES)
		return compress_body(encoder, codec, body, 0);
	if (encoder->pages_to_store > 0)
	{
		encoder->pages_to_store--;
		return snappy_encode_literal(body, &encoder->compressed);
	}

	Slice stored = compress_body(encoder, codec, body, 0);

	if (stored.size > body.size - body.size / LEAST_SAVING_DIVISOR)
		encoder->pages_to_store = PAGES_BETWEEN_TRIES;
	return stored;
}

static ParquetPageHeader
seal(ParquetPageHeader header, size_t body_size, Slice stored, ByteBuf *to)
{
	size_t start = to->size;

	header.uncompressed_size = (uint32_t) body_size;
	header.stored_size = (uint32_t) stored.size;
	header.crc = libdeflate_crc32(0, stored.data, stored.size);
	page_header_write(to, &header);
	header.header_size = (uint32_t) (to->size - start);
	buf_append(to, stored.data, stored.size);
	return header;
}

/* With a maximum of 1, the levels are flags, which `flip` inverts. */
static void
append_levels(PageEncoder *encoder, const uint8_t *levels, uint32_t count, uint8_t max_level,
			  uint8_t flip)
{
	ByteBuf *body = &encoder->body;
	size_t start = body->size;

	buf_extend(body, LENGTH_SIZE);
	if (max_level == 1)
		rle_encode_flags(body, levels, count, flip);
	else
	{
		uint32_t *numbers = scratch_room(&encoder->levels, count * sizeof(uint32_t));

		for (uint32_t i = 0; i < count; i++)
			numbers[i] = levels[i];
		rle_encode(body, bits_needed(max_level), numbers, count);
	}
	store_u32(body->data + start, (uint32_t) (body->size - start - LENGTH_SIZE));
}

static void
append_indices(ByteBuf *body, DenseValues values)
{
	const uint32_t *indices = (const uint32_t *) values.bytes.data;
	int bits = bits_needed(greatest_number(indices, values.count) | 1);

	buf_append_byte(body, (uint8_t) bits);
	rle_encode(body, bits, indices, values.count);
}

static ParquetPageHeader
data_header(uint32_t slots, bool indexed)
{
	return (ParquetPageHeader){.type = PAGE_DATA_V1,
							   .slots = slots,
							   .encoding = indexed ? ENCODING_RLE_DICTIONARY : ENCODING_PLAIN};
}

ParquetPageHeader
page_encode_data(PageEncoder *encoder, ParquetCodec codec, const PageContent *content, ByteBuf *to)
{
	const PageValues *page = content->page;
	const ParquetColumn *column = page->column;

	page_require_slots(NULL, column, content->count);
	encoder->body.size = 0;
	if (column->max_repetition > 0)
		append_levels(encoder, page->repetitions.data + content->first, content->count,
					  column->max_repetition, 0);
	if (column->max_definition > 1)
		append_levels(encoder, page->definitions.data + content->first, content->count,
					  column->max_definition, 0);
	else if (column->max_definition == 1)
		append_levels(encoder, page->slots.nulls.data + content->first, content->count, 1, 1);

	if (content->indexed)
		append_indices(&encoder->body, content->values);
	else if (column->physical == PHYSICAL_BOOLEAN)
		flags_pack(&encoder->body, content->values.bytes.data, content->values.count, 0);
	else
		buf_append(&encoder->body, content->values.bytes.data, content->values.bytes.size);
	(void) buf_reserve(&encoder->body, READ_SLACK);

	Slice body = buf_slice(&encoder->body);

	if (content->indexed || column->width != 0)
		return page_encode_body(encoder, codec, body, content->count, content->indexed, to);
	return seal(data_header(content->count, false), body.size,
				compress_body(encoder, codec, body, content->values.bytes.size), to);
}

ParquetPageHeader
page_encode_body(PageEncoder *encoder, ParquetCodec codec, Slice body, uint32_t slots, bool indexed,
				 ByteBuf *to)
{
	return seal(data_header(slots, indexed), body.size, compress_numbers(encoder, codec, body), to);
}

ParquetPageHeader
page_encode_dictionary(PageEncoder *encoder, ParquetCodec codec, const Vector *entries, ByteBuf *to)
{
	ParquetPageHeader header = {
		.type = PAGE_DICTIONARY, .slots = entries->count, .encoding = ENCODING_PLAIN};
	Slice body = buf_slice(&entries->values);

	return seal(header, body.size, compress_body(encoder, codec, body, 0), to);
}

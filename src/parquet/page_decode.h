/* Turning the stored body of a page into values. */
#pragma once

#include "parquet/codec.h"
#include "parquet/page_values.h"

/* Memory that serves page after page, and chunk after chunk. */
typedef struct PageDecoder
{
	CodecContexts *codecs;
	MemPool *holder; /* in a ValuePicker: keeps a dictionary that comes from the cache */
	ByteBuf stored;
	ByteBuf decompressed;
	ByteBuf numbers;
	DecodeBuffers buffers;
	Vector dictionary; /* of the chunk that is being read */
	PageValues page;   /* for the caller; these three trade their buffers */
	PageValues part;
	PageValues spare;
} PageDecoder;

typedef struct StoredPage
{
	const ParquetColumn *column;
	ParquetCodec codec;
	ParquetPageHeader header;
	Slice body; /* READ_SLACK follows it */
} StoredPage;

/* A data page that is checked and decompressed, in memory of the decoder that may be changed. */
typedef struct EncodedPage
{
	ParquetPageHeader header;
	Slice body; /* of version 1 only: the levels, and then the values */
	Slice values;
} EncodedPage;

PageDecoder *page_decoder_create(MemPool *pool, CodecContexts *codecs);

/* These return NULL, or what is wrong with the page. An indexed page needs the dictionary. */
const char *page_decode_dictionary(PageDecoder *decoder, const StoredPage *stored, Vector *entries);
const char *page_decode_data(PageDecoder *decoder, const StoredPage *stored, PageValues *page);

/* The same in two steps. The first sets only the page's levels and nulls. */
const char *page_decode_outline(PageDecoder *decoder, const StoredPage *stored, PageValues *page,
								EncodedPage *encoded);
const char *page_decode_values(PageDecoder *decoder, const EncodedPage *encoded,
							   const Vector *entries, PageValues *page);

/*
 * One slot of a flat column's page, whose outline is in decoder->page. It lasts until the decoder's
 * next use. False if the page is damaged.
 */
bool page_pick_value(PageDecoder *decoder, const EncodedPage *encoded, const Vector *entries,
					 uint32_t slot, Cell *cell);

/* Turning values into version 1 pages. */
#pragma once

#include "parquet/codec.h"
#include "parquet/page_values.h"

/* Memory that serves page after page, and chunk after chunk. */
typedef struct PageEncoder
{
	CodecContexts *codecs;
	ByteBuf body;
	ByteBuf compressed;
	ByteBuf levels;
	uint32_t pages_to_store; /* before Snappy is tried again; 0 for a new chunk */
} PageEncoder;

/* A run of slots that becomes one page. */
typedef struct PageContent
{
	const PageValues *page;
	uint32_t first;
	uint32_t count;
	DenseValues values; /* of those slots that are not null */
	bool indexed;       /* the values are indices, whatever the slots hold */
} PageContent;

PageEncoder page_encoder_new(MemPool *pool, CodecContexts *codecs);

/* These append a header and a body to `to`. */
ParquetPageHeader page_encode_data(PageEncoder *encoder, ParquetCodec codec,
								   const PageContent *content, ByteBuf *to);
ParquetPageHeader page_encode_dictionary(PageEncoder *encoder, ParquetCodec codec,
										 const Vector *entries, ByteBuf *to);

/* The same for a body that is encoded already, with `slots` values of a fixed width or indices. */
ParquetPageHeader page_encode_body(PageEncoder *encoder, ParquetCodec codec, Slice body,
								   uint32_t slots, bool indexed, ByteBuf *to);

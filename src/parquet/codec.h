/* Compressing and decompressing page bodies. */
#pragma once

#include "parquet/format.h"

/* The libraries' contexts, made when first needed. For one thread at a time. */
typedef struct CodecContexts CodecContexts;

CodecContexts *codec_contexts_create(MemPool *pool);

const char *codec_name(ParquetCodec codec);
bool codec_can_decompress(ParquetCodec codec);
bool codec_can_compress(ParquetCodec codec);

/* The result is in `scratch`, or is `plain` itself. */
Slice codec_compress(CodecContexts *contexts, ParquetCodec codec, Slice plain, ByteBuf *scratch);

/*
 * The same for the other direction, with READ_SLACK after the input and the result. False unless
 * the bytes are sound and come to exactly `size`.
 */
bool codec_decompress(CodecContexts *contexts, ParquetCodec codec, Slice stored, size_t size,
					  ByteBuf *scratch, Slice *plain);

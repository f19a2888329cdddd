/* Compressing and decompressing page bodies. */
#include "parquet/codec.h"

#include <brotli/decode.h>
#include <libdeflate.h>
#include <lz4.h>
#include <snappy-c.h>
#include <zstd.h>

#include "parquet/snappy_decode.h"

/* Pages are rewritten often, so speed counts for more than the last few percent of size. */
#define ZSTD_LEVEL 1
#define GZIP_LEVEL 1

#define HADOOP_BLOCK_HEADER 8

struct CodecContexts
{
	ZSTD_CCtx *zstd_compressor;
	ZSTD_DCtx *zstd_decompressor;
	struct libdeflate_compressor *gzip_compressor;
	struct libdeflate_decompressor *gzip_decompressor;
};

static void
free_contexts(void *arg)
{
	CodecContexts *contexts = arg;

	ZSTD_freeCCtx(contexts->zstd_compressor);
	ZSTD_freeDCtx(contexts->zstd_decompressor);
	libdeflate_free_compressor(contexts->gzip_compressor);
	libdeflate_free_decompressor(contexts->gzip_decompressor);
}

CodecContexts *
codec_contexts_create(MemPool *pool)
{
	CodecContexts *contexts = POOL_NEW(pool, CodecContexts);

	pool_defer(pool, free_contexts, contexts);
	return contexts;
}

static void *
created(void *context)
{
	if (context == NULL)
		fail(SQLSTATE_OUT_OF_MEMORY, "out of memory: could not create a compression context");
	return context;
}

const char *
codec_name(ParquetCodec codec)
{
	static const char *const names[] = {"UNCOMPRESSED", "SNAPPY", "GZIP", "LZO",
										"BROTLI",       "LZ4",    "ZSTD", "LZ4_RAW"};

	return codec < COUNT_OF(names) ? names[codec] : "an unknown codec";
}

bool
codec_can_decompress(ParquetCodec codec)
{
	return codec <= CODEC_LZ4_RAW && codec != CODEC_LZO;
}

bool
codec_can_compress(ParquetCodec codec)
{
	/* Brotli is too slow, and Hadoop's LZ4 has two framings, which must not meet in one chunk. */
	return codec_can_decompress(codec) && codec != CODEC_BROTLI && codec != CODEC_LZ4_HADOOP;
}

/* The size of the result, or 0 on failure. */
static size_t
compress_into(CodecContexts *contexts, ParquetCodec codec, Slice plain, char *to, size_t room)
{
	const char *from = plain.size > 0 ? (const char *) plain.data : "";

	switch (codec)
	{
		case CODEC_SNAPPY:
			return snappy_compress(from, plain.size, to, &room) == SNAPPY_OK ? room : 0;
		case CODEC_GZIP:
			if (contexts->gzip_compressor == NULL)
				contexts->gzip_compressor = created(libdeflate_alloc_compressor(GZIP_LEVEL));
			return libdeflate_gzip_compress(contexts->gzip_compressor, from, plain.size, to, room);
		case CODEC_ZSTD:
			if (contexts->zstd_compressor == NULL)
				contexts->zstd_compressor = created(ZSTD_createCCtx());
			room = ZSTD_compressCCtx(contexts->zstd_compressor, to, room, from, plain.size,
									 ZSTD_LEVEL);
			return ZSTD_isError(room) ? 0 : room;
		case CODEC_LZ4_RAW:
			return (size_t) LZ4_compress_default(from, to, (int) plain.size,
												 (int) LESSER(room, MAX_STORED_PAGE_BYTES));
		default:
			return 0;
	}
}

Slice
codec_compress(CodecContexts *contexts, ParquetCodec codec, Slice plain, ByteBuf *scratch)
{
	if (codec == CODEC_NONE)
		return plain;

	/* Snappy's worst case is the largest. */
	size_t room = snappy_max_compressed_length(plain.size) + KILOBYTE;
	char *to = scratch_room(scratch, room);
	size_t size = compress_into(contexts, codec, plain, to, room);

	if (size == 0)
		fail(SQLSTATE_INTERNAL, "could not compress a page of %zu bytes with %s", plain.size,
			 codec_name(codec));
	return slice_of(to, size);
}

static bool
decompress_gzip(CodecContexts *contexts, Slice stored, char *to, size_t size)
{
	if (contexts->gzip_decompressor == NULL)
		contexts->gzip_decompressor = created(libdeflate_alloc_decompressor());
	/* Each turn takes one member. */
	for (size_t used = 0, made = 0; stored.size > 0; to += made, size -= made)
	{
		if (libdeflate_gzip_decompress_ex(contexts->gzip_decompressor, stored.data, stored.size, to,
										  size, &used, &made) != LIBDEFLATE_SUCCESS)
			return false;
		stored = slice_of(stored.data + used, stored.size - used);
	}
	return size == 0;
}

static bool
decompress_lz4(Slice stored, char *to, size_t size)
{
	return LZ4_decompress_safe((const char *) stored.data, to, (int) stored.size, (int) size) ==
		   (int) size;
}

static bool
decompress_hadoop_lz4(Slice stored, char *to, size_t size)
{
	while (stored.size >= HADOOP_BLOCK_HEADER)
	{
		size_t made = __builtin_bswap32(load_u32(stored.data));
		size_t used = __builtin_bswap32(load_u32(stored.data + 4));
		const uint8_t *block = stored.data + HADOOP_BLOCK_HEADER;

		if (made > size || used > stored.size - HADOOP_BLOCK_HEADER ||
			!decompress_lz4(slice_of(block, used), to, made))
			return false;
		stored = slice_of(block + used, stored.size - HADOOP_BLOCK_HEADER - used);
		to += made;
		size -= made;
	}
	return stored.size == 0 && size == 0;
}

static bool
decompress_brotli(Slice stored, char *to, size_t size)
{
	size_t made = size;

	return BrotliDecoderDecompress(stored.size, stored.data, &made, (uint8_t *) to) ==
			   BROTLI_DECODER_RESULT_SUCCESS &&
		   made == size;
}

static bool
decompress_into(CodecContexts *contexts, ParquetCodec codec, Slice stored, char *to, size_t size)
{
	switch (codec)
	{
		case CODEC_SNAPPY:
			return snappy_decode(stored, (uint8_t *) to, size);
		case CODEC_GZIP:
			return decompress_gzip(contexts, stored, to, size);
		case CODEC_ZSTD:
			if (contexts->zstd_decompressor == NULL)
				contexts->zstd_decompressor = created(ZSTD_createDCtx());
			return ZSTD_decompressDCtx(contexts->zstd_decompressor, to, size, stored.data,
									   stored.size) == size;
		case CODEC_BROTLI:
			return decompress_brotli(stored, to, size);
		case CODEC_LZ4_HADOOP:
			/* Old versions of Arrow put a bare block under this codec. */
			return decompress_hadoop_lz4(stored, to, size) || decompress_lz4(stored, to, size);
		default:
			return decompress_lz4(stored, to, size);
	}
}

/* Whether the stored bytes could come to this size, going by each format's best ratio. */
static bool
is_plausible(ParquetCodec codec, Slice stored, size_t size)
{
	switch (codec)
	{
		case CODEC_SNAPPY:
			return size / 22 <= stored.size;
		case CODEC_GZIP:
			return size / 1032 <= stored.size;
		case CODEC_ZSTD:
			return size / 32768 <= stored.size;
		case CODEC_BROTLI:
			return size / (16 * MEGABYTE) <= stored.size;
		default:
			return size / 255 <= stored.size;
	}
}

bool
codec_decompress(CodecContexts *contexts, ParquetCodec codec, Slice stored, size_t size,
				 ByteBuf *scratch, Slice *plain)
{
	if (codec == CODEC_NONE || stored.size == 0)
	{
		*plain = stored;
		return stored.size == size;
	}
	if (!is_plausible(codec, stored, size))
		return false;

	char *to = scratch_room(scratch, size);

	*plain = slice_of(to, size);
	return decompress_into(contexts, codec, stored, to, size);
}

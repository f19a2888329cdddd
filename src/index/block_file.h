/* A run of bytes kept as small checksummed blocks, in an index file or in part of a TempFile. */
#pragma once

#include "base/temp_file.h"
#include "storage/storage.h"

/* A block is its payload, the file's identity plus the block's number, and a checksum of both. */
#define BLOCK_SIZE ((size_t) 1024)
#define BLOCK_PAYLOAD (BLOCK_SIZE - 2 * sizeof(uint64_t))

/* Memory that the caches of several files share. */
typedef struct BlockBudget
{
	MemPool *pool;
	size_t left;
} BlockBudget;

/* Blocks that were read ahead of their turn. */
typedef struct BlockWindow
{
	uint8_t *memory; /* NULL unless the file is read in order, and densely */
	uint64_t first;
	size_t count;
} BlockWindow;

typedef struct BlockFile
{
	const InputFile *input; /* or else: */
	TempFile *temp;
	uint64_t first_block; /* in `temp` */
	uint64_t identity;
	uint64_t block_count;
	BlockBudget *budget; /* NULL if nothing is to be cached */
	uint64_t misses;
	const uint8_t *cached; /* the first `cached_count` blocks */
	uint64_t cached_count;
	uint64_t sweep_waste; /* in blocks: what reading in order has cost more than a cache would */
	BlockWindow window;
} BlockFile;

const char *block_file_path(const BlockFile *file);
const uint8_t *block_file_fetch(BlockFile *file, uint64_t block, uint8_t *spare);

/* The block's payload: in the cache, in the window, or in `spare`, which has BLOCK_SIZE bytes. */
static inline const uint8_t *
block_file_get(BlockFile *file, uint64_t block, uint8_t *spare)
{
	if (block < file->cached_count)
		return file->cached + block * BLOCK_SIZE;
	return block_file_fetch(file, block, spare);
}

/* Announces so many gets in rising order, which may fill the cache. */
void block_file_expect_in_order(BlockFile *file, uint64_t gets);

/* A copy of the file, by which one thread makes some of them. */
BlockFile block_file_in_order(MemPool *pool, const BlockFile *file, uint64_t gets);

/* Call it for every file of a budget before resetting the budget's pool. */
void block_file_forget_cache(BlockFile *file);

/* Reads the payload from start to end, past the cache. */
typedef struct BlockReader
{
	const BlockFile *file;
	uint8_t *buffer;
	uint64_t next_block;
	const uint8_t *at; /* the rest of the current block */
	size_t left;
} BlockReader;

BlockReader block_reader_new(MemPool *pool, const BlockFile *file);
void block_reader_take_across(BlockReader *reader, void *to, size_t size);

static inline void
block_reader_take(BlockReader *reader, void *to, size_t size)
{
	if (size > reader->left)
	{
		block_reader_take_across(reader, to, size);
		return;
	}
	memcpy(to, reader->at, size);
	reader->at += size;
	reader->left -= size;
}

typedef struct BlockWriter
{
	MemPool *pool;
	BlockFile file;   /* what has been written */
	const char *path; /* unless `file.temp` is set; created only if there is something to write */
	OutputFile *output;
	uint8_t *buffer;
	size_t buffered; /* blocks, the current one included */
	uint8_t *at;     /* the rest of the current block, which is zeroed */
	size_t left;
} BlockWriter;

BlockWriter block_writer_to_path(MemPool *pool, const char *path, uint64_t identity);
BlockWriter block_writer_to_temp(MemPool *pool, TempFile *temp, uint64_t first_block);

void block_writer_put_across(BlockWriter *writer, const void *data, uint64_t size);

/* With NULL data, puts zeros. */
static inline void
block_writer_put(BlockWriter *writer, const void *data, uint64_t size)
{
	if (size >= writer->left)
	{
		block_writer_put_across(writer, data, size);
		return;
	}
	if (data != NULL)
		memcpy(writer->at, data, size);
	writer->at += size;
	writer->left -= size;
}

/* Pads the last block with zeros, and makes a file at a path durable. */
BlockFile block_writer_finish(BlockWriter *writer);

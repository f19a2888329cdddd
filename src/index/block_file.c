/* A run of bytes kept as small checksummed blocks. */
#include "index/block_file.h"

#include <xxhash.h>

#include "base/parallel.h"
#include "base/random_access.h"
#include "index/damage.h"

#define CHECKSUM_OFFSET (BLOCK_SIZE - sizeof(uint64_t))
#define BLOCKS_PER_READ ((size_t) 32)
#define BLOCKS_PER_WRITE ((size_t) 128)

/* Threads that share a huge page would wait for each other's faults. */
#define BLOCKS_PER_BULK_READ ((size_t) 8192)

/* A file is cached once it has had a miss for every so many blocks: a miss costs a few blocks. */
#define BLOCKS_PER_MISS 4

/*
 * A search may run on into the block after the next one's home, so a window starts a little early.
 */
#define WINDOW_BLOCKS ((size_t) 128)
#define WINDOW_LEAD ((uint64_t) 2)

/* A get from a cache misses the processor's, which takes as long as reading half a block. */
#define CACHED_GETS_PER_BLOCK 2

/* Filling a cache, with its fresh memory, takes as long as reading the file this many times. */
#define READS_PER_FILL 2

const char *
block_file_path(const BlockFile *file)
{
	return file->input != NULL ? input_path(file->input) : "(temporary)";
}

static void
read_blocks(const BlockFile *file, uint64_t first, size_t count, uint8_t *to)
{
	if (first >= file->block_count)
		fail_index_damaged(block_file_path(file), "it ends too early");
	if (file->input != NULL)
		input_read(file->input, first * BLOCK_SIZE, to, count * BLOCK_SIZE);
	else
		temp_file_read(file->temp, (file->first_block + first) * BLOCK_SIZE, to,
					   count * BLOCK_SIZE);
	for (size_t i = 0; i < count; i++, to += BLOCK_SIZE)
	{
		if (load_u64(to + CHECKSUM_OFFSET) != XXH3_64bits(to, CHECKSUM_OFFSET))
			fail_index_damaged(block_file_path(file), "a block has the wrong checksum");
		if (load_u64(to + BLOCK_PAYLOAD) != file->identity + first + i)
			fail_index_damaged(block_file_path(file), "a block belongs somewhere else");
	}
}

typedef struct BulkRead
{
	const BlockFile *file;
	uint8_t *memory;
	size_t count;
} BulkRead;

static void
read_part(void *arg, size_t part)
{
	const BulkRead *read = arg;
	size_t first = part * BLOCKS_PER_BULK_READ;
	size_t end = LESSER(first + BLOCKS_PER_BULK_READ, read->count);

	check_cancel();

	/* In steps small enough to be checked while they are still in the processor's cache. */
	for (; first < end; first += BLOCKS_PER_WRITE)
		read_blocks(read->file, first, LESSER(end - first, BLOCKS_PER_WRITE),
					read->memory + first * BLOCK_SIZE);
}

/*
 * Hashing spreads probes evenly, so no block is worth more than another: the cache is simply as
 * much of the start of the file as fits, and needs neither a lookup nor eviction.
 */
static void
fill_cache(BlockFile *file)
{
	size_t count = LESSER(file->block_count, file->budget->left / BLOCK_SIZE);

	if (count == 0)
		return;

	size_t size = count * BLOCK_SIZE;
	uint8_t *memory = align_up(table_allocate(file->budget->pool, size + CACHE_LINE), CACHE_LINE);

	file->budget->left -= size;
	file->cached = memory;
	parallel_for(divide_up(count, BLOCKS_PER_BULK_READ), read_part,
				 &(BulkRead){file, memory, count});
	file->cached_count = count;
}

void
block_file_expect_in_order(BlockFile *file, uint64_t gets)
{
	uint64_t blocks = LESSER(file->block_count, gets * BLOCKS_PER_MISS);

	file->sweep_waste += blocks - LESSER(blocks, gets / CACHED_GETS_PER_BLOCK);
	if (file->budget != NULL && file->cached == NULL &&
		file->sweep_waste > file->block_count * READS_PER_FILL)
		fill_cache(file);
}

BlockFile
block_file_in_order(MemPool *pool, const BlockFile *file, uint64_t gets)
{
	BlockFile copy = *file;

	copy.budget = NULL;
	if (file->block_count > file->cached_count && gets * BLOCKS_PER_MISS >= file->block_count)
		copy.window.memory =
			pool_alloc(pool, LESSER(file->block_count, WINDOW_BLOCKS) * BLOCK_SIZE);
	return copy;
}

static const uint8_t *
get_from_window(BlockFile *file, uint64_t block)
{
	BlockWindow *window = &file->window;

	if (block - window->first >= window->count)
	{
		window->first = block - LESSER(block, WINDOW_LEAD);
		window->count = LESSER(file->block_count - window->first, WINDOW_BLOCKS);
		read_blocks(file, window->first, window->count, window->memory);
	}
	return window->memory + (block - window->first) * BLOCK_SIZE;
}

const uint8_t *
block_file_fetch(BlockFile *file, uint64_t block, uint8_t *spare)
{
	if (file->window.memory != NULL && block < file->block_count)
		return get_from_window(file, block);
	if (file->budget != NULL && file->cached == NULL &&
		file->misses++ > file->block_count / BLOCKS_PER_MISS)
		fill_cache(file);
	if (block < file->cached_count)
		return file->cached + block * BLOCK_SIZE;
	read_blocks(file, block, 1, spare);
	return spare;
}

void
block_file_forget_cache(BlockFile *file)
{
	file->cached = NULL;
	file->cached_count = file->misses = file->sweep_waste = 0;
}

BlockReader
block_reader_new(MemPool *pool, const BlockFile *file)
{
	uint8_t *buffer = pool_alloc(pool, LESSER(file->block_count, BLOCKS_PER_READ) * BLOCK_SIZE);

	return (BlockReader){.file = file, .buffer = buffer, .at = buffer};
}

static void
enter_next_block(BlockReader *reader)
{
	uint64_t block = reader->next_block++;

	if (block % BLOCKS_PER_READ == 0 || block >= reader->file->block_count)
	{
		check_cancel();
		read_blocks(reader->file, block, LESSER(reader->file->block_count - block, BLOCKS_PER_READ),
					reader->buffer);
	}
	reader->at = reader->buffer + block % BLOCKS_PER_READ * BLOCK_SIZE;
	reader->left = BLOCK_PAYLOAD;
}

void
block_reader_take_across(BlockReader *reader, void *to, size_t size)
{
	for (size_t done = 0; done < size;)
	{
		if (reader->left == 0)
			enter_next_block(reader);

		size_t step = LESSER(size - done, reader->left);

		block_reader_take(reader, (uint8_t *) to + done, step);
		done += step;
	}
}

BlockWriter
block_writer_to_path(MemPool *pool, const char *path, uint64_t identity)
{
	return (BlockWriter){.pool = pool, .path = path, .file.identity = identity};
}

BlockWriter
block_writer_to_temp(MemPool *pool, TempFile *temp, uint64_t first_block)
{
	return (BlockWriter){
		.pool = pool, .file = {.temp = temp, .first_block = first_block, .identity = first_block}};
}

static void
flush_blocks(BlockWriter *writer)
{
	BlockFile *file = &writer->file;
	size_t size = writer->buffered * BLOCK_SIZE;

	check_cancel();
	for (size_t i = 0; i < writer->buffered; i++)
	{
		uint8_t *block = writer->buffer + i * BLOCK_SIZE;

		store_u64(block + BLOCK_PAYLOAD, file->identity + file->block_count + i);
		store_u64(block + CHECKSUM_OFFSET, XXH3_64bits(block, CHECKSUM_OFFSET));
	}
	if (file->temp != NULL)
		temp_file_write(file->temp, (file->first_block + file->block_count) * BLOCK_SIZE,
						writer->buffer, size);
	else
	{
		if (writer->output == NULL)
			writer->output = storage_create(writer->pool, writer->path);
		output_write(writer->output, writer->buffer, size);
	}
	file->block_count += writer->buffered;
	writer->buffered = 0;
}

static void
start_block(BlockWriter *writer)
{
	if (writer->buffer == NULL)
		writer->buffer = pool_alloc(writer->pool, BLOCKS_PER_WRITE * BLOCK_SIZE);
	if (writer->buffered == BLOCKS_PER_WRITE)
		flush_blocks(writer);
	writer->at = memset(writer->buffer + writer->buffered++ * BLOCK_SIZE, 0, BLOCK_PAYLOAD);
	writer->left = BLOCK_PAYLOAD;
}

void
block_writer_put_across(BlockWriter *writer, const void *data, uint64_t size)
{
	for (uint64_t done = 0; done < size;)
	{
		if (writer->left == 0)
			start_block(writer);

		size_t step = LESSER(size - done, writer->left);

		if (data != NULL)
			memcpy(writer->at, (const uint8_t *) data + done, step);
		writer->at += step;
		writer->left -= step;
		done += step;
	}
}

BlockFile
block_writer_finish(BlockWriter *writer)
{
	if (writer->buffered > 0)
		flush_blocks(writer);
	if (writer->output != NULL)
		output_finish(writer->output);
	return writer->file;
}

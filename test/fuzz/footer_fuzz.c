/* A Parquet file's Thrift: the footer, page indexes and headers, and the filters that it names. */
#include "fuzz.h"

#include "parquet/reader.h"

typedef struct Chunk
{
	MemPool *pool;
	const ParquetReader *reader;
	int row_group;
	int column;
} Chunk;

static void
check_bounds(ValueType type, ValueBounds bounds)
{
	if (bounds.has_range)
		(void) value_compare(type, bounds.min, bounds.max);
}

static void
read_chunk_metadata(void *arg)
{
	const Chunk *at = arg;
	ValueType type = parquet_field(at->reader, at->column)->type;
	ValueBounds bounds = parquet_chunk_bounds(at->reader, at->row_group, at->column);

	check_bounds(type, bounds);
	if (bounds.has_range)
		(void) parquet_chunk_may_contain(at->pool, at->reader, at->row_group, at->column,
										 &bounds.min, 1);

	ChunkReader *chunk = chunk_open(at->pool, at->reader, at->row_group, at->column);

	for (uint32_t page = 0; page < chunk_page_count(chunk); page++)
		check_bounds(type, chunk_page_bounds(chunk, page));
	fuzz_require(chunk_page_first_row(chunk, chunk_page_count(chunk)) ==
					 parquet_row_group_rows(at->reader, at->row_group),
				 "the pages cover the row group");
}

void
fuzz_one(MemPool *pool, Slice input)
{
	Chunk at = {.pool = pool_create(pool),
				.reader = parquet_open(pool, storage_open(pool, fuzz_store(pool, "file", input)))};

	for (at.row_group = 0; at.row_group < parquet_row_group_count(at.reader); at.row_group++)
		for (at.column = 0; at.column < parquet_column_count(at.reader); at.column++)
		{
			(void) fuzz_step(read_chunk_metadata, &at);
			pool_reset(at.pool);
		}
}

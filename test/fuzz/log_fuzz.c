/* A log file: its frames, and the records, deletes and positions of each block. */
#include "fuzz.h"

#include "hudi/log/log_deletes.h"
#include "hudi/log/log_positions.h"
#include "hudi/log/log_records.h"

#define BASE_ROWS 100000
#define MOST_RECORDS 20000

typedef struct Block
{
	MemPool *pool;
	const LogBlock *block;
} Block;

static void
read_positions(void *arg)
{
	const Block *at = arg;
	const OpenLogBlock *block = log_block_open(at->pool, at->block);

	if (block->header[LOG_POSITIONS] == NULL)
		return;

	LogPositions positions = log_positions_read(at->pool, block, BASE_ROWS);

	for (size_t i = 0; i < positions.count; i++)
		fuzz_require(positions.rows[i] < BASE_ROWS &&
						 (i == 0 || positions.rows[i - 1] < positions.rows[i]),
					 "positions rise, and lie in the base file");
}

static void
read_deletes(void *arg)
{
	static const ValueType ordering = {.kind = KIND_INT64};
	const Block *at = arg;
	LogDeletes *deletes =
		log_deletes_open(at->pool, log_block_open(at->pool, at->block), &ordering, 1);
	ByteBuf keys = buf_new(at->pool);

	for (LogDelete record; log_deletes_next(deletes, &record);)
		buf_append(&keys, record.key.data, record.key.size);
}

/* As the columns of the block's own schema. */
static void
read_records(void *arg)
{
	const Block *at = arg;
	OpenLogBlock *block = log_block_open(at->pool, at->block);

	if (block->header[LOG_SCHEMA] == NULL)
		return;

	const TableSchema *schema = schema_parse(at->pool, block->header[LOG_SCHEMA], "input");
	ColumnList wanted = {POOL_ARRAY(at->pool, int, schema->count), 0};
	Cell *row = POOL_ARRAY(at->pool, Cell, schema->count);
	ByteBuf copy = buf_new(at->pool);

	for (int i = 0; i < schema->count; i++)
		if (!value_type_contains(schema->fields[i].type, KIND_OTHER))
			wanted.columns[wanted.count++] = i;

	LogRecords *records = log_records_open(at->pool, block, schema->fields, &wanted);
	const ColumnList *present = log_records_columns(records);

	for (int count = 0; count < MOST_RECORDS && log_records_next(records, row); count++)
		for (int i = 0; i < present->count; i++)
		{
			Cell cell = row[present->columns[i]];
			uint32_t width = value_width(schema->fields[present->columns[i]].type);

			if (cell.is_null)
				continue;
			fuzz_require(width == 0 || cell.bytes.size == width, "a value has its type's width");
			copy.size = 0;
			buf_append(&copy, cell.bytes.data, cell.bytes.size);
		}
}

void
fuzz_one(MemPool *pool, Slice input)
{
	LogFile file = {.path = fuzz_store(pool, "log", input)};
	LogBlocks list = {0};
	Block at = {.pool = pool_create(pool)};

	log_file_list_blocks(pool, &file, &list);
	for (size_t i = 0; i < list.count; i++)
	{
		at.block = &list.blocks[i];
		if (at.block->type != LOG_CORRUPT)
			(void) fuzz_step(read_positions, &at);
		if (at.block->type == LOG_DELETES)
			(void) fuzz_step(read_deletes, &at);
		if (at.block->type == LOG_AVRO || at.block->type == LOG_PARQUET)
			(void) fuzz_step(read_records, &at);
		pool_reset(at.pool);
	}
}

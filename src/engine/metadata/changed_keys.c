/* The record keys that a commit of ours has changed, read back from its files. */
#include "engine/metadata/changed_keys.h"

#include "engine/feed/slice_rows.h"
#include "engine/settings.h"
#include "engine/version/column_cursor.h"
#include "hudi/log/log_deletes.h"
#include "hudi/log/log_records.h"
#include "index/key_map.h"

#define KEYS_AT_ONCE 4096

static const ColumnList key_column = {(int[]){META_RECORD_KEY}, 1};

typedef struct KeyStream
{
	const ChangedSlice *slice;
	KeySink sink;
	void *arg;
} KeyStream;

static void
pass_cell(const KeyStream *stream, Cell key)
{
	if (!key.is_null)
		stream->sink(stream->arg, stream->slice, key.bytes);
}

static void
pass_row(void *stream, const Cell *row)
{
	pass_cell(stream, row[META_RECORD_KEY]);
}

static void
pass_base_keys(MemPool *pool, const TableChange *change, uint64_t first, const KeyStream *stream)
{
	const FileSlice *slice = &stream->slice->after;
	ColumnCursor *cursor =
		column_cursor_open(pool, base_file_open(pool, change->schema, slice), META_RECORD_KEY);
	Vector keys = vector_new(pool, 0);

	for (; first < slice->rows; first += keys.count)
	{
		check_cancel();
		vector_clear(&keys);
		column_cursor_read(cursor, (uint32_t) first,
						   (uint32_t) LESSER(slice->rows - first, KEYS_AT_ONCE), &keys);
		for (uint32_t row = 0; row < keys.count; row++)
			pass_cell(stream, vector_cell(&keys, row));
	}
}

static void
pass_block_keys(MemPool *pool, const TableSchema *schema, const LogBlock *block,
				const KeyStream *stream)
{
	OpenLogBlock *open = log_block_open(pool, block);

	if (block->type == LOG_DELETES)
	{
		LogDeletes *deletes = log_deletes_open(pool, open, NULL, 0);

		for (LogDelete record; log_deletes_next(deletes, &record);)
			pass_cell(stream, (Cell){.bytes = record.key});
		return;
	}

	LogRecords *records = log_records_open(pool, open, schema->fields, &key_column);
	Cell row[META_COLUMN_COUNT] = {[META_RECORD_KEY].is_null = true};

	while (log_records_next(records, row))
		pass_cell(stream, row[META_RECORD_KEY]);
}

static void
pass_log_keys(MemPool *pool, const TableChange *change, bool of_deletes, const KeyStream *stream)
{
	const FileSlice *slice = &stream->slice->after;
	MemPool *scratch = pool_create(pool);
	LogBlocks list = {0};

	log_file_list_blocks(pool, &slice->logs[slice->log_count - 1], &list);
	for (const LogBlock *block = list.blocks; block < list.blocks + list.count; block++)
	{
		check_cancel();
		if ((block->type == LOG_DELETES) == of_deletes)
			pass_block_keys(scratch, change->schema, block, stream);
		pool_reset(scratch);
	}
}

static SliceRows *
open_rows(MemPool *pool, const TableChange *change, const FileSlice *slice)
{
	return slice_rows_open(pool, change->head->keys, &key_column, slice,
						   (DiffSide){.writes = &change->head->committed});
}

/* The keys of the old rows that cannot be matched with new ones by their place and their stamps. */
typedef struct Suspects
{
	Vector keys;
	KeyMap *has_survived;
} Suspects;

static void
add_suspect(void *arg, const ChangedSlice *slice, Slice key)
{
	Suspects *suspects = arg;

	vector_append(&suspects->keys, key);
	key_map_put(suspects->has_survived, key, false);
}

static void
clear_suspect(void *arg, const ChangedSlice *slice, Slice key)
{
	const Suspects *suspects = arg;
	uint64_t has_survived;

	if (key_map_get(suspects->has_survived, key, &has_survived))
		key_map_put(suspects->has_survived, key, true);
}

/* All of the new file is searched, since a key that was there twice may still be there once. */
static void
pass_vanished_keys(MemPool *pool, const TableChange *change, const KeyStream *stream)
{
	const ChangedSlice *slice = stream->slice;
	SliceRows *before = open_rows(pool, change, slice->before);
	Suspects suspects = {vector_new(pool, 0), key_map_create(pool, engine_settings.work_memory)};
	uint64_t has_survived;

	slice_rows_omit_shared(before, open_rows(pool, change, &slice->after));
	slice_rows_read(before, pass_row, &(KeyStream){slice, add_suspect, &suspects});
	pass_base_keys(pool, change, 0, &(KeyStream){slice, clear_suspect, &suspects});
	for (uint32_t i = 0; i < suspects.keys.count; i++)
		if (key_map_get(suspects.has_survived, vector_value(&suspects.keys, i), &has_survived) &&
			!has_survived)
			pass_cell(stream, vector_cell(&suspects.keys, i));
}

void
slice_removed_keys(const TableChange *change, const ChangedSlice *slice, KeySink sink, void *arg)
{
	if (slice->before == NULL ||
		(!slice->is_replaced && (slice->stat == NULL || slice->stat->deletes == 0)))
		return;

	MemPool *pool = pool_create(change->pool);
	KeyStream stream = {slice, sink, arg};

	if (slice->is_replaced)
		slice_rows_read(open_rows(pool, change, slice->before), pass_row, &stream);
	else if (write_stat_is_log(slice->stat))
		pass_log_keys(pool, change, true, &stream);
	else
		pass_vanished_keys(pool, change, &stream);
	pool_destroy(pool);
}

/* A base file's inserts are its last rows. */
void
slice_added_keys(const TableChange *change, const ChangedSlice *slice, KeySink sink, void *arg)
{
	const WriteStat *stat = slice->stat;

	if (stat == NULL || (slice->before != NULL && stat->inserts == 0))
		return;

	MemPool *pool = pool_create(change->pool);
	KeyStream stream = {slice, sink, arg};

	if (write_stat_is_log(stat))
		pass_log_keys(pool, change, false, &stream);
	else
		pass_base_keys(pool, change,
					   slice->before != NULL ? stat->rows - LESSER(stat->inserts, stat->rows) : 0,
					   &stream);
	pool_destroy(pool);
}

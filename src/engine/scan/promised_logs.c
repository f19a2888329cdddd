/*
 * The records of logs that all have a promise.
 *
 * Such logs never change, and a slice only gains more. So a process keeps what it has gathered
 * from small ones, and a run of transactions reads each log once.
 */
#include "engine/scan/promised_logs.h"

#include <pthread.h>

#include "base/hash.h"
#include "engine/changes/row_encoding.h"
#include "engine/columns.h"
#include "engine/scan/record_buffer.h"
#include "engine/settings.h"
#include "hudi/log/log_blocks.h"
#include "hudi/log/log_deletes.h"
#include "hudi/log/log_records.h"

#define MOST_KEPT 128

/* Roughly how much more memory records take than their logs do, keys and waste included. */
#define GROWTH 4

struct PromisedLogs
{
	MemPool *pool;
	uint64_t origin;  /* a hash of the first log's path and the schema */
	uint64_t content; /* and of the paths of the logs that have been gathered */
	size_t log_count;
	uint64_t bytes;
	size_t memory_limit;
	bool can_be_kept;

	RecordBuffer *records;
	uint32_t *widths;
	ColumnList columns; /* of `cells` */
	Cell *cells;
	ByteBuf encoded;
};

/* Those that nobody is using, the oldest first. */
static PromisedLogs *kept[MOST_KEPT];
static size_t kept_count;
static uint64_t kept_bytes;
static pthread_mutex_t kept_mutex = PTHREAD_MUTEX_INITIALIZER;

static uint64_t
hash_logs(uint64_t hash, const LogFile *logs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		hash = hash_slice(slice_of_text(logs[i].path), hash);
	return hash;
}

static PromisedLogs *
remove_kept(size_t position)
{
	PromisedLogs *logs = kept[position];

	kept_count--;
	kept_bytes -= logs->bytes;
	memmove((void *) &kept[position], (void *) &kept[position + 1],
			(kept_count - position) * sizeof(PromisedLogs *));
	return logs;
}

/* One that has gathered the slice's first logs, or NULL. */
static PromisedLogs *
take_kept(uint64_t origin, const FileSlice *slice)
{
	PromisedLogs *found = NULL;

	pthread_mutex_lock(&kept_mutex);
	for (size_t i = kept_count; found == NULL && i-- > 0;)
		if (kept[i]->origin == origin && kept[i]->log_count <= slice->log_count &&
			kept[i]->content == hash_logs(origin, slice->logs, kept[i]->log_count))
			found = remove_kept(i);
	pthread_mutex_unlock(&kept_mutex);
	return found;
}

static void
give_back(void *arg)
{
	PromisedLogs *logs = *(PromisedLogs **) arg;

	if (logs == NULL)
		return;
	if (!logs->can_be_kept || logs->bytes * GROWTH > logs->memory_limit)
	{
		pool_destroy(logs->pool);
		return;
	}
	pthread_mutex_lock(&kept_mutex);
	while (kept_count == MOST_KEPT ||
		   (kept_count > 0 && (kept_bytes + logs->bytes) * GROWTH > engine_settings.work_memory))
		pool_destroy(remove_kept(0)->pool);
	kept[kept_count++] = logs;
	kept_bytes += logs->bytes;
	pthread_mutex_unlock(&kept_mutex);
}

static void
create_logs(PromisedLogs **place, const TableSchema *schema, uint64_t origin, size_t memory_limit)
{
	MemPool *pool = pool_create(NULL);
	PromisedLogs *logs = *place = POOL_NEW(pool, PromisedLogs);

	*logs = (PromisedLogs){.pool = pool,
						   .origin = origin,
						   .content = origin,
						   .memory_limit = memory_limit,
						   .encoded = buf_new(pool)};
	logs->records = record_buffer_create(pool, memory_limit);
	logs->widths = row_widths(pool, schema->fields, schema->count, "merge the logs of");
	logs->columns.columns = POOL_ARRAY(pool, int, schema->count);
	logs->cells = POOL_ARRAY(pool, Cell, schema->count);
}

/* `row` is NULL for a delete. */
static void
add_record(PromisedLogs *logs, Slice key, const Cell *row, const ColumnList *columns,
		   bool is_partial)
{
	BufferedRecord older;
	BufferedRecord record = {.is_delete = row == NULL, .is_partial = is_partial};
	bool has_older = record_buffer_find(logs->records, key, &older);

	if (is_partial && has_older && !older.is_delete)
	{
		logs->columns.count =
			row_decode(logs->widths, older.row.data, logs->columns.columns, logs->cells);
		columns_add_all(&logs->columns, columns);
		for (int i = 0; i < columns->count; i++)
			logs->cells[columns->columns[i]] = row[columns->columns[i]];
		record.is_partial = older.is_partial;
		record.row = row_encode(logs->widths, &logs->columns, logs->cells, &logs->encoded);
	}
	else if (row != NULL)
		record.row = row_encode(logs->widths, columns, row, &logs->encoded);
	if (has_older)
		record_buffer_remove(logs->records, older.address);
	record_buffer_put(logs->records, key, &record);
}

static void
add_data_block(MemPool *pool, PromisedLogs *logs, const TableSchema *schema, OpenLogBlock *block)
{
	ColumnList wanted = {POOL_ARRAY(pool, int, schema->count), 0};
	Cell *row = POOL_ARRAY(pool, Cell, schema->count);

	for (int column = 0; column < schema->count; column++)
		if (schema->fields[column].type.kind != KIND_OTHER && !schema_column_is_new(schema, column))
			wanted.columns[wanted.count++] = column;

	LogRecords *records = log_records_open(pool, block, schema->fields, &wanted);

	for (row[META_RECORD_KEY].is_null = true; log_records_next(records, row);)
	{
		if (row[META_RECORD_KEY].is_null)
			fail_damaged(block->path, "a log record has no key");
		add_record(logs, row[META_RECORD_KEY].bytes, row, log_records_columns(records),
				   log_records_are_partial(records));
	}
}

static void
add_delete_block(MemPool *pool, PromisedLogs *logs, OpenLogBlock *block)
{
	LogDeletes *deletes = log_deletes_open(pool, block, NULL, 0);

	for (LogDelete record; log_deletes_next(deletes, &record);)
		add_record(logs, record.key, NULL, NULL, false);
}

/* Returns whether its write counts, without which another version could find more in it. */
static bool
add_log(MemPool *pool, PromisedLogs *logs, const TableVersion *version, const LogFile *file)
{
	LogBlocks list =
		log_blocks_to_merge(pool, &(FileSlice){.logs = file, .log_count = 1}, &version->committed);
	MemPool *block_pool = pool_create(pool);

	for (size_t i = 0; i < list.count; i++)
	{
		OpenLogBlock *block = log_block_open(block_pool, &list.blocks[i]);

		check_cancel();
		if (block->type == LOG_DELETES)
			add_delete_block(block_pool, logs, block);
		else
			add_data_block(block_pool, logs, version->schema, block);
		pool_reset(block_pool);
	}
	logs->content = hash_logs(logs->content, file, 1);
	logs->log_count++;
	logs->bytes += list.count > 0 ? list.blocks[list.count - 1].end : 0;
	return list.count > 0;
}

PromisedLogs *
promised_logs_open(MemPool *pool, const TableVersion *version, const FileSlice *slice,
				   size_t memory_limit)
{
	const TableSchema *schema = version->schema;
	uint64_t origin =
		hash_slice(slice_of_text(schema->avro), hash_slice(slice_of_text(slice->logs[0].path), 0));
	PromisedLogs **held = POOL_NEW(pool, PromisedLogs *);
	MemPool *scratch = pool_create(pool);
	bool can_be_kept = schema->is_new == NULL;

	pool_defer(pool, give_back, (void *) held);
	if (can_be_kept)
		*held = take_kept(origin, slice);
	if (*held == NULL)
		create_logs(held, schema, origin, memory_limit);

	PromisedLogs *logs = *held;

	/* A failure leaves a log half gathered. */
	for (logs->can_be_kept = false; logs->log_count < slice->log_count; pool_reset(scratch))
		can_be_kept &= add_log(scratch, logs, version, &slice->logs[logs->log_count]);
	logs->can_be_kept = can_be_kept;
	pool_destroy(scratch);
	return logs;
}

LoggedRow
promised_logs_find(PromisedLogs *logs, Slice record_key)
{
	BufferedRecord record;

	if (!record_buffer_find(logs->records, record_key, &record))
		return (LoggedRow){.state = ROW_NOT_LOGGED};
	if (record.is_delete)
		return (LoggedRow){.state = ROW_LOGGED_AS_DELETED};
	logs->columns.count =
		row_decode(logs->widths, record.row.data, logs->columns.columns, logs->cells);
	return (LoggedRow){record.is_partial ? ROW_LOGGED_IN_PART : ROW_LOGGED_WHOLE, logs->columns,
					   logs->cells};
}

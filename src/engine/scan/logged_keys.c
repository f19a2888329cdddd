/* Finding keys in a version that has logs. */
#include "engine/scan/logged_keys.h"

#include "engine/columns.h"
#include "engine/keys/key_hints.h"
#include "engine/scan/log_merge.h"
#include "engine/scan/row_reader.h"
#include "engine/settings.h"

typedef struct LoggedKeys
{
	MemPool *pool;
	LogPromise *promises; /* by group */
	LogPromise weakest;
	RowReader *reader;

	/* The rows that only logs have, under their key and a count that tells its copies apart. */
	KeyMap *log_only_rows;
	uint32_t *unread; /* the groups that may have more of them */
	size_t unread_count;
	bool met_duplicates;

	Cell *cells;
	ByteBuf key;
	ByteBuf numbered_key;
} LoggedKeys;

static LoggedKeys *
logged_keys_of(TableVersion *version)
{
	if (version->logged_keys != NULL)
		return version->logged_keys;

	MemPool *pool = pool_create(version->pool);
	LoggedKeys *keys = POOL_NEW(pool, LoggedKeys);

	*keys = (LoggedKeys){.pool = pool,
						 .promises = POOL_ARRAY(pool, LogPromise, version->group_count),
						 .weakest = LOG_UPDATES_BASE_ROWS,
						 .reader = row_reader_create(pool, version),
						 .log_only_rows = key_map_create(pool, engine_settings.work_memory / 2),
						 .cells = POOL_ARRAY(pool, Cell, version->schema->count),
						 .key = buf_new(pool),
						 .numbered_key = buf_new(pool)};
	for (uint32_t group = 0; group < version->group_count; group++)
	{
		keys->promises[group] = slice_log_promise(&version->groups[group]);
		keys->weakest = LESSER(keys->weakest, keys->promises[group]);
		if (keys->promises[group] == LOG_PROMISES_NOTHING)
			*POOL_PUSH(pool, keys->unread, keys->unread_count) = group;
	}
	return version->logged_keys = keys;
}

void
logged_keys_forget(TableVersion *version)
{
	if (version->logged_keys != NULL)
		pool_destroy(version->logged_keys->pool);
	version->logged_keys = NULL;
}

bool
version_has_row(TableVersion *version, RowId id)
{
	uint32_t row;

	if (!version->config->merge_on_read)
		return record_index_row_number(version->index, id, &row);
	return row_reader_fetch(logged_keys_of(version)->reader, id, &(ColumnList){0}, NULL);
}

bool
logs_leave_keys_alone(TableVersion *version)
{
	return !version->config->merge_on_read ||
		   logged_keys_of(version)->weakest == LOG_UPDATES_BASE_ROWS;
}

bool
logs_confirm(TableVersion *version, RowId found)
{
	const LoggedKeys *keys = logged_keys_of(version);

	return keys->weakest != LOG_PROMISES_NOTHING &&
		   (found == NO_ROW || keys->promises[row_id_group(found)] == LOG_UPDATES_BASE_ROWS ||
			version_has_row(version, found));
}

static Slice
numbered_key(LoggedKeys *keys, Slice key, uint32_t copy)
{
	keys->numbered_key.size = 0;
	buf_append(&keys->numbered_key, key.data, key.size);
	buf_append(&keys->numbered_key, &copy, sizeof(copy));
	return buf_slice(&keys->numbered_key);
}

/* Can be repeated after a failure. */
static void
add_log_only_row(LoggedKeys *keys, const KeyLayout *layout, const Cell *row, RowId id)
{
	uint32_t copy = 0;

	if (columns_have_null(&layout->unique, row))
		return;
	keys->key.size = 0;
	index_key_append(layout, row, &keys->key);
	for (RowId other; key_map_get(keys->log_only_rows,
								  numbered_key(keys, buf_slice(&keys->key), copy), &other) &&
					  other != id;)
		copy++;
	key_map_put(keys->log_only_rows, buf_slice(&keys->numbered_key), id);
}

static void
read_log_only_rows(LoggedKeys *keys, const TableVersion *version, uint32_t group)
{
	const FileSlice *slice = &version->groups[group];
	MemPool *pool = pool_create(keys->pool);
	LogCounters counters = {0};
	LogMerge *merge = log_merge_run(
		pool, version, slice, slice->rows > 0 ? base_file_open(pool, version->schema, slice) : NULL,
		&version->keys->unique, &counters);

	for (const Cell *row; merge != NULL && (row = log_merge_next_row(merge)) != NULL;)
		if (log_merge_last_position(merge) >= slice->rows)
			add_log_only_row(keys, version->keys, row,
							 row_id_at(version, group, log_merge_last_position(merge)));
	pool_destroy(pool);
}

static void
read_groups_for_key(LoggedKeys *keys, const TableVersion *version, Slice key)
{
	uint32_t bucket = ANY_BUCKET;

	if (version_index_choice(version).type == INDEX_BUCKET)
	{
		index_key_split(version->keys, key, keys->cells);
		bucket = bucket_of_stored_row(version->keys, keys->cells, &keys->key);
	}
	for (size_t i = keys->unread_count; i-- > 0;)
	{
		uint32_t group = keys->unread[i];

		if (!buckets_may_agree(bucket, bucket_of_slice(version->config, &version->groups[group])))
			continue;
		read_log_only_rows(keys, version, group);
		keys->unread[i] = keys->unread[--keys->unread_count];
	}
}

void
logs_correct_copies(TableVersion *version, Slice key, ByteBuf *ids, size_t start)
{
	LoggedKeys *keys = logged_keys_of(version);
	size_t end = ids->size;
	RowId id;

	ids->size = start;
	for (size_t at = start; at < end; at += sizeof(RowId))
	{
		id = load_u64(ids->data + at);
		if (version_has_row(version, id))
			buf_append(ids, &id, sizeof(id));
	}
	if (keys->unread_count > 0)
		read_groups_for_key(keys, version, key);
	for (uint32_t copy = 0; key_map_get(keys->log_only_rows, numbered_key(keys, key, copy), &id);
		 copy++)
		buf_append(ids, &id, sizeof(id));
	keys->met_duplicates |= ids->size - start > sizeof(RowId);
}

bool
logs_met_duplicates(const TableVersion *version)
{
	return version->logged_keys != NULL && version->logged_keys->met_duplicates;
}

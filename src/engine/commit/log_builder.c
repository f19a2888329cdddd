/*
 * Writing the next log of one file group: its deletes, and then its records, which share a shape.
 */
#include "engine/commit/log_builder.h"

#include "engine/scan/row_reader.h"
#include "hudi/keys/bucket.h"
#include "hudi/log/data_blocks.h"
#include "hudi/timeline/data_folders.h"
#include "hudi/timeline/slice_logs.h"

typedef struct LogBuilder
{
	MemPool *pool;
	const LogPlan *plan;
	const TableVersion *base;
	const FileSlice *slice;
	const GroupPlan *group;
	uint32_t number;
	uint32_t task; /* unique within the commit */
	WrittenFile *result;
	LogWriter *writer;
	bool has_positions;
	bool can_spell_keys;

	DataBlocks *blocks;
	RowStamper stamper;
	Vector sequence_number;
	ChangeCursor *cursor;
	RowReader *reader;

	/* For the row at hand. */
	Cell *row;
	ColumnList given;
	bool *is_given;
	ColumnList missing;
	ByteBuf key;
} LogBuilder;

/*
 * Under event time, Hudi fills a partial record's gaps from records that have lost to it. Its
 * change query takes a record for the whole row. And a bucket's inserts must be able to follow
 * deletes.
 */
static bool
may_be_partial(const LogPlan *plan, const GroupPlan *group)
{
	const TableConfig *config = plan->base->config;

	return plan->job->options.allows_partial_records && config->version >= 8 &&
		   config->merge_mode == MERGE_BY_COMMIT_TIME && !config->has_cdc &&
		   config->index.type != INDEX_BUCKET && plan->rules->is_deleted.column < 0 &&
		   plan->rules->marker.column < 0 && !group->has_log_only_rows;
}

/* A partial record has the meta fields that change, and the key. */
static RecordShape
choose_shape(MemPool *pool, const LogPlan *plan, const GroupPlan *group)
{
	const TableSchema *schema = plan->base->schema;
	bool *is_kept = POOL_ARRAY(pool, bool, schema->count);
	bool omits_values = false;

	is_kept[META_COMMIT_TIME] = is_kept[META_COMMIT_SEQNO] = is_kept[META_RECORD_KEY] = true;
	for (int column = META_COLUMN_COUNT; column < schema->count; column++)
	{
		is_kept[column] = group->is_set[column] && !columns_include(&plan->base->keys->key, column);
		omits_values |= !group->is_set[column];
	}
	return record_shape_of(
		pool, schema, plan->avro,
		omits_values && group->records > 0 && may_be_partial(plan, group) ? is_kept : NULL);
}

RecordShape
shape_of_whole_records(MemPool *pool, const LogPlan *plan)
{
	return plan->rules != NULL ? record_shape_of(pool, plan->base->schema, plan->avro, NULL)
							   : (RecordShape){0};
}

/* Most groups of a commit share one, and making it costs more than a small log does. */
void
choose_record_shapes(MemPool *pool, LogPlan *plan)
{
	size_t size = (size_t) plan->base->schema->count * sizeof(bool);
	const GroupPlan *last = NULL;

	for (GroupPlan *group = plan->groups; group < plan->groups + plan->base->group_count; group++)
	{
		if (group->fate != GROUP_GETS_LOG)
			continue;

		bool is_alike = last != NULL && last->has_log_only_rows == group->has_log_only_rows &&
						memcmp(last->is_set, group->is_set, size) == 0;

		group->shape = is_alike ? last->shape : choose_shape(pool, plan, group);
		last = group;
	}
}

/* Where writers can differ in a key's spelling, only the stored one is sure to meet its row. */
static bool
keys_have_one_spelling(const KeyLayout *keys)
{
	for (int i = 0; i < keys->key.count; i++)
		if (!type_has_one_spelling(keys->schema->fields[keys->key.columns[i]].type))
			return false;
	return keys->key.count > 0 && keys->obstacle == NULL && keys->config->created_by_us;
}

static void
spell_key(LogBuilder *builder)
{
	builder->key.size = 0;
	record_key_append(builder->base->keys, builder->row, &builder->key);
	builder->row[META_RECORD_KEY] = (Cell){.bytes = buf_slice(&builder->key)};
}

static void
take_change(LogBuilder *builder, const RowChange *change)
{
	const TableSchema *schema = builder->base->schema;

	memset(builder->is_given, 0, (size_t) schema->count * sizeof(bool));
	builder->given.count =
		changes_decode(builder->plan->job->changes, change, builder->given.columns, builder->row);
	for (int i = 0; i < builder->given.count; i++)
	{
		int column = builder->given.columns[i];

		builder->is_given[column] = true;
		if (change->kind == CHANGE_INSERT || !columns_include(&builder->base->keys->key, column))
			builder->result->bytes_changed += GREATER(builder->row[column].bytes.size, 1);
	}
}

static bool
is_key_given(const LogBuilder *builder)
{
	const ColumnList *key = &builder->base->keys->key;

	for (int i = 0; i < key->count; i++)
		if (!builder->is_given[key->columns[i]])
			return false;
	return builder->can_spell_keys;
}

/*
 * Reads no file if the change has given all. No log changes a key, so for that alone none is read.
 */
static void
complete_row(LogBuilder *builder, RowId id, const ColumnList *wanted)
{
	ColumnList *missing = &builder->missing;
	bool needs_logs = row_is_log_only(builder->base, id);

	missing->count = 0;
	for (int i = 0; i < wanted->count; i++)
		if (wanted->columns[i] >= META_COLUMN_COUNT && !builder->is_given[wanted->columns[i]])
		{
			missing->columns[missing->count++] = wanted->columns[i];
			needs_logs |= !columns_include(&builder->base->keys->key, wanted->columns[i]);
		}
	if (is_key_given(builder))
		spell_key(builder);
	else
		missing->columns[missing->count++] = META_RECORD_KEY;
	if (!needs_logs)
		row_reader_fetch_base(builder->reader, id, missing, builder->row);
	else if (!row_reader_fetch(builder->reader, id, missing, builder->row))
		fail(SQLSTATE_INTERNAL, "a changed row is not in the table");
	if (builder->row[META_RECORD_KEY].is_null)
		fail_damaged(builder->slice->path, "a row has no record key");
}

static void
add_position(LogBuilder *builder, RowId id)
{
	uint32_t position;

	if (builder->has_positions && row_position(builder->base, id, &position))
		log_writer_add_position(builder->writer, position);
}

static void
append_record(LogBuilder *builder)
{
	Cell *row = builder->row;

	if (builder->result->stat.rows++ % ZONE_ROWS == 0)
		check_cancel();
	vector_clear(&builder->sequence_number);
	row_stamper_next(&builder->stamper, &builder->sequence_number, 1);
	row[META_COMMIT_TIME] = vector_cell(&builder->stamper.commit_time, 0);
	row[META_COMMIT_SEQNO] = vector_cell(&builder->sequence_number, 0);
	row[META_PARTITION_PATH] = vector_cell(&builder->stamper.partition, 0);
	row[META_FILE_NAME] = vector_cell(&builder->stamper.file_name, 0);
	data_blocks_add(builder->blocks, row);
}

static void
write_deletes(LogBuilder *builder)
{
	const FileSlice *slice = builder->slice;
	RowChange change;
	RowId id;

	log_writer_set_kind(builder->writer, LOG_DELETES, builder->base->schema->avro_with_meta);
	for (change_cursor_seek_group(builder->cursor, builder->number);
		 change_cursor_next(builder->cursor, &id, &change);)
	{
		if (change.kind != CHANGE_DELETE)
			continue;
		if (builder->result->stat.deletes++ % ZONE_ROWS == 0)
			check_cancel();
		take_change(builder, &change);
		complete_row(builder, id, &(ColumnList){0});
		add_position(builder, id);
		log_writer_add_delete(builder->writer, builder->row[META_RECORD_KEY].bytes,
							  slice->partition);
	}
	builder->result->bytes_changed +=
		builder->result->stat.deletes * slice->bytes / GREATER(slice->rows, 1);
}

static void
write_updates(LogBuilder *builder)
{
	RowChange change;
	RowId id;

	for (change_cursor_seek_group(builder->cursor, builder->number);
		 change_cursor_next(builder->cursor, &id, &change);)
	{
		if (change.kind == CHANGE_DELETE)
			continue;
		builder->result->stat.inserts += change.kind == CHANGE_INSERT;
		builder->result->stat.updates += change.kind == CHANGE_UPDATE;
		take_change(builder, &change);
		complete_row(builder, id, &builder->group->shape.columns);
		add_position(builder, id);
		append_record(builder);
	}
}

static void
write_inserts(LogBuilder *builder, size_t run)
{
	RowChange change;
	RowId id;

	for (change_cursor_seek_run(builder->cursor, run);
		 change_cursor_next(builder->cursor, &id, &change);)
	{
		if (change.kind == CHANGE_DELETE)
			continue;
		builder->result->stat.inserts++;
		take_change(builder, &change);
		spell_key(builder);
		append_record(builder);
	}
}

static bool
has_bucket_inserts(const LogBuilder *builder)
{
	RowChange change;
	RowId id;

	for (size_t i = 0; i < builder->group->run_count; i++)
		for (change_cursor_seek_run(builder->cursor, builder->group->runs[i]);
			 change_cursor_next(builder->cursor, &id, &change);)
			if (change.kind != CHANGE_DELETE)
				return true;
	return false;
}

/*
 * A pending compaction may drop the base row of a key that comes back. And a non-blocking log may
 * come to follow a base file into which logs that it never saw have been folded.
 */
static LogPromise
promise_of(const LogBuilder *builder)
{
	const GroupPlan *group = builder->group;

	if (builder->plan->job->options.is_non_blocking || group->has_log_only_rows ||
		(group->revives_rows && instant_is_set(group->compaction)) || has_bucket_inserts(builder))
		return LOG_PROMISES_NOTHING;
	return group->has_deletes ? LOG_EDITS_BASE_ROWS : LOG_UPDATES_BASE_ROWS;
}

static LogFile
next_log(const LogBuilder *builder)
{
	const FileSlice *slice = builder->slice;
	InstantTime time = builder->plan->job->time;
	LogFile log = {.time = time, .version = 1, .writer = time, .promise = promise_of(builder)};

	if (builder->base->config->version >= 8)
	{
		/* Spark finds a file's statistics by its name alone, which no other may then have. */
		if (bucket_file_id_is_fixed(slice->file_id))
			log.version += builder->task;
		return log;
	}
	log.time = instant_later(slice->time, builder->group->compaction);
	for (size_t i = 0; i < slice->log_count; i++)
		if (instant_compare(slice->logs[i].time, log.time) == 0)
			log.version = GREATER(log.version, slice->logs[i].version + 1);
	return log;
}

static const char *
name_in_path(MemPool *pool, const char *path)
{
	return pool_strdup(pool, file_name_of(path));
}

/* Hudi's change query finds the rows from before a log in the files that its commit lists. */
static void
list_slice_files(MemPool *pool, const LogBuilder *builder, const char *name, WriteStat *stat)
{
	const FileSlice *slice = builder->slice;

	stat->base_file = slice->path != NULL ? name_in_path(pool, slice->path) : "";
	for (size_t i = 0; builder->base->config->has_cdc && i < slice->log_count; i++)
		*POOL_PUSH(pool, stat->log_files, stat->log_file_count) =
			name_in_path(pool, slice->logs[i].path);
	*POOL_PUSH(pool, stat->log_files, stat->log_file_count) = name;
}

static void
start_file(MemPool *result_pool, LogBuilder *builder)
{
	const FileSlice *slice = builder->slice;
	const TableConfig *config = builder->base->config;
	LogFile log = next_log(builder);
	const char *name = log_file_name(result_pool, slice->file_id, &log);
	const char *path = table_path_join(result_pool, slice->partition, name);

	builder->result = POOL_NEW(result_pool, WrittenFile);
	builder->result->group = builder->number;
	builder->result->stat = (WriteStat){.partition = slice->partition,
										.file_id = slice->file_id,
										.path = path,
										.previous = log.time,
										.log_version = log.version};
	list_slice_files(result_pool, builder, name, &builder->result->stat);
	builder->writer = log_writer_create(
		builder->pool, pool_printf(builder->pool, "%s/%s", config->location, path), log.writer);

	/* At version 6 a block cannot say which base file it means, so the log's name must. */
	builder->has_positions = log.promise != LOG_PROMISES_NOTHING &&
							 (config->version >= 8 || instant_compare(log.time, slice->time) == 0);
	if (config->version >= 8)
		log_writer_name_base(builder->writer, slice->time);
}

static WrittenFile *
write_to_slice(MemPool *result_pool, const LogPlan *plan, const FileSlice *slice,
			   const GroupPlan *group, uint32_t number)
{
	MemPool *pool = pool_create(result_pool);
	int columns = plan->base->schema->count;
	uint32_t task = plan->job->next_task++;
	LogBuilder builder = {
		.pool = pool,
		.plan = plan,
		.base = plan->base,
		.slice = slice,
		.group = group,
		.number = number,
		.task = task,
		.can_spell_keys = keys_have_one_spelling(plan->base->keys),
		.stamper = row_stamper_new(pool, plan->job->time, task, slice->partition, slice->file_id),
		.sequence_number = vector_new(pool, 0),
		.cursor = change_cursor_create(pool, plan->job->changes),
		.reader = row_reader_create(pool, plan->base),
		.row = POOL_ARRAY(pool, Cell, columns),
		.given.columns = POOL_ARRAY(pool, int, columns),
		.is_given = POOL_ARRAY(pool, bool, columns),
		.missing.columns = POOL_ARRAY(pool, int, columns),
		.key = buf_new(pool),
	};

	start_file(result_pool, &builder);
	if (builder.group->has_deletes)
		write_deletes(&builder);
	builder.blocks =
		data_blocks_begin(pool, builder.writer, &builder.group->shape, builder.group->records,
						  (WriterOptions){.compression = plan->job->options.compression,
										  .page_rows = plan->job->options.page_rows});
	if (number != NEW_GROUP)
		write_updates(&builder);
	for (size_t i = 0; i < builder.group->run_count; i++)
		write_inserts(&builder, builder.group->runs[i]);
	data_blocks_end(builder.blocks);
	builder.result->stat.bytes = log_writer_close(builder.writer);
	pool_destroy(pool);
	return builder.result;
}

WrittenFile *
write_log(MemPool *result_pool, const LogPlan *plan, uint32_t group)
{
	return write_to_slice(result_pool, plan, &plan->base->groups[group], &plan->groups[group],
						  group);
}

WrittenFile *
write_first_log(MemPool *result_pool, const LogPlan *plan, const GroupPlan *group,
				const char *partition, uint32_t bucket)
{
	FileSlice slice = {.partition = partition,
					   .file_id = bucket_file_id_generate(result_pool, bucket, true),
					   .time = plan->job->time};

	partition_ensure(plan->base->config, partition, plan->job->time);
	return write_to_slice(result_pool, plan, &slice, group, NEW_GROUP);
}

/* Writing the next base file of one file group. */
#include "engine/commit/file_builder.h"

#include "engine/commit/recut.h"
#include "engine/settings.h"
#include "engine/version/column_cursor.h"
#include "hudi/keys/bucket.h"
#include "hudi/keys/key_filter.h"
#include "hudi/timeline/data_folders.h"

/* A file takes inserts while it is under the first share of max_file_size, up to the second. */
#define UNDERSIZED_PERCENT 80
#define FULL_PERCENT 90

/* Leaves ordinals for one more file's worth of rows. */
#define MOST_ORDINALS_TO_APPEND (MAX_ORDINALS / 2)

#define KEYS_AT_ONCE 4096
#define LEAST_EVICTED_BYTES (8 * MEGABYTE)
#define MOST_DEFERRED_BYTES (4 * MEGABYTE)

typedef struct FileBuilder
{
	MemPool *pool;
	MemPool *result_pool;
	const WriteJob *job;
	const TableSchema *schema;
	WrittenFile *result;
	RowStamper stamper;
	OutputFile *output;
	ParquetWriter *writer;
	KeyFilter *key_filter; /* NULL while the source's will do */
	uint64_t rows;         /* written so far */
	InsertFeed *inserts;

	/* For an existing group. */
	BaseFile *source; /* NULL if it has only logs */
	EditFeed *edits;
	bool carries_columns;   /* some cannot be read, but only copied */
	ColumnCursor *old_keys; /* if the source's filter is not to go on */
} FileBuilder;

/* A bucket has one file group, however large that grows. */
static bool
has_buckets(const WriteJob *job)
{
	return changes_base(job->changes)->config->index.type == INDEX_BUCKET;
}

bool
group_has_room(const WriteJob *job, uint32_t group)
{
	const TableVersion *base = changes_base(job->changes);
	const FileSlice *slice = &base->groups[group];

	if (has_buckets(job))
		return true;
	return !slice->awaits_clustering &&
		   (slice->rows == 0 ||
			slice->bytes < job->options.max_file_size / 100 * UNDERSIZED_PERCENT) &&
		   record_index_info(base->index)->groups[group].ordinals < MOST_ORDINALS_TO_APPEND;
}

static FileBuilder *
builder_create(MemPool *result_pool, MemPool *pool, WriteJob *job, const char *partition,
			   const char *file_id)
{
	const TableVersion *base = changes_base(job->changes);
	FileBuilder *builder = POOL_NEW(pool, FileBuilder);
	uint32_t task = job->next_task++;
	const char *name = base_file_name(result_pool, file_id, task, job->time);
	const char *path = table_path_join(result_pool, partition, name);

	builder->pool = pool;
	builder->result_pool = result_pool;
	builder->job = job;
	builder->schema = base->schema;
	builder->result = POOL_NEW(result_pool, WrittenFile);
	builder->result->stat = (WriteStat){.partition = partition, .file_id = file_id, .path = path};
	builder->stamper = base->config->populate_meta_fields
						   ? row_stamper_new(pool, job->time, task, partition, name)
						   : row_stamper_blank(pool);
	builder->output =
		storage_create(pool, pool_printf(pool, "%s/%s", base->config->location, path));
	return builder;
}

static WriterOptions
writer_options(const WriteJob *job)
{
	const TableVersion *base = changes_base(job->changes);
	const char *file_name = base->schema->fields[META_FILE_NAME].name;

	/* An object store copies only runs of several megabytes. */
	return (WriterOptions){.trailing_column =
							   storage_is_remote(base->config->location) ? file_name : NULL,
						   .compression = job->options.compression,
						   .page_rows = job->options.page_rows,
						   .reencode_all = !engine_settings.splice,
						   .afresh = job->options.afresh,
						   .bloom_columns = job->options.bloom_columns.names,
						   .bloom_column_count = job->options.bloom_columns.count};
}

static void
note_keys(FileBuilder *builder, const Vector *keys)
{
	if (builder->stamper.is_blank)
		return;
	if (builder->key_filter == NULL)
		builder->key_filter = builder->source != NULL
								  ? key_filter_continue(builder->pool, builder->source->parquet)
								  : key_filter_create(builder->pool);
	key_filter_add(builder->key_filter, keys);
}

/*
 * Takes inserts for a row group that has `group_rows` and `group_bytes` already, in a file that
 * has, or soon will have, `file_rows` and `file_bytes`. The batch is empty if there is no room.
 */
static InsertBatch
take_inserts(FileBuilder *builder, uint64_t file_rows, uint64_t file_bytes, uint32_t group_rows,
			 uint64_t group_bytes)
{
	WrittenFile *result = builder->result;
	bool is_bucket = has_buckets(builder->job);
	uint64_t max_size = is_bucket ? UINT64_MAX / 8 : builder->job->options.max_file_size;
	bool file_is_full = file_rows > 0 && !is_bucket &&
						(file_bytes >= max_size / 100 * FULL_PERCENT ||
						 result->stat.inserts >= MOST_ORDINALS_TO_APPEND / 2);

	if (!insert_feed_has_rows(builder->inserts) || file_is_full ||
		group_rows >= engine_settings.row_group_rows || group_bytes >= ROW_GROUP_BYTES)
		return (InsertBatch){0};

	/* Rows so far tell how well rows compress; with none, count on no compression. */
	uint64_t room = max_size - LESSER(file_bytes, max_size);
	uint64_t rows_that_fit = file_rows > 0 ? room / (file_bytes / file_rows + 1) : UINT32_MAX;
	InsertTarget target = {
		.stamper = &builder->stamper,
		.appended = (uint32_t) result->stat.inserts,
		.first_appended = &result->first_appended,
		.most_rows = (uint32_t) LESSER(rows_that_fit, engine_settings.row_group_rows - group_rows),
		.most_bytes = LESSER(file_rows > 0 ? 8 * room : room, ROW_GROUP_BYTES - group_bytes),
	};
	InsertBatch batch = insert_feed_take(builder->inserts, &target);

	note_keys(builder, &batch.columns[META_RECORD_KEY]);
	result->stat.inserts += batch.count;
	result->bytes_changed += batch.value_bytes;
	builder->rows += batch.count;
	return batch;
}

/*
 * The same, after the rows that only logs have. Those stay in their group, however large it gets.
 */
static InsertBatch
take_appended(FileBuilder *builder, uint64_t file_rows, uint64_t file_bytes, uint32_t group_rows,
			  uint64_t group_bytes)
{
	if (builder->edits == NULL || !edit_feed_has_rows(builder->edits))
		return take_inserts(builder, file_rows, file_bytes, group_rows, group_bytes);
	if (group_rows >= engine_settings.row_group_rows || group_bytes >= ROW_GROUP_BYTES)
		return (InsertBatch){0};

	InsertBatch batch = edit_feed_take_log_only(builder->edits, &builder->stamper,
												engine_settings.row_group_rows - group_rows,
												ROW_GROUP_BYTES - group_bytes);

	if (batch.count == 0)
		return take_inserts(builder, file_rows, file_bytes, group_rows, group_bytes);
	note_keys(builder, &batch.columns[META_RECORD_KEY]);
	builder->result->log_only_rows += batch.count;
	builder->rows += batch.count;
	return batch;
}

static void
add_row_groups(FileBuilder *builder)
{
	for (;;)
	{
		InsertBatch batch =
			take_appended(builder, builder->rows, output_position(builder->output), 0, 0);

		if (batch.count == 0)
			return;
		parquet_write_row_group(builder->writer, batch.columns, batch.count);
	}
}

static void
note_surviving_keys(FileBuilder *builder, uint32_t first_row, const EditBatch *batch)
{
	Vector keys = vector_new(builder->pool, 0);

	for (uint32_t row = first_row, deleted = 0; row < batch->end_row;)
	{
		uint32_t end = deleted < batch->deleted_count ? first_row + batch->deleted_rows[deleted]
													  : batch->end_row;
		uint32_t count = LESSER(end - row, KEYS_AT_ONCE);

		vector_clear(&keys);
		column_cursor_read(builder->old_keys, row, count, &keys);
		key_filter_add(builder->key_filter, &keys);
		row += GREATER(count, 1);
		deleted += count == 0;
	}
}

static EditBatch
take_edits(FileBuilder *builder, uint32_t first_row, uint32_t end_row)
{
	WrittenFile *result = builder->result;

	/* Only the splicer can carry a column that we cannot read, so then it gets everything. */
	EditBatch batch = edit_feed_take(builder->edits, &builder->stamper, first_row, end_row,
									 builder->carries_columns ? SIZE_MAX : ROW_GROUP_BYTES);

	if (batch.deleted_count > 0 && result->removed == NULL)
		result->removed =
			POOL_ARRAY(builder->result_pool, uint8_t, builder->source->slice->rows / 8 + 1);
	for (uint32_t i = 0; i < batch.deleted_count; i++)
		bit_set(result->removed, first_row + batch.deleted_rows[i]);
	if (builder->old_keys != NULL)
		note_surviving_keys(builder, first_row, &batch);
	result->rows_edited += batch.updated_count;
	result->rows_removed += batch.deleted_count;
	builder->rows += batch.end_row - first_row - batch.deleted_count;
	return batch;
}

static void
splice_edits(FileBuilder *builder, int row_group, const EditBatch *batch)
{
	const BaseFile *source = builder->source;
	RowGroupEdit edit = {.columns = batch->columns,
						 .deleted_rows = batch->deleted_rows,
						 .deleted_count = batch->deleted_count};

	/* Many small row groups would cost more than the pages that this encodes again. */
	if (row_group == source->row_group_count - 1)
	{
		InsertBatch inserts =
			take_appended(builder, source->slice->rows, source->slice->bytes,
						  parquet_row_group_rows(source->parquet, row_group) - batch->deleted_count,
						  parquet_row_group_bytes(source->parquet, row_group));

		edit.appended_count = inserts.count;
		edit.appended = inserts.columns;
	}
	parquet_splice_row_group(builder->writer, row_group, &edit);
}

/* For a row group that its edits would make too large to hold in memory. */
static void
recut_row_group(FileBuilder *builder, int row_group, EditBatch batch)
{
	MemPool *pool = pool_create(builder->pool);
	uint32_t end_row = builder->source->first_rows[row_group + 1];
	Recutter *recutter = recutter_create(pool, builder->source);

	for (uint32_t first_row = builder->source->first_rows[row_group];;
		 batch = take_edits(builder, first_row, end_row))
	{
		const Vector *columns;

		recutter_begin(recutter, first_row, &batch);
		for (uint32_t rows; (rows = recutter_next(recutter, &columns)) > 0;)
			parquet_write_row_group(builder->writer, columns, rows);
		first_row = batch.end_row;
		if (first_row == end_row)
			break;
	}
	pool_destroy(pool);
}

static void
write_row_group(FileBuilder *builder, int row_group)
{
	const BaseFile *source = builder->source;
	uint32_t end_row = source->first_rows[row_group + 1];
	EditBatch batch = take_edits(builder, source->first_rows[row_group], end_row);
	bool is_swollen = batch.updated_count > 0 && !builder->carries_columns &&
					  parquet_row_group_bytes(source->parquet, row_group) > 8 * ROW_GROUP_BYTES;

	if (batch.end_row < end_row || is_swollen)
		recut_row_group(builder, row_group, batch);
	else
		splice_edits(builder, row_group, &batch);

	/* The new file then takes the old one's memory, in place of other data's. */
	if (builder->job->options.evicts_old_files && source->slice->bytes >= LEAST_EVICTED_BYTES)
		parquet_evict_source(builder->writer, row_group);
}

static void
count_own_edits(WrittenFile *result, OwnEdits own, const FileSlice *slice)
{
	result->stat.updates = own.updates;
	result->stat.deletes = own.deletes;
	result->bytes_changed += own.value_bytes + own.deletes * slice->bytes / GREATER(slice->rows, 1);
}

static WrittenFile *
builder_finish(FileBuilder *builder)
{
	WrittenFile *result = builder->result;

	add_row_groups(builder);
	if (builder->edits != NULL)
		count_own_edits(result, edit_feed_own_edits(builder->edits),
						&changes_base(builder->job->changes)->groups[result->group]);
	if (builder->key_filter != NULL)
		key_filter_store(builder->key_filter, builder->writer);
	if (builder->source == NULL || builder->job->options.afresh)
		base_file_mark_afresh(builder->writer, result->stat.path);
	result->pages = parquet_writer_finish(builder->writer);
	result->awaits_sync = builder->job->defers_syncs && result->pages.bytes <= MOST_DEFERRED_BYTES;
	(result->awaits_sync ? output_close : output_finish)(builder->output);
	result->stat.rows = result->pages.rows;
	result->stat.bytes = result->pages.bytes;
	if (result->stat.rows != builder->rows)
		fail(SQLSTATE_INTERNAL, "file \"%s\" did not get the rows that were meant for it",
			 result->stat.path);
	pool_destroy(builder->pool);
	return result;
}

static void
start_like_source(FileBuilder *builder)
{
	const BaseFile *source = builder->source;
	Slice avro;

	for (int column = 0; column < builder->schema->count; column++)
	{
		(void) base_file_column(source, column);
		builder->carries_columns |= builder->schema->fields[column].type.kind == KIND_OTHER;
	}
	builder->writer = parquet_writer_create_like(builder->pool, builder->output, source->parquet,
												 writer_options(builder->job));
	if (parquet_writer_changes_schema(builder->writer) &&
		parquet_key_value(builder->pool, source->stored, FOOTER_AVRO_SCHEMA, &avro))
	{
		avro = slice_of_text(builder->schema->avro_with_meta);
		parquet_set_key_value(builder->writer, FOOTER_AVRO_SCHEMA, &avro);
	}
	if (!builder->job->options.afresh)
		return;
	key_filter_remove(builder->writer);
	if (builder->stamper.is_blank)
		return;
	builder->key_filter = key_filter_create(builder->pool);
	builder->old_keys = column_cursor_open(builder->pool, source, META_RECORD_KEY);
}

static void
start_afresh(FileBuilder *builder)
{
	const TableSchema *schema = builder->schema;
	Slice avro = slice_of_text(schema->avro_with_meta);
	Slice model = slice_of_text("avro");
	Slice calendar = slice_of_text("3.0.0");

	builder->writer =
		parquet_writer_create(builder->pool, builder->output, schema->record_name, schema->fields,
							  schema->count, writer_options(builder->job));
	parquet_set_key_value(builder->writer, FOOTER_AVRO_SCHEMA, &avro);
	parquet_set_key_value(builder->writer, "writer.model.name", &model);

	/* Spark 3 refuses early dates, or shifts them, unless a file claims its calendar this way. */
	parquet_set_key_value(builder->writer, "org.apache.spark.version", &calendar);

	/* Hudi's bloom index expects a filter even in a file without rows. */
	if (!builder->stamper.is_blank)
		builder->key_filter = key_filter_create(builder->pool);
}

WrittenFile *
write_group(MemPool *result_pool, WriteJob *job, uint32_t group, InsertFeed *inserts)
{
	const TableVersion *base = changes_base(job->changes);
	const FileSlice *slice = &base->groups[group];
	MemPool *pool = pool_create(result_pool);
	EditFeed *edits = edit_feed_create(pool, job->changes, group);
	bool has_rows = job->writes_every_group || slice->log_count > 0 || edit_feed_has_rows(edits) ||
					insert_feed_has_rows(inserts);
	BaseFile *source = slice->path != NULL && (has_rows || job->options.evolved_columns.count > 0)
						   ? base_file_open(pool, base->schema, slice)
						   : NULL;

	if (!has_rows && (source == NULL || !holds_evolved_column(job, source)))
	{
		pool_destroy(pool);
		return NULL;
	}
	if (slice->log_count > 0)
	{
		require_foldable_logs(base);
		edit_feed_fold_logs(edits, source);
	}

	FileBuilder *builder = builder_create(result_pool, pool, job, slice->partition, slice->file_id);

	builder->result->group = group;
	builder->result->stat.previous = slice->time;
	builder->edits = edits;
	builder->inserts = inserts;
	builder->source = source;
	if (source != NULL)
		start_like_source(builder);
	else
		start_afresh(builder);
	for (int row_group = 0; source != NULL && row_group < source->row_group_count; row_group++)
		write_row_group(builder, row_group);
	return builder_finish(builder);
}

WrittenFile *
write_new_group(MemPool *result_pool, WriteJob *job, const char *partition, uint32_t bucket,
				InsertFeed *inserts)
{
	const TableVersion *base = changes_base(job->changes);

	require_supported_types(base, "add a file to");
	partition_ensure(base->config, partition, job->time);

	FileBuilder *builder =
		builder_create(result_pool, pool_create(result_pool), job, partition,
					   has_buckets(job) ? bucket_file_id_generate(result_pool, bucket,
																  job->options.is_non_blocking)
										: file_id_generate(result_pool));

	builder->result->group = NEW_GROUP;
	builder->inserts = inserts;
	start_afresh(builder);
	return builder_finish(builder);
}

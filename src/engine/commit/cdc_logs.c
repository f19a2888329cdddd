/*
 * Writing a commit's change logs. They come from the comparison of files that the change feed
 * makes, so the two agree.
 *
 * Hudi infers the deletes of a replaced group, and the inserts of a file that has only new rows.
 * Every other file must have a log, even an empty one, or Hudi's query fails.
 */
#include "engine/commit/cdc_logs.h"

#include "engine/columns.h"
#include "engine/feed/row_store.h"
#include "engine/feed/slice_diff.h"
#include "engine/settings.h"
#include "hudi/log/cdc_log.h"
#include "hudi/timeline/data_folders.h"

typedef struct LogJob
{
	MemPool *pool;
	const TableVersion *base;
	InstantTime time;
	const CdcFormat *format;
	DiffRequest request; /* without pairs */
} LogJob;

/* Files that are compared in one go, so that a row which moves among them is an update. */
typedef struct FileBatch
{
	const LogJob *job;
	WrittenFile **files;
	size_t count;
	bool *takes_moved_row; /* by file */

	/* Deletes come before all else, and wait for their file's log: Hudi 0.15 can read only one. */
	RowStore *deletes;
	StoredRow last_logged_delete;

	MemPool *log_pool;
	size_t logs_begun;
	LogWriter *log; /* the last of those, until it is finished */
} FileBatch;

static const char *
absolute_path(MemPool *pool, const LogJob *job, const char *relative)
{
	return pool_printf(pool, "%s/%s", job->base->config->location, relative);
}

static bool
has_only_inserts(const LogJob *job, const WrittenFile *file)
{
	return file->group == NEW_GROUP || job->base->groups[file->group].rows == 0;
}

static void
compare_files(MemPool *pool, FileBatch *batch, ColumnList columns, DiffSink sink)
{
	const LogJob *job = batch->job;
	MemPool *scratch = pool_create(pool);
	SlicePair *pairs = POOL_ARRAY(scratch, SlicePair, batch->count);
	FileSlice *written = POOL_ARRAY(scratch, FileSlice, batch->count);
	DiffRequest request = job->request;

	for (size_t i = 0; i < batch->count; i++)
	{
		const WrittenFile *file = batch->files[i];

		written[i] = slice_of_write(scratch, job->base->config, &file->stat, job->time);
		pairs[i] = (SlicePair){file->group != NEW_GROUP ? &job->base->groups[file->group] : NULL,
							   &written[i]};
	}
	request.columns = columns;
	request.pairs = pairs;
	request.pair_count = batch->count;
	slices_diff(scratch, &request, sink, batch);
	pool_destroy(scratch);
}

static void
finish_log(FileBatch *batch)
{
	if (batch->log == NULL)
		return;
	batch->files[batch->logs_begun - 1]->stat.cdc_logs->bytes = log_writer_finish(batch->log);
	pool_reset(batch->log_pool);
	batch->log = NULL;
}

static void
begin_next_log(FileBatch *batch)
{
	const LogJob *job = batch->job;
	size_t file = batch->logs_begun;
	WriteStat *stat = &batch->files[file]->stat;
	const char *path = cdc_log_path(job->pool, stat, job->time);

	finish_log(batch);
	*POOL_PUSH(job->pool, stat->cdc_logs, stat->cdc_log_count) = (CdcLog){.path = path};
	batch->log =
		log_writer_create(batch->log_pool, absolute_path(batch->log_pool, job, path), job->time);
	batch->logs_begun++;

	/* Files share a batch only in the mode that logs no keys. */
	for (StoredRow row = batch->last_logged_delete;
		 row_store_next(batch->deletes, &row) && row.pair == file; batch->last_logged_delete = row)
		cdc_log_append(batch->log, job->format, (Cell){.is_null = true},
					   row_store_cells(batch->deletes, &row), NULL);
}

static void
log_change(void *arg, const RowDiff *diff)
{
	FileBatch *batch = arg;

	if (diff->after == NULL && diff->pair > 0)
	{
		row_store_add(batch->deletes, diff->before, diff->pair);
		return;
	}
	while (batch->logs_begun <= diff->pair)
		begin_next_log(batch);
	cdc_log_append(batch->log, batch->job->format, diff->record_key, diff->before, diff->after);
}

static void
note_moved_row(void *arg, const RowDiff *diff)
{
	FileBatch *batch = arg;

	batch->takes_moved_row[diff->pair] |= diff->before != NULL;
}

/*
 * A load is not logged just because its transaction also deleted a row. Where commit times tell
 * which rows were written, this reads no values.
 */
static void
omit_plain_inserts(MemPool *pool, FileBatch *batch)
{
	bool has_stamps = batch->job->base->config->populate_meta_fields;
	bool has_candidate = false;
	size_t kept = 0;

	for (size_t i = 0; i < batch->count; i++)
		has_candidate |= has_only_inserts(batch->job, batch->files[i]);
	if (!has_candidate)
		return;
	batch->takes_moved_row = POOL_ARRAY(pool, bool, batch->count);
	compare_files(pool, batch, has_stamps ? (ColumnList){0} : batch->job->request.columns,
				  note_moved_row);
	for (size_t i = 0; i < batch->count; i++)
		if (batch->takes_moved_row[i] || !has_only_inserts(batch->job, batch->files[i]))
			batch->files[kept++] = batch->files[i];
	batch->count = kept;
}

static void
write_batch(const LogJob *job, WrittenFile **files, size_t count)
{
	MemPool *scratch = pool_create(job->pool);
	SpillBudget budget = {.limit = engine_settings.work_memory / 4};
	FileBatch batch = {
		.job = job,
		.files = files,
		.count = count,
		.deletes = row_store_create(scratch, &budget, job->base->schema, &job->request.columns),
		.log_pool = pool_create(scratch)};
	bool has_changes = false;

	omit_plain_inserts(scratch, &batch);
	for (size_t i = 0; i < batch.count; i++)
		has_changes |= files[i]->stat.inserts + files[i]->stat.updates + files[i]->stat.deletes > 0;
	if (has_changes)
		compare_files(scratch, &batch, job->request.columns, log_change);
	while (batch.logs_begun < batch.count)
		begin_next_log(&batch);
	finish_log(&batch);
	pool_destroy(scratch);
}

static DiffRequest
make_request(MemPool *pool, const LogJob *job)
{
	const TableVersion *base = job->base;
	TableSchema *committed = POOL_NEW(pool, TableSchema);

	/* A column that this commit adds is null in the old files alone. */
	*committed = *base->schema;
	committed->is_new = NULL;

	/* The writes only choose among log blocks, which a copy-on-write table does not have. */
	return (DiffRequest){.keys = key_layout_create(pool, base->config, committed),
						 .columns = readable_columns(pool, committed, META_COLUMN_COUNT),
						 .before = {&base->committed, base->schema->is_new},
						 .after = {&base->committed, NULL},
						 .stamps = &job->time,
						 .stamp_count = 1,
						 .deletes_replaced_rows = true};
}

/* In the other modes Hudi looks for a row's images in its own group, so a move is two changes. */
static bool
may_log_moves(const TableConfig *config, const AppliedChanges *applied)
{
	bool inserts = false;
	bool deletes = false;

	for (size_t i = 0; i < applied->file_count; i++)
	{
		inserts |= applied->files[i]->stat.inserts > 0;
		deletes |= applied->files[i]->stat.deletes > 0;
	}
	return config->cdc_mode == CDC_BEFORE_AFTER && inserts && deletes;
}

/* The files come in the order of their partitions, or nearly. */
static void
sync_folders(MemPool *pool, const TableConfig *config, const AppliedChanges *applied)
{
	const char *synced = NULL;

	for (size_t i = 0; i < applied->file_count; i++)
	{
		const WriteStat *stat = &applied->files[i]->stat;

		if (stat->cdc_log_count > 0 && (synced == NULL || strcmp(synced, stat->partition) != 0))
		{
			synced = stat->partition;
			storage_sync_folder(partition_folder(pool, config, synced));
		}
	}
}

void
cdc_logs_write(MemPool *pool, const TableVersion *base, const AppliedChanges *applied,
			   InstantTime time)
{
	LogJob job = {.pool = pool, .base = base, .time = time};
	bool logs_moves = may_log_moves(base->config, applied);
	WrittenFile **movers = POOL_ARRAY(pool, WrittenFile *, applied->file_count);
	size_t mover_count = 0;

	if (applied->file_count == 0)
		return;
	job.format = cdc_format_create(pool, base->config, base->schema, time);
	job.request = make_request(pool, &job);
	for (size_t i = 0; i < applied->file_count; i++)
	{
		WrittenFile *file = applied->files[i];

		if (logs_moves && file->stat.inserts + file->stat.deletes > 0)
			movers[mover_count++] = file;
		else if (!has_only_inserts(&job, file))
			write_batch(&job, &file, 1);
	}
	if (mover_count > 0)
		write_batch(&job, movers, mover_count);
	sync_folders(pool, base->config, applied);
}

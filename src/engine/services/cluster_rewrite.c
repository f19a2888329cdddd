/* Writing the rows of some file groups into new ones. */
#include "engine/services/cluster_rewrite.h"

#include "base/parallel.h"
#include "engine/columns.h"
#include "engine/services/progress.h"
#include "engine/services/row_sorter.h"
#include "engine/settings.h"

typedef struct Rewrite
{
	MemPool *pool;
	TableVersion *version;
	const ClusterPlan *plan;
	WriteJob job;
	ColumnList columns; /* all */
	RewrittenBin *results;
} Rewrite;

/* The rows of a bin, with their logs merged. */
typedef struct BinReader
{
	ViewScan *scan;
	ScanCounters counters;
	uint64_t groups_reported;
	const ScanBatch *batch;
	uint32_t next;
	Cell *row;
	int column_count;
} BinReader;

static const Cell *
next_stored_row(void *arg)
{
	BinReader *reader = arg;

	if (reader->batch == NULL || reader->next == reader->batch->count)
	{
		reader->batch = view_scan_next(reader->scan);
		reader->next = 0;

		uint64_t groups_met = reader->counters.files.read + reader->counters.files.skipped;

		progress_advance(groups_met - reader->groups_reported);
		reader->groups_reported = groups_met;
		if (reader->batch == NULL)
			return NULL;
	}
	for (int column = 0; column < reader->column_count; column++)
		reader->row[column] = vector_cell(&reader->batch->columns[column], reader->next);
	reader->next++;
	return reader->row;
}

static const Cell *
next_sorted_row(void *sorter)
{
	return row_sorter_next(sorter);
}

static RowStream
open_rows(MemPool *pool, const Rewrite *rewrite, const ClusterBin *bin)
{
	BinReader *reader = POOL_NEW(pool, BinReader);
	MemPool *scan_pool = pool_create(pool);

	reader->column_count = rewrite->columns.count;
	reader->row = POOL_ARRAY(pool, Cell, reader->column_count);
	reader->scan = view_scan_open(scan_pool, &(TableView){.version = rewrite->version},
								  &(ScanRequest){.columns = rewrite->columns,
												 .only = &bin->inputs,
												 .counters = &reader->counters});
	if (rewrite->plan->order.count == 0)
		return (RowStream){next_stored_row, reader};

	RowSorter *sorter = row_sorter_create(pool, rewrite->version->schema, rewrite->plan->order,
										  engine_settings.work_memory);

	for (const Cell *row; (row = next_stored_row(reader)) != NULL;)
		row_sorter_add(sorter, row);
	pool_destroy(scan_pool);
	return (RowStream){next_sorted_row, sorter};
}

static RewrittenBin
rewrite_bin(Rewrite *rewrite, const ClusterBin *bin)
{
	const TableVersion *version = rewrite->version;
	const char *partition = version->groups[bin->inputs.groups[0]].partition;
	MemPool *scratch = pool_create(rewrite->pool);
	InsertFeed *rows =
		insert_feed_of_stored_rows(scratch, version->keys, open_rows(scratch, rewrite, bin));
	RewrittenBin result = {.bin = bin};

	while (insert_feed_has_rows(rows))
	{
		WrittenFile *file = write_new_group(rewrite->pool, &rewrite->job, partition, 0, rows);

		*POOL_PUSH(rewrite->pool, result.files, result.file_count) = file;
	}
	storage_sync_folder(partition_folder(scratch, version->config, partition));
	pool_destroy(scratch);
	return result;
}

/* One after another, since each sort may take all the work memory. */
static void
rewrite_bins(void *arg, size_t task)
{
	Rewrite *rewrite = arg;

	for (size_t i = 0; i < rewrite->plan->count; i++)
		rewrite->results[i] = rewrite_bin(rewrite, &rewrite->plan->bins[i]);
}

RewrittenBin *
cluster_rewrite(MemPool *pool, TableVersion *version, const ClusterPlan *plan, WriteOptions options,
				InstantTime time)
{
	Rewrite rewrite = {
		.pool = pool,
		.version = version,
		.plan = plan,
		.job = {.changes = change_set_create(pool, version), .time = time, .options = options},
		.columns = all_columns(pool, version->schema),
		.results = POOL_ARRAY(pool, RewrittenBin, plan->count)};
	uint64_t groups = 0;

	for (size_t i = 0; i < plan->count; i++)
		groups += plan->bins[i].inputs.count;
	progress_begin_phase(plan->order.count > 0 ? "sorting files" : "merging files", groups);

	/* A worker gives such tasks a low priority. */
	parallel_for(1, rewrite_bins, &rewrite);
	return rewrite.results;
}

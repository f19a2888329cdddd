/* How many rows a scan will meet. */
#include "engine/scan/estimates.h"

#include "engine/scan/pruning.h"

#define SAMPLED_FILES 8

typedef struct FileSample
{
	MemPool *pool;
	const TableSchema *schema;
	const FileSlice *slice;
	const Predicate *predicates;
	int predicate_count;
	double rows_ruled_out;
} FileSample;

/* Some writers count every log record as an insert, and a delete may find no row. */
static uint64_t
estimate_merged_rows(const TableVersion *version)
{
	uint64_t rows = 0;

	for (uint32_t group = 0; group < version->group_count; group++)
	{
		const FileSlice *slice = &version->groups[group];
		uint64_t added = slice->rows;
		uint64_t deleted = 0;

		for (size_t i = 0; i < slice->log_count; i++)
		{
			added += slice->logs[i].inserts;
			deleted += slice->logs[i].deletes;
		}
		rows += added - LESSER(deleted, added);
	}
	return rows;
}

uint64_t
view_scan_estimate_rows(const TableVersion *version, const ChangeSet *changes)
{
	size_t runs = changes != NULL ? changes_pending_run_count(changes) : 0;
	uint64_t rows = version->config->merge_on_read ? estimate_merged_rows(version) : version->rows;

	for (size_t run = 0; run < runs; run++)
		rows += changes_pending_run(changes, run).count;
	return rows;
}

/* Logs may hold anything. */
static void
sample_file(void *arg)
{
	FileSample *sample = arg;

	if (sample->slice->log_count > 0)
		return;

	const BaseFile *file = base_file_open(sample->pool, sample->schema, sample->slice);

	for (int i = 0; i < file->row_group_count; i++)
		if (!row_group_bounds_may_match(file, i, sample->predicates, sample->predicate_count))
			sample->rows_ruled_out += parquet_row_group_rows(file->parquet, i);
}

double
pruning_estimate_share(MemPool *pool, const TableVersion *version, const Predicate *predicates,
					   int count)
{
	FileSample sample = {pool_create(pool), version->schema, NULL, predicates, count, 0};
	const FileSlice **left = POOL_ARRAY(pool, const FileSlice *, version->group_count);
	size_t left_count = 0;
	double rows_left = 0;
	double rows_sampled = 0;
	FilePruner files = file_pruner_create(pool, version, predicates, count);
	Failure ignored;

	for (const FileSlice *at = version->groups; at < version->groups + version->group_count; at++)
		if (at->rows > 0 &&
			partition_may_match(sample.pool, version->keys, at->partition, predicates, count) &&
			file_may_match(&files, at))
		{
			left[left_count++] = at;
			rows_left += (double) at->rows;
		}

	size_t samples = LESSER(left_count, SAMPLED_FILES);

	for (size_t i = 0; i < samples; i++)
	{
		sample.slice = left[(2 * i + 1) * left_count / (2 * samples)];
		rows_sampled += (double) sample.slice->rows;
		(void) attempt(sample_file, &sample, &ignored);
		pool_reset(sample.pool);
	}
	if (samples == 0)
		return version->rows > 0 ? 0 : 1;

	/* What no sampled file has may still be in one between them. */
	double share = GREATER(1 - sample.rows_ruled_out / rows_sampled,
						   samples < left_count ? 1.0 / SAMPLED_FILES : 0);

	return share * rows_left / (double) version->rows;
}

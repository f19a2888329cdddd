/* Bringing the record index up to a clustering. */
#include "engine/services/cluster_index.h"

#include "base/parallel.h"
#include "engine/keys/reindex.h"
#include "engine/settings.h"
#include "engine/version/group_names.h"

/* So few keys are indexed in some tens of milliseconds. */
#define LEAST_DRAFTED_ROWS 100000

typedef struct Indexing
{
	MemPool *pool;
	const IndexState *stored; /* the version's own */
	TableVersion result;      /* only what reading keys needs */
	InstantTime name;
	IndexFit base;
	bool keeps_lineage;
} Indexing;

/* The version's groups keep their numbers, and the new ones follow. */
static Indexing
begin_indexing(MemPool *pool, const Replacement *replacement, InstantTime name)
{
	const TableVersion *version = replacement->version;
	Indexing job = {
		.pool = pool,
		.stored = record_index_info(version->index),
		.result = {.config = version->config,
				   .schema = version->schema,
				   .keys = version->keys,
				   .groups =
					   POOL_ARRAY(pool, FileSlice, version->group_count + replacement->file_count)},
		.name = name,
		.base = {.index = version->index,
				 .positions = POOL_ARRAY(pool, uint32_t, version->group_count)}};
	TableVersion *result = &job.result;

	for (uint32_t group = 0; group < version->group_count; group++)
	{
		bool stays = !replacement->is_replaced[group] && !slice_is_retired(&version->groups[group]);

		result->groups[result->group_count++] = stays ? version->groups[group] : (FileSlice){0};
		result->rows += result->groups[group].rows;
		job.base.positions[group] = stays ? group : NO_GROUP;
	}
	job.base.rows = result->rows;
	for (const WriteStat *file = replacement->files;
		 file < replacement->files + replacement->file_count; file++)
	{
		result->groups[result->group_count++] =
			slice_of_write(pool, version->config, file, replacement->time);
		result->rows += file->rows;
	}
	return job;
}

static bool
stores_keys(const Indexing *job)
{
	return job->stored->key_format[0] != '\0' &&
		   strcmp(job->stored->key_format, index_key_format(job->pool, job->result.keys)) == 0;
}

static void
store_state(void *arg, size_t task)
{
	const Indexing *job = arg;

	index_store_beyond_fit(job->pool, &job->result, job->base, job->name, job->keeps_lineage);
}

RecordIndex *
cluster_index_draft(MemPool *pool, const Replacement *replacement)
{
	Indexing job = begin_indexing(pool_create(pool), replacement, replacement->time);
	bool pays = instant_is_set(job.stored->time) && stores_keys(&job) &&
				job.result.rows - job.base.rows >= LEAST_DRAFTED_ROWS;

	if (pays)
		parallel_for(1, store_state, &job);
	pool_destroy(job.pool);
	return pays ? record_index_open(pool, replacement->version->config->location, replacement->time,
									engine_settings.work_memory)
				: NULL;
}

InstantTime
cluster_index_store(MemPool *pool, const Replacement *replacement, RecordIndex *draft,
					InstantTime name)
{
	Indexing job = begin_indexing(pool, replacement, name);

	if (!instant_is_set(job.stored->time))
		return (InstantTime){0};
	if (draft != NULL && strcmp(record_index_info(draft)->key_format, job.stored->key_format) == 0)
	{
		IndexFit fit = index_fit_of_open(pool, &job.result, &(History){0}, draft);

		if (fit.is_whole)
			return replacement->time;
		if (fit.rows > job.base.rows)
			job.base = fit;
	}
	job.keeps_lineage = job.base.index == replacement->version->index;
	store_state(&job, 0);
	return name;
}

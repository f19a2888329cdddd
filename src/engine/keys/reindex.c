/* Making a state of the index from the base files, and from what an earlier state has right. */
#include "engine/keys/reindex.h"

#include "engine/keys/index_fit.h"
#include "engine/keys/key_hints.h"
#include "engine/keys/key_reader.h"
#include "engine/settings.h"

typedef struct Reindexing
{
	MemPool *pool;
	const TableVersion *version;
	IndexChoice choice;
	const char *format;
	IndexFit base;
	InstantTime name; /* of the state */
	bool keeps_lineage;
} Reindexing;

/* Under a wrong number of buckets, or wrong fields, keys would be missed and then stored twice. */
void
require_keys_in_bucket(MemPool *pool, const TableVersion *version, uint32_t position)
{
	const FileSlice *slice = &version->groups[position];
	ByteBuf scratch = buf_new(pool);
	uint32_t bucket = bucket_of_slice(version->config, slice);

	if (bucket == ANY_BUCKET)
		return;

	KeyReader *reader = key_reader_open(pool, version, position, 0);

	for (StoredKey stored; key_reader_next(reader, &stored);)
		if (!buckets_may_agree(bucket_of_stored_row(version->keys, stored.cells, &scratch), bucket))
			fail_with_hint(SQLSTATE_WRONG_STATE,
						   "Set the options buckets and bucket_columns to those that the table was "
						   "written with.",
						   "row %u of file \"%s\" is not in the bucket that its key has among %u",
						   stored.row, slice->path, version->config->index.buckets);
}

static void
add_group(const Reindexing *job, IndexUpdate *update, KeySorter *keys, uint32_t position)
{
	const FileSlice *slice = &job->version->groups[position];
	uint32_t group = index_update_add_group(update, slice->partition, slice->file_id);
	RowId first = index_update_append_rows(update, group, (uint32_t) slice->rows);

	index_update_set_file_time(update, group, slice->time);
	if (slice->rows == 0 || job->format[0] == '\0')
		return;

	MemPool *pool = pool_create(job->pool);

	if (job->choice.type == INDEX_BUCKET)
		require_keys_in_bucket(pool, job->version, position);
	else
	{
		KeyReader *reader = key_reader_open(pool, job->version, position, 0);

		for (StoredKey stored; key_reader_next(reader, &stored);)
			key_sorter_add(keys, stored.key, first + stored.row);
	}
	pool_destroy(pool);
}

/* A stale group comes back under a new number, so that its old entries are dead. */
static void
store_state(void *arg)
{
	const Reindexing *job = arg;
	const TableVersion *version = job->version;
	const IndexState *old = record_index_info(job->base.index);
	uint32_t old_count = job->base.positions != NULL ? old->group_count : 0;
	IndexUpdate *update = index_update_begin(job->pool, job->base.index, job->name);
	KeySorter *keys = key_sorter_create(job->pool, engine_settings.work_memory);
	bool *is_kept = POOL_ARRAY(job->pool, bool, version->group_count);

	index_update_set_key_format(update, job->format);
	for (uint32_t group = 0; group < old_count; group++)
	{
		uint32_t position = job->base.positions[group];

		if (position != NO_GROUP)
		{
			is_kept[position] = true;
			index_update_set_file_time(update, group, version->groups[position].time);
		}
		else if (!group_is_retired(&old->groups[group]))
			index_update_retire_group(update, group);
	}
	for (uint32_t position = 0; position < version->group_count; position++)
		if (!is_kept[position] && !slice_is_retired(&version->groups[position]))
			add_group(job, update, keys, position);
	(job->keeps_lineage ? index_update_finish_sorted : index_update_finish_anew)(update, keys);
}

static Reindexing
begin_reindexing(MemPool *parent, const TableVersion *version, IndexChoice choice)
{
	MemPool *pool = pool_create(parent);

	return (Reindexing){.pool = pool,
						.version = version,
						.choice = choice,
						.format = index_state_format(pool, version->keys, choice),
						.name = version->time};
}

static void
reindex_version(MemPool *pool, const TableVersion *version, IndexChoice choice)
{
	if (version->commit_count == 0)
		return;

	Reindexing job = begin_reindexing(pool, version, choice);

	job.base.index = record_index_blank(job.pool, version->config->location, &(IndexState){0});
	store_state(&job);
	pool_destroy(job.pool);
}

/*
 * Any state will do, since each group is checked by itself. The newest is usually best, but after
 * a restore it is the newest that is no later than the version.
 */
static void
choose_base(Reindexing *job)
{
	const TableVersion *version = job->version;
	History history = history_read(job->pool, version->config, &published_commits);
	size_t count;
	const InstantTime *stored = record_index_list(job->pool, version->config->location, &count);
	InstantTime names[] = {last_named_state(&history), {""}, {""}};

	for (size_t i = 0; i < count; i++)
		names[instant_compare(stored[i], version->time) <= 0 ? 1 : 2] = stored[i];
	for (size_t i = 0; i < COUNT_OF(names); i++)
	{
		if (i > 0 && instant_compare(names[i], names[0]) == 0)
			continue;

		IndexFit fit = index_fit_of(job->pool, job->pool, version, &history, names[i]);

		if (fit.rows > job->base.rows &&
			strcmp(record_index_info(fit.index)->key_format, job->format) == 0)
			job->base = fit;
	}
}

void
index_catch_up(MemPool *pool, const TableVersion *version, IndexChoice choice)
{
	Reindexing job = begin_reindexing(pool, version, choice);
	Failure failure;

	choose_base(&job);

	bool is_stored = job.base.index != NULL && attempt(store_state, &job, &failure);

	if (job.base.index != NULL && !is_stored &&
		strcmp(failure.sqlstate, SQLSTATE_INDEX_CORRUPTED) != 0)
		fail_again(&failure);
	pool_destroy(job.pool);
	if (!is_stored)
		reindex_version(pool, version, choice);
}

IndexFit
index_best_fit(MemPool *pool, const TableVersion *version, IndexChoice choice)
{
	Reindexing job = begin_reindexing(pool, version, choice);

	choose_base(&job);
	return job.base;
}

void
index_number_rows(MemPool *pool, const TableVersion *version, IndexFit base)
{
	Reindexing job = {.pool = pool_create(pool),
					  .version = version,
					  .format = "",
					  .base = base,
					  .name = version->time};

	if (base.index == NULL)
		job.base.index = record_index_blank(job.pool, version->config->location, &(IndexState){0});
	store_state(&job);
	pool_destroy(job.pool);
}

void
index_store_beyond_fit(MemPool *pool, const TableVersion *version, IndexFit base, InstantTime name,
					   bool keeps_lineage)
{
	const char *format = index_key_format(pool, version->keys);
	Reindexing job = {
		.pool = pool_create(pool),
		.version = version,
		.choice.type = INDEX_RECORD,
		.format = strcmp(format, record_index_info(base.index)->key_format) == 0 ? format : "",
		.base = base,
		.name = name,
		.keeps_lineage = keeps_lineage};

	store_state(&job);
	pool_destroy(job.pool);
}

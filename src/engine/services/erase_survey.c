/* Finding what an erasure has to do to a version's file groups. */
#include "engine/services/erase_survey.h"

#include <stdlib.h>

#include "engine/scan/coverage.h"
#include "engine/services/progress.h"
#include "engine/version/base_file.h"
#include "hudi/timeline/data_folders.h"
#include "parquet/file_plan.h"

#define MAP_MEMORY (16 * MEGABYTE)

struct Survey
{
	MemPool *pool;
	KeyMap *clean;   /* paths of base files */
	KeyMap *emptied; /* slice_identity() */
};

/* Logs are only ever added to a slice, or appended to. */
static Slice
slice_identity(MemPool *pool, const FileSlice *slice)
{
	return slice_of_text(pool_printf(pool, "%s/%s %s %zu %llu", slice->partition, slice->file_id,
									 slice->time.text, slice->log_count,
									 (unsigned long long) slice_log_bytes(slice)));
}

static bool
map_has(KeyMap *map, Slice key)
{
	uint64_t ignored;

	return key_map_get(map, key, &ignored);
}

/* The file ids that have any log, since one that no commit names may be appended to later. */
static KeyMap *
groups_with_logs(MemPool *pool, const TableConfig *config)
{
	KeyMap *ids = key_map_create(pool, MAP_MEMORY);
	ListedFiles listed = config->merge_on_read ? data_folders_list(pool, config) : (ListedFiles){0};

	for (size_t i = 0; i < listed.other_count; i++)
	{
		DataFile file;

		if (data_file_parse(file_name_of(listed.others[i].path), &file))
			key_map_put(ids, file.file_id, 0);
	}
	return ids;
}

/* A column that the table has dropped, or a part of one, would make the next file differ. */
static bool
is_proven_clean(MemPool *pool, const TableVersion *version, const FileSlice *slice)
{
	const BaseFile *file = base_file_open(pool, version->schema, slice);

	return base_file_is_afresh(pool, file->stored, slice->path) &&
		   !plan_file_like(pool, file->parquet).changes_schema;
}

static void
find_emptied(Survey *survey, MemPool *scratch, TableVersion *version)
{
	KeyMap *inhabited = key_map_create(scratch, MAP_MEMORY);

	/* The first pass spares the second most of its merging. */
	for (int merges = 0; merges < 2; merges++)
		for (uint32_t group = 0; group < version->group_count; group++)
		{
			const FileSlice *slice = &version->groups[group];
			Slice partition = slice_of_text(slice->partition);

			if (slice_is_retired(slice) || map_has(inhabited, partition))
				continue;
			if (slice_log_promise(slice) == LOG_UPDATES_BASE_ROWS
					? slice->rows > 0
					: merges && group_row_count(scratch, version, group) > 0)
				key_map_put(inhabited, partition, 0);
		}
	for (const FileSlice *at = version->groups; at < version->groups + version->group_count; at++)
		if (at->partition[0] != '\0' && !map_has(inhabited, slice_of_text(at->partition)))
			key_map_put(survey->emptied, slice_identity(scratch, at), 0);
}

Survey *
erase_survey(MemPool *pool, TableVersion *version)
{
	Survey *survey = POOL_NEW(pool, Survey);
	MemPool *scratch = pool_create(pool);
	MemPool *file_pool = pool_create(scratch);
	KeyMap *logged = groups_with_logs(scratch, version->config);

	*survey = (Survey){pool, key_map_create(pool, MAP_MEMORY), key_map_create(pool, MAP_MEMORY)};
	progress_begin_phase("examining files", version->group_count);
	for (const FileSlice *at = version->groups; at < version->groups + version->group_count; at++)
	{
		check_cancel();

		/* Once their commits are gone, files are found only in folders that have the marker. */
		if (!slice_is_retired(at))
			partition_ensure(version->config, at->partition, at->time);
		if (at->path != NULL && !map_has(logged, slice_of_text(at->file_id)) &&
			is_proven_clean(file_pool, version, at))
			key_map_put(survey->clean, slice_of_text(at->path), 0);
		pool_reset(file_pool);
		progress_advance(1);
	}
	find_emptied(survey, scratch, version);
	pool_destroy(scratch);
	return survey;
}

bool
survey_finds_clean(const Survey *survey, const FileSlice *slice)
{
	return slice->path != NULL && slice->log_count == 0 &&
		   map_has(survey->clean, slice_of_text(slice->path));
}

bool
survey_finds_emptied(const Survey *survey, const FileSlice *slice)
{
	return key_map_count(survey->emptied) > 0 &&
		   map_has(survey->emptied, slice_identity(survey->pool, slice));
}

void
erase_require_afresh(MemPool *parent, const TableConfig *config, const History *history,
					 InstantTime boundary)
{
	MemPool *pool = pool_create(parent);

	for (const Commit *at = history->commits; at < history->commits + history->count; at++)
	{
		const CommitMetadata *metadata = at->metadata;

		if (instant_compare(at->time, boundary) < 0 || commit_extra(metadata, EXTRA_INDEX) == NULL)
			continue;
		for (const WriteStat *stat = metadata->stats; stat < metadata->stats + metadata->stat_count;
			 stat++)
		{
			pool_reset(pool);

			const char *path = pool_printf(pool, "%s/%s", config->location, stat->path);
			InputFile *file = write_stat_is_log(stat) ? NULL : storage_try_open(pool, path);

			if (file != NULL && !base_file_is_afresh(pool, parquet_open(pool, file), path))
				fail_with_hint(SQLSTATE_SERIALIZATION_FAILURE,
							   "Call it again while no other server writes to the table.",
							   "could not erase Hudi table \"%s\", because commit %s has copied "
							   "pages from before the erasure",
							   config->location, at->time.text);
		}
	}
	pool_destroy(pool);
}

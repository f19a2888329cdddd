/* Which schema a table has after a run of commits. */
#include "engine/version/version_schema.h"

#include "base/cache.h"
#include "engine/version/base_file.h"
#include "hudi/keys/path_columns.h"
#include "hudi/schema/schema_on_read.h"

static bool
records_table_schema(const Commit *commit)
{
	return commit->traits.has_schema && commit_table_schema(commit->metadata) != NULL;
}

static bool
records_any_schema(const Commit *commit)
{
	return commit->traits.has_schema;
}

static bool
records_column_ids(const Commit *commit)
{
	return commit->traits.has_column_ids;
}

static bool
is_ours(const Commit *commit)
{
	return commit_extra(commit->metadata, EXTRA_OWNER) != NULL;
}

static const Commit *
last_commit_that(const History *history, bool (*fits)(const Commit *commit))
{
	for (size_t i = history->count; i-- > 0;)
		if (fits(&history->commits[i]))
			return &history->commits[i];
	return NULL;
}

static const char *
commit_path(MemPool *pool, const TableConfig *config, const Commit *commit)
{
	return instant_path(
		pool, config,
		&(Instant){commit->time, commit->action, INSTANT_COMPLETED, commit->completion});
}

static const void *
make_schema(MemPool *pool, void *arg)
{
	const char *const *avro_and_source = arg;

	return schema_parse(pool, avro_and_source[0], avro_and_source[1]);
}

static const TableSchema *
recall_schema(const TableVersion *version, const char *avro, const char *source)
{
	return cache_get(version->pool, slice_of_text(avro), make_schema,
					 (const char *[]){avro, source});
}

/* NULL if there is no base file, or the newest does not say. */
static const TableSchema *
schema_of_newest_file(MemPool *scratch, const TableVersion *version)
{
	const FileSlice *newest = NULL;
	Slice avro;

	for (const FileSlice *slice = version->groups; slice < version->groups + version->group_count;
		 slice++)
		if (slice->path != NULL &&
			(newest == NULL || instant_compare(slice->time, newest->time) > 0))
			newest = slice;
	if (newest == NULL ||
		!parquet_key_value(scratch, parquet_open(scratch, storage_open(scratch, newest->path)),
						   FOOTER_AVRO_SCHEMA, &avro))
		return NULL;
	return recall_schema(version, pool_strndup(scratch, avro.data, avro.size), newest->path);
}

static const TableSchema *
latest_schema(MemPool *scratch, const TableVersion *version, const History *history)
{
	const TableConfig *config = version->config;
	const Commit *commit = last_commit_that(history, records_table_schema);
	const TableSchema *schema = NULL;

	if (commit == NULL)
		commit = last_commit_that(history, records_any_schema);
	if (commit != NULL)
		return recall_schema(version, commit_extra(commit->metadata, EXTRA_SCHEMA),
							 commit_path(scratch, config, commit));

	/*
	 * Archived commits may have changed it, but ours leave it out only while it is as it was made.
	 */
	if (history->has_archive && last_commit_that(history, is_ours) == NULL)
		schema = schema_of_newest_file(scratch, version);
	if (schema != NULL)
		return schema;
	if (config->create_schema == NULL)
		fail(SQLSTATE_WRONG_STATE, "Hudi table \"%s\" records no schema", config->location);
	return recall_schema(
		version, config->create_schema,
		pool_printf(scratch, "%s/" HOODIE_FOLDER "/hoodie.properties", config->location));
}

void
version_find_schema(MemPool *scratch, TableVersion *version, const History *history)
{
	const Commit *commit = history->has_archive || instant_is_set(version->own_since)
							   ? last_commit_that(history, records_column_ids)
							   : NULL;
	InstantTime oldest_file = version->time;

	version->schema = schema_with_path_columns(version->pool, version->config,
											   latest_schema(scratch, version, history));
	if (commit == NULL)
		return;
	for (uint32_t group = 0; group < version->group_count; group++)
		if (instant_compare(version->groups[group].time, oldest_file) < 0)
			oldest_file = version->groups[group].time;
	version->schema_with_ids =
		pool_strdup(version->pool, commit_extra(commit->metadata, EXTRA_SCHEMA_WITH_IDS));
	schema_on_read_require_stable_names(scratch, version->config, version->schema_with_ids,
										commit_path(scratch, version->config, commit), oldest_file);
}

/* A table as of one commit. */
#include "engine/version.h"

#include "base/random.h"
#include "engine/version_index.h"

static void
release_version(void *arg)
{
	TableVersion *version = arg;

	if (--version->references == 0)
		pool_destroy(version->pool);
}

void
version_retain(MemPool *pool, TableVersion *version)
{
	pool_defer(pool, release_version, version);
	version->references++;
}

/* Its pool has no parent, since a version can outlive whoever opened it. */
TableVersion *
version_create(MemPool *holder)
{
	MemPool *pool = pool_create(NULL);
	TableVersion *version = POOL_NEW(pool, TableVersion);

	version->pool = pool;
	version_retain(holder, version);
	return version;
}

static TableSchema *
latest_schema(MemPool *pool, const TableConfig *config, const History *history)
{
	for (size_t i = history->count; i-- > 0;)
	{
		const Commit *commit = &history->commits[i];
		const char *avro = commit_extra(commit->metadata, EXTRA_SCHEMA);

		if (avro != NULL && avro[0] != '\0')
			return schema_parse(
				pool, avro,
				instant_path(pool, config,
							 &(Instant){commit->time, commit->action, INSTANT_COMPLETED}));
	}
	if (config->create_schema == NULL)
		fail(SQLSTATE_WRONG_STATE, "Hudi table \"%s\" records no schema", config->location);
	return schema_parse(pool, config->create_schema,
						pool_printf(pool, "%s/.hoodie/hoodie.properties", config->location));
}

static void
read_version(MemPool *scratch, TableVersion *version, const History *history)
{
	MemPool *pool = version->pool;
	FileSlices files = file_slices_after(pool, version->config, &history->timeline,
										 history->commits, history->count);

	if (files.count > MAX_FILE_GROUPS)
		fail(SQLSTATE_LIMIT_EXCEEDED, "Hudi table \"%s\" has more than %u file groups",
			 version->config->location, MAX_FILE_GROUPS);
	version->schema = latest_schema(pool, version->config, history);
	version->keys = key_layout_create(pool, version->config, version->schema);
	version->last_move = history_last_extra_instant(history, EXTRA_LAST_MOVE);
	version->committed = files.committed;
	version->groups = files.slices;
	version->group_count = (uint32_t) files.count;
	for (size_t i = 0; i < files.count; i++)
		version->rows += files.slices[i].rows;
	version_attach_index(scratch, version, history);
}

TableVersion *
version_open(MemPool *pool, const char *location, const Visibility *visibility, TableVersion *known)
{
	MemPool *scratch = pool_create(pool);
	TableVersion *version = version_create(scratch);

	version->config = table_config_read(version->pool, location);

	History history = history_read(scratch, version->config, visibility);

	version->commit_count = history.count;
	if (history.count > 0)
		version->time = history.commits[history.count - 1].time;

	/* Without a commit, nothing tells a table from another that has taken its place. */
	if (known != NULL && history.count > 0 && known->commit_count == history.count &&
		instant_compare(known->time, version->time) == 0)
		version = known;
	else
		read_version(scratch, version, &history);
	version_retain(pool, version);
	pool_destroy(scratch);
	return version;
}

TableVersion *
version_emptied(MemPool *pool, const TableVersion *version)
{
	TableVersion *empty = version_create(pool);

	empty->config = table_config_read(empty->pool, version->config->location);
	empty->schema = schema_parse(empty->pool, version->schema->avro, version->config->location);
	empty->keys = key_layout_create(empty->pool, empty->config, empty->schema);
	empty->time = version->time;
	empty->commit_count = version->commit_count;
	empty->index = version_blank_index(empty->pool, empty, random_number());
	empty->index_has_keys = true;
	return empty;
}

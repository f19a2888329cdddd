/* A table as of one commit. */
#include "engine/version.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/random.h"
#include "engine/settings.h"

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
static TableVersion *
version_create(MemPool *holder)
{
	MemPool *pool = pool_create(NULL);
	TableVersion *version = POOL_NEW(pool, TableVersion);

	version->pool = pool;
	version_retain(holder, version);
	return version;
}

const char *
index_key_format(MemPool *pool, const KeyLayout *keys)
{
	ByteBuf format = buf_new(pool);

	for (int i = 0; i < keys->unique.count; i++)
	{
		const Field *field = &keys->schema->fields[keys->unique.columns[i]];

		buf_append_text(
			&format, pool_printf(pool, "%s %s;", field->name, value_type_name(pool, field->type)));
	}
	return buf_text(&format);
}

RecordIndex *
version_blank_index(MemPool *pool, const TableVersion *version, uint64_t lineage)
{
	const char *location = version->config->location;
	IndexedGroup *groups = POOL_ARRAY(pool, IndexedGroup, version->group_count);
	IndexState *info = POOL_NEW(pool, IndexState);

	for (uint32_t i = 0; i < version->group_count; i++)
	{
		const FileSlice *slice = &version->groups[i];

		if (slice->rows >= MAX_ORDINALS)
			fail(SQLSTATE_LIMIT_EXCEEDED, "file \"%s\" has more than %u rows", slice->path,
				 MAX_ORDINALS - 1);
		groups[i] = (IndexedGroup){slice->partition, slice->file_id, (uint32_t) slice->rows, 0};
	}
	*info = (IndexState){.lineage = lineage,
						 .key_format = index_key_format(pool, version->keys),
						 .groups = groups,
						 .group_count = version->group_count};
	return record_index_blank(pool, location, info);
}

static int
compare_groups(const void *left, const void *right)
{
	const FileSlice *a = left;
	const FileSlice *b = right;
	int order = strcmp(a->file_id, b->file_id);

	return order != 0 ? order : strcmp(a->partition, b->partition);
}

/* Takes the index, and its numbering of the groups, if it describes exactly the version's files. */
static bool
adopt_index(MemPool *scratch, TableVersion *version, RecordIndex *index)
{
	const IndexState *info = record_index_info(index);
	size_t count = version->group_count;

	if (info->group_count != count ||
		strcmp(info->key_format, index_key_format(scratch, version->keys)) != 0)
		return false;

	FileSlice *sorted = POOL_ARRAY(scratch, FileSlice, count);
	FileSlice *numbered = POOL_ARRAY(version->pool, FileSlice, count);

	copy_bytes(sorted, version->groups, count * sizeof(FileSlice));
	qsort(sorted, count, sizeof(FileSlice), compare_groups);
	for (size_t i = 0; i < count; i++)
	{
		const IndexedGroup *group = &info->groups[i];
		FileSlice wanted = {.partition = group->partition, .file_id = group->file_id};
		const FileSlice *slice = bsearch(&wanted, sorted, count, sizeof(FileSlice), compare_groups);

		if (slice == NULL || slice->rows != group->ordinals - group->deleted)
			return false;
		numbered[i] = *slice;
	}
	version->groups = numbered;
	version->index = index;
	return true;
}

typedef struct IndexSearch
{
	TableVersion *version;
	InstantTime time;
	RecordIndex *found;
} IndexSearch;

static void
open_stored_index(void *arg)
{
	IndexSearch *search = arg;

	search->found = record_index_open(search->version->pool, search->version->config->location,
									  search->time, engine_settings.work_memory / 5 * 8);
}

/* The index is derived data, so a state that is damaged counts as one that is missing. */
static bool
try_stored_index(MemPool *scratch, TableVersion *version, InstantTime time)
{
	IndexSearch search = {version, time, NULL};
	Failure failure;

	if (time.text[0] == '\0')
		return false;
	if (!attempt(open_stored_index, &search, &failure) &&
		strcmp(failure.sqlstate, SQLSTATE_INDEX_CORRUPTED) != 0)
		fail_again(&failure);
	return search.found != NULL && adopt_index(scratch, version, search.found);
}

static InstantTime
last_commit_instant(const History *history, const char *key)
{
	const char *text = history->count > 0
						   ? commit_extra(history->commits[history->count - 1].metadata, key)
						   : NULL;
	InstantTime time;

	return text != NULL && instant_parse(slice_of_text(text), &time) ? time : (InstantTime){0};
}

static void
attach_index(MemPool *scratch, TableVersion *version, const History *history)
{
	/* A commit that only updates rows names an earlier state, unless a rebuild has made its own. */
	if (try_stored_index(scratch, version, version->time) ||
		try_stored_index(scratch, version, last_commit_instant(history, EXTRA_INDEX)))
	{
		version->index_has_keys = true;
		return;
	}
	version->index = version_blank_index(version->pool, version,
										 hash_slice(slice_of_text(version->time.text), 0));
	version->index_has_keys = version->rows == 0;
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
	version->last_move = last_commit_instant(history, EXTRA_LAST_MOVE);
	version->groups = files.slices;
	version->group_count = (uint32_t) files.count;
	for (size_t i = 0; i < files.count; i++)
		version->rows += files.slices[i].rows;
	attach_index(scratch, version, history);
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

bool
versions_share_row_ids(const TableVersion *a, const TableVersion *b)
{
	return a == b || record_index_info(a->index)->lineage == record_index_info(b->index)->lineage;
}

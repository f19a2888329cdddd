/* A table as of one commit. */
#include "engine/version/version.h"

#include "base/hash.h"
#include "base/random.h"
#include "engine/keys/version_index.h"
#include "engine/version/authorship.h"
#include "engine/version/version_schema.h"
#include "hudi/keys/path_columns.h"
#include "hudi/timeline/plans.h"
#include "storage/storage.h"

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

static void
mark_clustered_groups(MemPool *scratch, TableVersion *version, const Timeline *timeline)
{
	PlannedGroups planned = plans_of_clustering(scratch, version->config, timeline);

	for (uint32_t group = 0; planned.count > 0 && group < version->group_count; group++)
	{
		FileSlice *slice = &version->groups[group];

		slice->awaits_clustering =
			planned_groups_include(&planned, (FileGroupName){slice->partition, slice->file_id});
	}
}

static void
read_version(MemPool *scratch, TableVersion *version, const History *history)
{
	MemPool *pool = version->pool;
	FileSlices files = history_slices(pool, version->config, history);

	if (files.count > MAX_FILE_GROUPS)
		fail(SQLSTATE_LIMIT_EXCEEDED, "Hudi table \"%s\" has more than %u file groups",
			 version->config->location, MAX_FILE_GROUPS);
	version->committed = committed_writes_copy(pool, &history->committed);
	version->time = committed_writes_last(&history->committed);
	version->commit_count = history->count;
	version->has_archive = history->has_archive;
	version->own_since = history_own_since(history);
	version->last_move = history_last_move(history);
	for (size_t i = 0; i < history->count; i++)
		if (commit_is_own_service(&history->commits[i]))
			*POOL_PUSH(pool, version->services, version->service_count) = history->commits[i].time;
	version->groups = POOL_ARRAY(pool, FileSlice, files.count);
	version->group_count = (uint32_t) files.count;
	copy_bytes(version->groups, files.slices, files.count * sizeof(FileSlice));
	for (size_t i = 0; i < files.count; i++)
		version->rows += files.slices[i].rows;
	mark_clustered_groups(scratch, version, &history->timeline);
	version_find_schema(scratch, version, history);
	version->keys = key_layout_create(pool, version->config, version->schema);
	for (size_t i = 0; i < files.count; i++)
		version->groups[i].path_values =
			path_columns_of(pool, version->keys, files.slices[i].partition);
	version_attach_index(scratch, version, history);
}

/* Of all that can change in a version while its commits stay the same. */
static uint64_t
hash_circumstances(const TableVersion *version, const Timeline *timeline)
{
	uint64_t hash = version->config->fingerprint;

	for (size_t i = 0; i < timeline->count; i++)
		if (instant_may_plan_clustering(&timeline->instants[i]))
			hash = hash_slice(slice_of_text(timeline->instants[i].time.text), hash);
	return hash_slice(slice_of_text(version->last_undo.text), hash);
}

TableVersion *
version_open(MemPool *pool, const char *location, const Visibility *visibility, TableVersion *known)
{
	MemPool *scratch = pool_create(pool);
	TableVersion *version = version_create(scratch);

	storage_survey(scratch, pool_printf(scratch, "%s/" HOODIE_FOLDER, location));
	version->config = table_config_read(version->pool, location);

	History history = history_read(scratch, version->config, visibility);

	version->last_undo = last_undo_on(&history.timeline);
	version->circumstances = hash_circumstances(version, &history.timeline);

	/* Without a commit, nothing tells a table from another that has taken its place. */
	if (known != NULL && history.count > 0 && known->circumstances == version->circumstances &&
		committed_writes_equal(&known->committed, &history.committed))
		version = known;
	else
		read_version(scratch, version, &history);
	version_retain(pool, version);
	pool_destroy(scratch);
	return version;
}

bool
versions_have_same_commits(const TableVersion *a, const TableVersion *b)
{
	return a == b || committed_writes_equal(&a->committed, &b->committed);
}

/* Whether the later writes have all the earlier ones, and have archived none that those lack. */
static bool
builds_on(const CommittedWrites *later, const CommittedWrites *earlier)
{
	if (earlier->count > 0 &&
		!instant_is_among(later->times, later->count, committed_writes_last(earlier)))
		return false;
	for (size_t i = 0; i < earlier->count; i++)
		if (!write_is_committed(later, earlier->times[i]))
			return false;
	for (size_t i = 0; i < earlier->pending_count; i++)
		if (instant_compare(earlier->pending[i], later->archived_before) < 0 &&
			write_is_committed(later, earlier->pending[i]))
			return false;
	return true;
}

Succession
version_succession(const TableVersion *later, const TableVersion *earlier)
{
	const CommittedWrites *writes = &later->committed;
	Succession succession =
		earlier->committed.count == 0 && later->has_archive ? BY_OWN_COMMITS : BY_SERVICES;

	if (instant_compare(earlier->time, later->own_since) < 0 ||
		!builds_on(writes, &earlier->committed))
		return BY_OTHER_MEANS;

	/* Only a service may complete after a commit with a later time. */
	for (const InstantTime *time = writes->times; time < writes->times + writes->count; time++)
	{
		if (write_is_committed(&earlier->committed, *time) ||
			instant_is_among(later->services, later->service_count, *time))
			continue;
		if (instant_compare(*time, earlier->time) < 0)
			return BY_OTHER_MEANS;
		succession = BY_OWN_COMMITS;
	}
	return succession;
}

void
version_require_evolvable(const TableVersion *version)
{
	if (version->schema_with_ids != NULL)
		fail_with_hint(
			SQLSTATE_NOT_SUPPORTED, "Change its columns with Spark.",
			"cannot change the columns of Hudi table \"%s\": it uses schema-on-read evolution",
			version->config->location);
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
	empty->committed = committed_writes_copy(empty->pool, &version->committed);
	empty->own_since = version->own_since;
	if (version->schema_with_ids != NULL)
		empty->schema_with_ids = pool_strdup(empty->pool, version->schema_with_ids);
	empty->index = version_blank_index(empty->pool, empty, random_number());
	empty->index_has_keys = true;
	return empty;
}

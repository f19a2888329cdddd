/* Giving a table a metadata table. */
#include "engine/metadata/build.h"

#include <inttypes.h>

#include "base/hash.h"
#include "engine/metadata/stats_columns.h"
#include "engine/metadata/stats_update.h"
#include "engine/services/progress.h"
#include "engine/version/pending_folder.h"
#include "engine/version/service_notes.h"
#include "hudi/metadata/create.h"
#include "hudi/metadata/listing.h"
#include "hudi/metadata/membership.h"
#include "hudi/timeline/slice_logs.h"

#define MOST_FILES_IN_A_COMMIT 200

typedef struct MetadataDraft
{
	MemPool *pool;
	const char *folder;
	TableConfig config; /* the table's, as it is to be */
	IndexDefinitions definitions;
	const TableVersion *version;
	uint64_t removals;
	InstantTime time; /* of its last instant */
	bool is_settled;
} MetadataDraft;

/* Changes whenever a clean, a rollback or a restore completes, after which a listing is old. */
static uint64_t
hash_removals(const Timeline *timeline)
{
	uint64_t hash = 0;

	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
		if (at->state == INSTANT_COMPLETED && !instant_writes_data(at))
			hash = hash_slice(slice_of_text(at->time.text), hash);
	return hash;
}

/* At version 6 another engine's log does not name its write, and Hudi lists them all. */
static bool
is_committed(const TableVersion *version, const DataFile *file)
{
	GroupLog log;

	if (file->kind != DATA_LOG || timeline_has_completion_times(version->config))
		return write_is_committed(&version->committed, file->time);
	return group_log_parse(file->name, &log) &&
		   (!instant_is_set(log.file.writer) ||
			write_is_committed(&version->committed, log.file.writer));
}

/* Older versions' files too, which time travel and the cleaner look for there. */
static void
add_partition_files(MemPool *pool, const TableVersion *version, const char *partition,
					SizedFiles *files)
{
	MemPool *scratch = pool_create(pool);
	MemPool *file_pool = pool_create(scratch);
	const char *folder = partition_folder(scratch, version->config, partition);
	FolderListing listing = storage_list_unsorted(scratch, folder);

	for (const FolderEntry *at = listing.entries; at < listing.entries + listing.count; at++)
	{
		DataFile file;

		check_cancel();
		if (at->is_folder || !data_file_parse(at->name, &file) || !is_committed(version, &file))
			continue;

		const InputFile *input =
			storage_try_open(file_pool, pool_printf(file_pool, "%s/%s", folder, at->name));

		if (input != NULL && input_size(input) > 0)
			*POOL_PUSH(pool, files->files, files->count) =
				(SizedFile){partition, pool_strdup(pool, at->name), input_size(input)};
		pool_reset(file_pool);
	}
	pool_destroy(scratch);
}

static SizedFiles
list_committed_files(MemPool *pool, const TableVersion *version)
{
	size_t count;
	const char **partitions = data_folders_partitions(pool, version->config, &count);
	SizedFiles files = {0};

	for (size_t i = 0; i < count; i++)
		add_partition_files(pool, version, partitions[i], &files);
	return files;
}

/* `written` marks the partitions whose statistics are due, unless it is NULL for all. */
static void
add_delta(MetadataDraft *draft, const TableVersion *head, SizedFiles files,
		  const CommitMetadata *written)
{
	MemPool *pool = pool_create(draft->pool);

	draft->time = initial_instant_after(draft->time);

	TableChange change = change_begin(metadata_table_open_at(pool, &draft->config, draft->folder),
									  draft->definitions, head, draft->time);

	change.restates_slices = true;
	delta_list_files(pool, change.delta, files);
	change_take_slices(&change, written);
	stats_update(&change);
	delta_commit(change.delta);
	pool_destroy(pool);
}

static MetadataDraft *
make_draft(MemPool *pool, const char *location, const char *folder)
{
	MetadataDraft *draft = POOL_NEW(pool, MetadataDraft);
	Timeline timeline = timeline_read(pool, table_config_read(pool, location));
	const TableVersion *version = version_open(pool, location, &published_commits, NULL);
	TableConfig *config = &draft->config;

	*draft = (MetadataDraft){.pool = pool,
							 .folder = folder,
							 .config = *version->config,
							 .definitions = index_definitions_default(version->config),
							 .version = version,
							 .removals = hash_removals(&timeline)};

	ColumnList columns =
		stats_default_columns(pool, config, version->schema, draft->definitions.column_stats);

	draft->definitions.columns = stats_column_names(pool, version->schema, &columns);
	config->has_part[PART_FILES] = config->has_part[PART_COLUMN_STATS] = true;
	config->has_part[PART_PARTITION_STATS] =
		timeline_has_completion_times(config) && config->partition_fields.count > 0;
	config->has_part[PART_RECORD_INDEX] = false;
	storage_remove_tree(draft->folder);
	draft->time = metadata_table_create(pool, config, draft->folder);
	add_delta(draft, version, list_committed_files(pool, version), NULL);
	return draft;
}

/* Ours look for a metadata table when they complete. Another engine's write may have looked. */
static bool
has_foreign_work(MemPool *pool, const TableConfig *config, const Timeline *timeline)
{
	PendingCommits ours = pending_list(pool, config);

	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
	{
		bool is_harmless =
			at->state == INSTANT_COMPLETED || instant_has_action(at, ACTION_CLEAN) ||
			(at->state == INSTANT_REQUESTED && instant_has_action(at, ACTION_COMPACTION)) ||
			service_commit_is_noted(pool, config->location, at->time) ||
			pending_find(ours, at->time) != NULL;

		if (!is_harmless)
			return true;
	}
	return false;
}

/* All that the draft lacks, as if it were one commit. */
static CommitMetadata
missed_writes(MemPool *pool, const MetadataDraft *draft, const History *history)
{
	CommitMetadata all = {0};

	for (const Commit *at = history->commits; at < history->commits + history->count; at++)
	{
		if (write_is_committed(&draft->version->committed, at->time))
			continue;
		for (size_t i = 0; i < at->metadata->stat_count; i++)
			*POOL_PUSH(pool, all.stats, all.stat_count) = at->metadata->stats[i];
		for (size_t i = 0; i < at->metadata->replaced_count; i++)
			*POOL_PUSH(pool, all.replaced, all.replaced_count) = at->metadata->replaced[i];
	}
	return all;
}

static bool
still_fits(const MetadataDraft *draft, const TableVersion *head, const History *history)
{
	const TableVersion *drafted = draft->version;

	return !head->config->has_metadata_table && head->config->version == drafted->config->version &&
		   strcmp(head->schema->avro, drafted->schema->avro) == 0 &&
		   hash_removals(&history->timeline) == draft->removals &&
		   !has_foreign_work(draft->pool, head->config, &history->timeline);
}

/* Under Hudi's lock. The draft is gone afterwards, in its place or not. */
static void
publish(MetadataDraft *draft)
{
	MemPool *pool = draft->pool;
	const TableVersion *head = version_open(pool, draft->config.location, &published_commits, NULL);
	History history = history_read(pool, head->config, &published_commits);
	bool fits = still_fits(draft, head, &history);

	if (fits)
	{
		history_require_reaches(&history, head->config, &draft->version->committed);

		CommitMetadata missed = missed_writes(pool, draft, &history);
		SizedFiles files = {0};

		sized_files_add_commit(pool, &files, &missed);
		if (missed.stat_count + missed.replaced_count > 0)
			add_delta(draft, head, files, &missed);
		(void) metadata_table_drop(pool, head->config);
		metadata_table_move_in(pool, head->config, draft->folder);
		index_definitions_write(pool, head->config, &draft->definitions);
		metadata_table_adopt(pool, head->config, draft->config.has_part);
	}
	storage_remove_tree(draft->folder);
	draft->is_settled = fits || head->config->has_metadata_table;
}

static void
publish_under_lock(const LockedTable *table, void *draft)
{
	publish(draft);
}

const char *
metadata_drafts_folder(MemPool *pool, const Service *service)
{
	return pool_printf(pool, "%s/" METADATA_DRAFTS "/%" PRIu64, service->config->location,
					   service->cluster);
}

bool
metadata_build(MemPool *pool, const Service *service)
{
	MemPool *scratch = pool_create(pool);
	Timeline timeline = timeline_read(scratch, service->config);
	bool is_settled = false;

	if (!has_foreign_work(scratch, service->config, &timeline))
	{
		progress_begin_phase("building the metadata table", 0);

		MetadataDraft *draft = make_draft(scratch, service->config->location,
										  metadata_drafts_folder(scratch, service));

		service_under_lock(scratch, service, publish_under_lock, draft);
		is_settled = draft->is_settled;
	}
	pool_destroy(scratch);
	return is_settled;
}

static bool
is_small(const TableVersion *version)
{
	size_t files = version->group_count + version->commit_count;

	for (uint32_t i = 0; i < version->group_count; i++)
		files += version->groups[i].log_count;
	return files <= MOST_FILES_IN_A_COMMIT;
}

const TableConfig *
metadata_build_if_small(MemPool *pool, const TableConfig *config)
{
	MemPool *scratch = pool_create(pool);
	const char *location = config->location;
	Timeline timeline = timeline_read(scratch, config);

	if (is_small(version_open(scratch, location, &published_commits, NULL)) &&
		!has_foreign_work(scratch, config, &timeline))
		publish(make_draft(scratch, location,
						   pool_printf(scratch, "%s/" METADATA_DRAFTS "/locked", location)));
	pool_destroy(scratch);
	return table_config_read(pool, location);
}

/* Folding the logs of the metadata table into its base files. */
#include "engine/metadata/compaction.h"

#include "base/parallel.h"
#include "engine/metadata/build.h"
#include "engine/services/progress.h"
#include "hudi/config/metadata_settings.h"
#include "hudi/hfile/hfile_writer.h"
#include "hudi/metadata/group_reader.h"
#include "hudi/metadata/instants.h"
#include "hudi/timeline/compaction_plan.h"
#include "hudi/timeline/data_folders.h"
#include "hudi/timeline/operations.h"
#include "hudi/timeline/slice_logs.h"

#define COMPACTION_SUFFIX "001"

/* Hudi keeps no heartbeat for it. */
#define LONGEST_WORK_MILLISECONDS (24 * 60 * 60 * 1000LL)

typedef struct Compaction
{
	MemPool *pool;
	const char *drafts;
	MetadataTable *table; /* as it was once the plan stood */
	InstantTime time;     /* empty unless there is a plan to carry out */
	CompactionPlan plan;
	WriteStat *stats;
	bool is_done;
} Compaction;

/* Hudi's archiver counts on a compaction for all parts, so one that we cannot read rules it out. */
static bool
can_compact(const TableConfig *config)
{
	return config->has_part[PART_FILES] && config->unkept_parts[0] == '\0';
}

bool
metadata_compaction_is_due(MemPool *pool, const TableConfig *config, size_t fewest_commits)
{
	if (!can_compact(config))
		return false;

	TableConfig own = metadata_config(pool, config, metadata_location(pool, config));
	Timeline timeline = metadata_timeline_read(pool, &own);
	InstantTime last = metadata_last_compaction(&timeline);
	size_t commits = 0;

	for (const Instant *at = timeline.instants; at < timeline.instants + timeline.count; at++)
		commits += at->state == INSTANT_COMPLETED && instant_has_action(at, ACTION_DELTA_COMMIT) &&
				   instant_compare(instant_later(at->time, at->completion), last) > 0;
	return commits >= fewest_commits || metadata_pending_compaction(&timeline) != NULL;
}

/*
 * Whether no log that a plan would take belongs to a write that may yet complete or be rolled back.
 * From version 8 an unfinished delta commit's logs go to the next slice.
 */
static bool
logs_are_settled(const MetadataTable *table)
{
	const Timeline *own = &table->timeline;

	if (table->valid.count < table->completed.count)
		return false;
	for (const Instant *at = own->instants; at < own->instants + own->count; at++)
		if (at->state != INSTANT_COMPLETED && !instant_has_action(at, ACTION_COMPACTION) &&
			!instant_has_action(at, ACTION_CLEAN) &&
			!(instant_has_action(at, ACTION_DELTA_COMMIT) &&
			  timeline_has_completion_times(&table->config)))
			return false;
	return true;
}

/* Empty if there is none now. Hudi cannot roll back an instant from before the compaction. */
static InstantTime
time_at_version_6(const MetadataTable *table)
{
	const Timeline *data = &table->data_timeline;
	const Timeline *own = &table->timeline;
	InstantTime last = {0};
	InstantTime time;

	for (const Instant *at = own->instants; at < own->instants + own->count; at++)
		if (instant_has_action(at, ACTION_DELTA_COMMIT))
			last = at->time;
	for (const Instant *at = data->instants; at < data->instants + data->count; at++)
		if (at->state != INSTANT_COMPLETED && instant_compare(at->time, last) <= 0)
			return (InstantTime){0};
	return instant_parse_suffixed(
			   slice_of_text(pool_printf(table->pool, "%s" COMPACTION_SUFFIX, last.text)), &time) &&
				   instant_compare(time, metadata_last_compaction(own)) > 0
			   ? time
			   : (InstantTime){0};
}

static void
request_plan(Compaction *compaction, const LockedTable *locked, MetadataTable *table)
{
	FileSlices planned = {0};
	InstantTime time = timeline_has_completion_times(&table->config)
						   ? instant_later(service_draw_time(locked),
										   timeline_next_time(&table->config, &table->timeline))
						   : time_at_version_6(table);

	for (MetadataPart part = 0; instant_is_set(time) && part < PART_COUNT; part++)
	{
		const MetadataGroups *all =
			locked->config->has_part[part] ? metadata_groups(table, part) : &(MetadataGroups){0};

		for (size_t i = 0; i < all->count; i++)
			if (all->groups[i].slice.log_count > 0)
				*POOL_PUSH(table->pool, planned.slices, planned.count) = all->groups[i].slice;
	}
	if (planned.count == 0)
		return;
	metadata_instant_write(table->pool, &table->config,
						   (Instant){time, ACTION_COMPACTION, INSTANT_REQUESTED, {""}},
						   compaction_plan_encode(table->pool, planned, (FileSlices){0}));
	compaction->time = time;
}

static void
remove_base_files(const MetadataTable *table, InstantTime time)
{
	MemPool *pool = table->pool;
	const char *ending = strrchr(metadata_base_file_name(pool, "", time), '_');

	for (MetadataPart part = 0; part < PART_COUNT; part++)
	{
		const char *folder = partition_folder(pool, &table->config, metadata_part_name(part));
		FolderListing listing = storage_list_unsorted(pool, folder);

		for (size_t i = 0; i < listing.count; i++)
			if (listing.entries[i].name[0] != '.' &&
				strstr(listing.entries[i].name, ending) != NULL)
				data_folder_remove_file(pool, folder, listing.entries[i].name);
		if (listing.count > 0)
			storage_sync_folder(folder);
	}
}

/* Ours is inflight only under the lock, and has a content then. Hudi's has none. */
static bool
return_to_requested(const MetadataTable *table, const Instant *pending)
{
	const char *path = instant_path(table->pool, &table->config, pending);
	Slice content;
	int64_t age;

	if (!storage_read_file(table->pool, path, &content) || !storage_age(path, &age) ||
		(content.size == 0 && age < LONGEST_WORK_MILLISECONDS))
		return false;
	remove_base_files(table, pending->time);
	data_folder_remove_file(table->pool, table->config.timeline_folder, file_name_of(path));
	storage_sync_folder(table->config.timeline_folder);
	return true;
}

static void
find_or_make_plan(const LockedTable *locked, void *arg)
{
	Compaction *compaction = arg;

	if (!can_compact(locked->config))
		return;

	MetadataTable *table = metadata_table_open(compaction->pool, locked->config);
	const Instant *pending = metadata_pending_compaction(&table->timeline);

	if (!logs_are_settled(table))
		return;
	if (pending == NULL)
		request_plan(compaction, locked, table);
	else if (pending->state == INSTANT_REQUESTED || return_to_requested(table, pending))
		compaction->time = pending->time;
	compaction->table = table;
}

static const char *
path_in_part(MemPool *pool, const TableConfig *config, const char *part, const char *name)
{
	return pool_printf(pool, "%s/%s/%s", config->location, part, name);
}

/* A plan has its logs in the order of merging. */
static FileSlice
slice_of_operation(MemPool *pool, const TableConfig *config, const CompactionOperation *operation)
{
	const char *part = operation->group.partition;
	LogFile *logs = POOL_ARRAY(pool, LogFile, operation->logs.count + 1);
	FileSlice slice = {.logs = logs, .log_count = (size_t) operation->logs.count};
	GroupLog log;

	if (operation->base_file != NULL && operation->base_file[0] != '\0')
		slice.path = path_in_part(pool, config, part, operation->base_file);
	for (int i = 0; i < operation->logs.count; i++)
	{
		if (!group_log_parse(path_in_part(pool, config, part, operation->logs.names[i]), &log))
			fail_damaged(config->location, "its compaction plan names a file that is no log");
		logs[i] = log.file;
	}
	return slice;
}

static const char *
draft_path(MemPool *pool, const Compaction *compaction, size_t number)
{
	return pool_printf(pool, "%s/%zu", compaction->drafts, number);
}

static void
fold_group(void *arg, size_t number)
{
	const Compaction *compaction = arg;
	MemPool *pool = pool_create(compaction->pool);
	MetadataTable table = *compaction->table;
	FileSlice slice = slice_of_operation(pool, &table.config, &compaction->plan.operations[number]);

	/* Each thread decompresses by itself. */
	table.work = (HFileWork){.codecs = codec_contexts_create(pool)};

	GroupReader *reader = group_reader_open(pool, &table, &slice);
	OutputFile *output = storage_create(pool, draft_path(pool, compaction, number));
	HFileWriter *writer = hfile_writer_create(pool, output, metadata_record_schema);
	WriteStat *stat = &compaction->stats[number];
	ByteBuf value = buf_new(pool);

	hfile_writer_filter_keys(writer, group_reader_most_records(reader));
	group_reader_seek(reader, (Slice){0});
	for (const KeyedRecord *at; (at = group_reader_next(reader, (Slice){0})) != NULL; stat->rows++)
	{
		value.size = 0;
		metadata_record_encode(&at->record, &value);
		hfile_writer_add(writer, at->key, buf_slice(&value));
	}
	hfile_writer_finish(writer);
	output_finish(output);
	stat->bytes = output_position(output);
	pool_destroy(pool);
	progress_advance(1);
}

/* False for a group of a part that has been dropped since the plan was made. */
static bool
is_of_kept_part(const TableConfig *config, FileGroupName group)
{
	for (MetadataPart part = 0; part < PART_COUNT; part++)
		if (strcmp(group.partition, metadata_part_name(part)) == 0)
			return config->has_part[part] && strchr(group.file_id, '/') == NULL;
	return false;
}

static void
fold_groups(Compaction *compaction)
{
	MemPool *pool = compaction->pool;
	CompactionPlan *plan = &compaction->plan;
	size_t planned = plan->count;

	compaction->stats = POOL_ARRAY(pool, WriteStat, planned + 1);
	plan->count = 0;
	for (size_t i = 0; i < planned; i++)
	{
		FileGroupName group = plan->operations[i].group;

		if (!is_of_kept_part(compaction->table->data, group))
			continue;
		compaction->stats[plan->count] = (WriteStat){
			.partition = group.partition,
			.file_id = group.file_id,
			.path = pool_printf(pool, "%s/%s", group.partition,
								metadata_base_file_name(pool, group.file_id, compaction->time))};
		plan->operations[plan->count++] = plan->operations[i];
	}
	storage_make_folder(compaction->drafts);
	progress_begin_phase("compacting the metadata table", plan->count);
	parallel_for(plan->count, fold_group, compaction);
}

/* Hudi runs any plan that it finds requested, so it may have been quicker. */
static void
complete_compaction(const LockedTable *locked, void *arg)
{
	Compaction *compaction = arg;
	MemPool *pool = compaction->pool;
	const TableConfig *config = &compaction->table->config;
	Timeline timeline = metadata_timeline_read(pool, config);
	const Instant *plan = timeline_find(&timeline, compaction->time, ACTION_COMPACTION);
	CommitMetadata metadata = {.operation = OPERATION_COMPACT};

	if (plan == NULL || plan->state != INSTANT_REQUESTED ||
		locked->config->version != config->version ||
		strcmp(locked->config->metadata_parts, compaction->table->data->metadata_parts) != 0)
		return;
	metadata_instant_write(pool, config,
						   (Instant){plan->time, ACTION_COMPACTION, INSTANT_INFLIGHT, {""}},
						   commit_metadata_encode(pool, config, &metadata, ACTION_COMMIT));
	metadata.stats = compaction->stats;
	metadata.stat_count = compaction->plan.count;
	for (size_t i = 0; i < metadata.stat_count; i++)
		storage_rename(draft_path(pool, compaction, i),
					   pool_printf(pool, "%s/%s", config->location, metadata.stats[i].path));
	for (MetadataPart part = 0; part < PART_COUNT; part++)
		if (locked->config->has_part[part])
			storage_sync_folder(partition_folder(pool, config, metadata_part_name(part)));
	metadata_instant_complete(pool, config, &timeline,
							  (Instant){.time = plan->time, .action = ACTION_COMMIT}, metadata);
	compaction->is_done = true;
}

bool
metadata_compact(MemPool *pool, const Service *service, size_t fewest_commits)
{
	Compaction compaction = {.pool = pool, .drafts = metadata_drafts_folder(pool, service)};

	if (!metadata_compaction_is_due(pool, service->config, fewest_commits))
		return false;
	service_under_lock(pool, service, find_or_make_plan, &compaction);
	if (!instant_is_set(compaction.time) ||
		!compaction_plan_read(pool, &compaction.table->config, compaction.time, &compaction.plan))
		return false;
	storage_remove_tree(compaction.drafts);
	fold_groups(&compaction);
	service_under_lock(pool, service, complete_compaction, &compaction);
	storage_remove_tree(compaction.drafts);
	return compaction.is_done;
}

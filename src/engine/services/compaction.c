/* Planning a compaction, and finding what a plan stands for. */
#include "engine/services/compaction.h"

#include <stdlib.h>

#include "engine/scan/merge_rules.h"
#include "engine/version/group_names.h"
#include "hudi/metadata/discard.h"
#include "hudi/timeline/data_folders.h"
#include "hudi/timeline/heartbeat.h"
#include "hudi/timeline/markers.h"
#include "hudi/timeline/plans.h"

/* A larger base file costs more to rewrite, so it gathers more logs first. */
#define BYTES_FOR_ONE_SHARE_OF_LOGS (16 * MEGABYTE)
#define MOST_SHARES_OF_LOGS 8

/* Beside a tiny base file, any log would look large. */
#define LEAST_BYTES_TO_COMPARE (4 * MEGABYTE)

/* Cleaning and archiving stop at a pending plan, so what is due is done in several. */
#define MOST_BYTES_IN_A_PLAN (1024 * MEGABYTE)

/* After this long, work without a heartbeat is taken to have died. */
#define LONGEST_WORK_MILLISECONDS (24 * 60 * 60 * 1000LL)

typedef struct Schedule
{
	const TableVersion *head;
	FileSlices planned;
} Schedule;

typedef struct Reclaiming
{
	InstantTime time;
	bool is_done;
} Reclaiming;

static FileGroupName
name_of(const FileSlice *slice)
{
	return (FileGroupName){slice->partition, slice->file_id};
}

static bool
is_due(const FileSlice *slice, const CompactionPolicy *policy)
{
	uint64_t shares = LESSER(slice->bytes / BYTES_FOR_ONE_SHARE_OF_LOGS + 1, MOST_SHARES_OF_LOGS);

	return slice->log_count >= shares * (uint64_t) policy->logs ||
		   slice_log_bytes(slice) >=
			   GREATER(slice->bytes, LEAST_BYTES_TO_COMPARE) / 100 * (uint64_t) policy->percent;
}

static PlannedGroups
groups_of_pending_plans(MemPool *pool, const TableConfig *config, const Timeline *timeline)
{
	PlannedGroups planned = plans_of_clustering(pool, config, timeline);
	PlannedCompactions compacted = plans_of_compaction(pool, config, timeline);

	for (size_t i = 0; i < compacted.count; i++)
		*POOL_PUSH(pool, planned.groups, planned.count) = compacted.groups[i].group;
	if (planned.count > 1)
		qsort(planned.groups, planned.count, sizeof(FileGroupName), file_group_compare);
	return planned;
}

static int
compare_log_counts(const void *left, const void *right)
{
	size_t a = ((const FileSlice *) left)->log_count;
	size_t b = ((const FileSlice *) right)->log_count;

	return (a < b) - (a > b);
}

CompactionChoice
compaction_choose(MemPool *pool, const TableVersion *version, const CompactionPolicy *policy)
{
	CompactionChoice choice = {0};
	FileSlices logged = {0};
	uint64_t bytes = 0;

	for (const FileSlice *at = version->groups; at < version->groups + version->group_count; at++)
		if (at->log_count > 0)
			*POOL_PUSH(pool, logged.slices, logged.count) = *at;
	if (logged.count == 0)
		return choice;

	Timeline timeline = timeline_read(pool, version->config);
	PlannedGroups taken = groups_of_pending_plans(pool, version->config, &timeline);

	qsort(logged.slices, logged.count, sizeof(FileSlice), compare_log_counts);
	for (const FileSlice *at = logged.slices; at < logged.slices + logged.count; at++)
	{
		bool is_chosen = !planned_groups_include(&taken, name_of(at)) &&
						 (policy == NULL || (is_due(at, policy) && bytes < MOST_BYTES_IN_A_PLAN));
		FileSlices *list = is_chosen ? &choice.planned : &choice.left_out;

		*POOL_PUSH(pool, list->slices, list->count) = *at;
		bytes += is_chosen ? at->bytes + slice_log_bytes(at) : 0;
	}
	return choice;
}

void
compaction_require_possible(MemPool *pool, const Service *service, const TableVersion *version)
{
	service_require_metadata_upkeep(service, version->config);
	table_config_require_writable(version->config, METADATA_DROP);
	require_foldable_logs(version);
	schema_require_writable(version->schema);
	(void) merge_rules_create(pool, version->keys);
}

/* Hudi keeps no heartbeat where it expects no other writer, nor for the compactions of 0.x. */
static bool
has_died(MemPool *pool, const TableConfig *config, const Instant *instant)
{
	int64_t age;

	return heartbeat_has_expired(pool, config, instant->time) ||
		   (!heartbeat_is_alive(pool, config, instant->time) &&
			storage_age(instant_path(pool, config, instant), &age) &&
			age > LONGEST_WORK_MILLISECONDS);
}

bool
compaction_must_wait(MemPool *pool, const TableConfig *config, const Timeline *timeline)
{
	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
		if (at->state != INSTANT_COMPLETED && instant_writes_data(at) &&
			!instant_has_action(at, ACTION_COMPACTION) && !has_died(pool, config, at) &&
			!plans_is_service(pool, config, at))
			return true;
	return false;
}

static const char *
object_to_plan(const ServiceCommit *commit, const LockedTable *table, const History *history)
{
	const Schedule *schedule = commit->arg;
	PlannedGroups taken = groups_of_pending_plans(table->pool, table->config, &table->timeline);

	if (compaction_must_wait(table->pool, table->config, &table->timeline) ||
		!committed_writes_equal(&schedule->head->committed, &history->committed))
		return "another engine is writing to the table";
	for (size_t i = 0; i < schedule->planned.count; i++)
		if (planned_groups_include(&taken, name_of(&schedule->planned.slices[i])))
			return "another engine has planned to rewrite the same files";
	return NULL;
}

const char *
compaction_schedule(ServiceCommit *commit, const TableVersion *head, const CompactionChoice *choice)
{
	Schedule *schedule = POOL_NEW(commit->pool, Schedule);

	*schedule = (Schedule){head, choice->planned};
	commit->arg = schedule;
	return service_commit_begin(
		commit, compaction_plan_encode(commit->pool, choice->planned, choice->left_out), (Slice){0},
		object_to_plan);
}

static void
reclaim(const LockedTable *table, void *arg)
{
	Reclaiming *reclaiming = arg;
	MemPool *pool = table->pool;
	const TableConfig *config = table->config;
	const Instant *instant = timeline_find(&table->timeline, reclaiming->time, ACTION_COMPACTION);

	if (instant == NULL || instant->state != INSTANT_INFLIGHT || !has_died(pool, config, instant) ||
		plans_roll_back(pool, config, &table->timeline, instant->time))
		return;
	metadata_discard(pool, service_settle_metadata_table(table), instant->time);

	ListedFiles listed = data_folders_list(pool, config);

	for (const ListedFile *at = listed.files; at < listed.files + listed.count; at++)
		if (instant_compare(at->time, instant->time) == 0)
		{
			const char *folder = partition_folder(pool, config, at->partition);

			data_folder_remove_file(pool, folder, file_name_of(at->path));
			storage_sync_folder(folder);
		}

	markers_remove(pool, config, instant->time);
	storage_remove(instant_path(pool, config, instant));
	heartbeat_remove(pool, config, instant->time);
	reclaiming->is_done = true;
}

bool
compaction_reclaim(MemPool *pool, const Service *service, InstantTime time)
{
	Reclaiming reclaiming = {time, false};

	if (has_died(pool, service->config,
				 &(Instant){.time = time, .action = ACTION_COMPACTION, .state = INSTANT_INFLIGHT}))
		service_under_lock(pool, service, reclaim, &reclaiming);
	return reclaiming.is_done;
}

static bool
names_log(const CompactionOperation *operation, const LogFile *log)
{
	for (int i = 0; i < operation->logs.count; i++)
		if (strcmp(operation->logs.names[i], file_name_of(log->path)) == 0)
			return true;
	return false;
}

static bool
has_planned_base_file(const FileSlice *slice, const CompactionOperation *operation)
{
	if (slice->path == NULL || operation->base_file == NULL)
		return slice->path == NULL && operation->base_file == NULL;
	return strcmp(file_name_of(slice->path), operation->base_file) == 0;
}

/*
 * The version tells what commits have recorded of the files, without which damage could pass for a
 * failed write. At version 6 the new base file hides every log named for the old, planned or not.
 * False if a group has moved on.
 */
static bool
find_slices(MemPool *pool, const TableVersion *version, InstantTime time,
			const CompactionPlan *plan, FileSlices *slices)
{
	GroupNames *names = group_names_of(pool, version);
	bool goes_by_name = !timeline_has_completion_times(version->config);

	*slices = (FileSlices){0};
	for (const CompactionOperation *at = plan->operations; at < plan->operations + plan->count;
		 at++)
	{
		uint32_t group = group_names_find(names, at->group.partition, at->group.file_id);
		const FileSlice *found = group != NO_GROUP ? &version->groups[group] : NULL;

		if (found == NULL || !has_planned_base_file(found, at))
			return false;

		FileSlice *slice = POOL_PUSH(pool, slices->slices, slices->count);
		LogFile *logs = POOL_ARRAY(pool, LogFile, found->log_count + 1);

		*slice = *found;
		slice->logs = logs;
		slice->log_count = 0;
		for (const LogFile *log = found->logs; log < found->logs + found->log_count; log++)
			if (goes_by_name ? instant_compare(log->time, time) < 0 : names_log(at, log))
				logs[slice->log_count++] = *log;
	}
	return true;
}

static TableVersion *
open_version_before(MemPool *pool, const TableVersion *head, InstantTime time)
{
	CommittedWrites earlier = head->committed;
	Visibility visibility = published_commits;

	earlier.count = instant_search(earlier.times, earlier.count, sizeof(InstantTime), time);
	visibility.pinned = &earlier;
	return version_open(pool, head->config->location, &visibility, NULL);
}

/* A group that a writer has rewritten or dropped still gets its file, which time travel reads. */
TableVersion *
compaction_source(MemPool *pool, TableVersion *head, InstantTime time, const CompactionPlan *plan)
{
	FileSlices slices;

	if (find_slices(pool, head, time, plan, &slices))
		return version_of_slices(pool, head, slices);

	TableVersion *earlier = open_version_before(pool, head, time);

	if (!find_slices(pool, earlier, time, plan, &slices))
		fail_with_hint(SQLSTATE_WRONG_STATE,
					   "Run or unschedule it with the engine that planned it.",
					   "compaction %s of Hudi table \"%s\" names files that the table did not have",
					   time.text, head->config->location);
	return version_of_slices(pool, earlier, slices);
}

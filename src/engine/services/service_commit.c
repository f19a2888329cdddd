/* The commit of a service that writes base files. */
#include "engine/services/service_commit.h"

#include "engine/metadata/update.h"
#include "hudi/metadata/discard.h"
#include "hudi/schema/schema_on_read.h"
#include "hudi/timeline/data_folders.h"
#include "hudi/timeline/heartbeat.h"
#include "hudi/timeline/inflight.h"
#include "hudi/timeline/markers.h"
#include "hudi/timeline/operations.h"
#include "hudi/timeline/plans.h"
#include "storage/storage.h"

/* In the inflight file of a compaction, which any engine may roll back and run again. */
#define EXTRA_RUNNER "hudi_fdw.runner"

typedef struct Step
{
	ServiceCommit *commit;
	ServiceObjection objection;
	const char *refusal;
	Slice inflight;
	CommitMetadata metadata;
} Step;

static Instant
instant_of(const ServiceCommit *commit, InstantState state)
{
	return (Instant){.time = commit->time, .action = commit->action, .state = state};
}

static const char *
note_path(const ServiceCommit *commit)
{
	return service_note_path(commit->pool, commit->service->config->location,
							 commit->service->cluster, instant_of(commit, INSTANT_REQUESTED));
}

static bool
is_compaction(const ServiceCommit *commit)
{
	return strcmp(commit->action, ACTION_COMPACTION) == 0;
}

static const char *
state_path(const ServiceCommit *commit, const TableConfig *config, InstantState state)
{
	Instant instant = instant_of(commit, state);

	return instant_path(commit->pool, config, &instant);
}

static Slice
runner_mark(const ServiceCommit *commit, const TableConfig *config)
{
	CommitMetadata metadata = {.operation = OPERATION_COMPACT};

	commit_add_extra(commit->pool, &metadata, EXTRA_RUNNER,
					 service_note_prefix(commit->pool, commit->service->cluster));
	return commit_metadata_encode(commit->pool, config, &metadata, ACTION_COMMIT);
}

static bool
is_inflight_as_ours(const ServiceCommit *commit, const TableConfig *config,
					const Timeline *timeline)
{
	const Instant *instant = timeline_find(timeline, commit->time, commit->action);
	const char *runner = service_note_prefix(commit->pool, commit->service->cluster);
	Slice content;

	if (instant == NULL || instant->state != INSTANT_INFLIGHT)
		return false;
	return !is_compaction(commit) ||
		   (storage_read_file(commit->pool, state_path(commit, config, INSTANT_INFLIGHT),
							  &content) &&
			memmem(content.data, content.size, runner, strlen(runner)) != NULL);
}

static const char *
find_refusal(const Step *step, const LockedTable *table)
{
	const ServiceCommit *commit = step->commit;
	const Timeline *timeline = &table->timeline;
	const Instant *restore = unfinished_restore_on(timeline);

	if (table->config->version != commit->service->config->version)
		return "another engine has changed the table version";
	if (instant_is_set(commit->time) &&
		plans_roll_back(table->pool, table->config, timeline, commit->time))
		return "another engine is rolling it back";
	if (restore != NULL)
		return pool_printf(table->pool, "restore %s has not finished", restore->time.text);
	if (step->objection == NULL)
		return NULL;

	History history = history_read(table->pool, table->config, &published_commits);

	return step->objection(commit, table, &history);
}

static void
begin_instant(const LockedTable *table, void *arg)
{
	Step *step = arg;
	ServiceCommit *commit = step->commit;
	const char *draft = service_draft_path(commit->pool, commit->service);
	bool is_requested = instant_is_set(commit->time);
	const Instant *plan = timeline_find(&table->timeline, commit->time, commit->action);

	step->refusal = is_requested && (plan == NULL || plan->state != INSTANT_REQUESTED)
						? "another engine has taken it up"
						: find_refusal(step, table);
	if (step->refusal != NULL)
		return;
	(void) service_settle_metadata_table(table);
	if (!is_requested)
		commit->time = service_draw_time(table);
	service_note_write(commit->pool, commit->service->config->location, commit->service->cluster,
					   instant_of(commit, INSTANT_REQUESTED));

	/* First, since Hudi rolls back an instant that has no heartbeat. */
	heartbeat_start(commit->pool, table->config, commit->time, NULL);
	if (!is_requested)
		storage_rename(draft, state_path(commit, table->config, INSTANT_REQUESTED));
	service_put_file(commit->pool, commit->service,
					 state_path(commit, table->config, INSTANT_INFLIGHT),
					 is_compaction(commit) ? runner_mark(commit, table->config) : step->inflight);
}

const char *
service_commit_begin(ServiceCommit *commit, Slice requested, Slice inflight,
					 ServiceObjection objection)
{
	Step step = {.commit = commit, .objection = objection, .inflight = inflight};

	if (!instant_is_set(commit->time))
		service_write_draft(commit->pool, commit->service, requested);
	service_under_lock(commit->pool, commit->service, begin_instant, &step);
	return step.refusal;
}

InstantTime
service_state_name(const ServiceCommit *commit, const TableVersion *head)
{
	InstantTime last = instant_later(instant_later(commit->time, head->time),
									 record_index_info(head->index)->time);

	return timeline_next_time(head->config, &(Timeline){&(Instant){.time = last}, 1});
}

static const char *
completed_action(const ServiceCommit *commit)
{
	if (strcmp(commit->action, ACTION_CLUSTERING) == 0)
		return ACTION_REPLACE_COMMIT;
	return is_compaction(commit) ? ACTION_COMMIT : commit->action;
}

static void
complete_instant(const LockedTable *table, void *arg)
{
	Step *step = arg;
	const ServiceCommit *commit = step->commit;
	Instant completed = {commit->time, completed_action(commit), INSTANT_COMPLETED, {""}};

	step->refusal = is_inflight_as_ours(commit, table->config, &table->timeline)
						? find_refusal(step, table)
						: "another engine has rolled it back";
	if (step->refusal != NULL)
		return;
	metadata_record_write(table->pool, service_settle_metadata_table(table),
						  &(FinishedWrite){.time = commit->time, .commit = &step->metadata});
	note_out_of_order(commit->pool, &step->metadata, commit->time, &table->timeline);
	service_write_draft(
		commit->pool, commit->service,
		commit_metadata_encode(commit->pool, table->config, &step->metadata, completed.action));
	completed.completion = service_draw_completion(table);
	storage_publish(service_draft_path(commit->pool, commit->service),
					instant_path(commit->pool, table->config, &completed));
	if (commit->sequel != NULL)
		commit->sequel(commit, table);
}

static void
remove_signs_of_work(const ServiceCommit *commit)
{
	heartbeat_remove(commit->pool, commit->service->config, commit->time);
	markers_remove(commit->pool, commit->service->config, commit->time);
}

const char *
service_commit_complete(ServiceCommit *commit, const TableVersion *head, CommitMetadata metadata,
						InstantTime index_state, ServiceObjection objection)
{
	MemPool *pool = commit->pool;
	Step step = {.commit = commit, .objection = objection};

	if (commit_extra(&metadata, EXTRA_SCHEMA) == NULL &&
		(head->schema_with_ids != NULL || commit_should_record_schema(head->config, head->schema)))
		commit_add_extra(pool, &metadata, EXTRA_SCHEMA, head->schema->avro);
	if (head->schema_with_ids != NULL && commit_extra(&metadata, EXTRA_SCHEMA_WITH_IDS) == NULL)
		commit_add_extra(pool, &metadata, EXTRA_SCHEMA_WITH_IDS, head->schema_with_ids);
	commit_add_extra(pool, &metadata, EXTRA_SERVICE, commit->name);
	extra_add_instant(pool, &metadata, EXTRA_PREVIOUS, head->time);
	extra_add_instant(pool, &metadata, EXTRA_INDEX, index_state);
	extra_add_instant(pool, &metadata, EXTRA_LAST_MOVE, head->last_move);
	step.metadata = metadata;
	service_under_lock(pool, commit->service, complete_instant, &step);
	if (step.refusal == NULL)
	{
		remove_signs_of_work(commit);
		storage_remove(note_path(commit));
	}
	else if (instant_is_set(index_state) &&
			 instant_compare(index_state, record_index_info(head->index)->time) != 0)
		record_index_discard(head->config->location, index_state);
	return step.refusal;
}

static bool
names_file(const CommitMetadata *metadata, const char *path)
{
	for (size_t i = 0; metadata != NULL && i < metadata->stat_count; i++)
		if (strcmp(metadata->stats[i].path, path) == 0)
			return true;
	return false;
}

/*
 * Other files bear a compaction's time too: the logs that follow it at version 6, and those of an
 * engine that has taken it over. Ours are known by their write token.
 */
static void
discard_own_base_files(const ServiceCommit *commit, const TableConfig *config,
					   const CommitMetadata *completed)
{
	MemPool *pool = pool_create(commit->pool);
	ListedFiles listed = data_folders_list(pool, config);
	const char *ending = strchr(base_file_name(pool, "", 0, commit->time), '-');

	for (const ListedFile *at = listed.files; at < listed.files + listed.count; at++)
		if (instant_compare(at->time, commit->time) == 0 && strstr(at->path, ending) != NULL &&
			!names_file(completed, at->path))
			storage_remove(pool_printf(pool, "%s/%s", config->location, at->path));
	data_folders_sync(pool, config);
	pool_destroy(pool);
}

/*
 * A plan stays: at version 6 later logs are named for it, and only its base files can go with them.
 */
static void
return_to_requested(const ServiceCommit *commit, const TableConfig *config)
{
	Timeline timeline = timeline_read(commit->pool, config);
	const Instant *plan = timeline_find(&timeline, commit->time, commit->action);
	bool is_ours = is_inflight_as_ours(commit, config, &timeline);

	if (is_ours)
	{
		storage_remove(state_path(commit, config, INSTANT_INFLIGHT));
		storage_sync_folder(config->timeline_folder);
	}
	if (is_ours || plan == NULL || plan->state != INSTANT_INFLIGHT)
		remove_signs_of_work(commit);
}

/* Then its files may be those of a commit that completed, whose note a crash has left. */
static bool
precedes_all_commits(const Timeline *timeline, InstantTime time)
{
	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
		if (instant_is_commit(at) && at->state == INSTANT_COMPLETED &&
			timeline_find(timeline, at->time, ACTION_SAVEPOINT) == NULL)
			return instant_compare(time, at->time) < 0;
	return timeline->count > 0;
}

void
service_commit_undo(const ServiceCommit *commit)
{
	MemPool *pool = commit->pool;

	if (!instant_is_set(commit->time) || !storage_exists(note_path(commit)))
		return;

	const TableConfig *config = table_config_read(pool, commit->service->config->location);
	Timeline timeline = timeline_read(pool, config);
	const Instant *instant = timeline_find(&timeline, commit->time, NULL);
	const CommitMetadata *completed =
		instant != NULL && instant->state == INSTANT_COMPLETED
			? commit_metadata_read(pool, instant_path(pool, config, instant))
			: NULL;
	bool may_be_archived = instant == NULL && precedes_all_commits(&timeline, commit->time);

	if (may_be_archived || (completed != NULL && commit_extra(completed, EXTRA_SERVICE) != NULL))
		remove_signs_of_work(commit);
	else if (is_compaction(commit) || completed != NULL)
	{
		if (is_inflight_as_ours(commit, config, &timeline))
			metadata_discard(pool, config, commit->time);
		discard_own_base_files(commit, config, completed);
		return_to_requested(commit, config);
	}
	else
	{
		record_index_discard(config->location, commit->time);
		inflight_discard(pool, config, commit->time, commit->action);
		remove_signs_of_work(commit);
	}
	storage_remove(note_path(commit));
}

bool
service_commits_recover(MemPool *pool, const Service *service)
{
	Timeline noted = service_notes_list(pool, service->config->location, service->cluster);

	for (const Instant *at = noted.instants; at < noted.instants + noted.count; at++)
		service_commit_undo(&(ServiceCommit){
			.pool = pool, .service = service, .action = at->action, .time = at->time});
	return noted.count > 0;
}

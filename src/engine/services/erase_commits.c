/* The commits with which an erasure begins. */
#include "engine/services/erase_commits.h"

#include "engine/feed/erasure.h"
#include "engine/services/compaction.h"
#include "engine/services/erase_purge.h"
#include "hudi/timeline/heartbeat.h"
#include "hudi/timeline/inflight.h"
#include "hudi/timeline/operations.h"
#include "hudi/timeline/plans.h"

/* What an erasure's commit builds on. */
typedef struct Footing
{
	const TableVersion *head;
	InstantTime rewrite; /* its own, which is unfinished; or empty */
} Footing;

void
erase_require_no_refusal(const TableConfig *config, const char *refusal)
{
	if (refusal != NULL)
		fail_with_hint(SQLSTATE_OBJECT_IN_USE,
					   "Call it again when other engines have finished or undone their work.",
					   "could not erase Hudi table \"%s\", because %s", config->location, refusal);
}

void
erase_require_possible(MemPool *pool, const Service *service, const TableVersion *version)
{
	if (version->config->merge_on_read)
	{
		compaction_require_possible(pool, service, version);
		return;
	}
	service_require_metadata_upkeep(service, version->config);
	table_config_require_writable(version->config, METADATA_DROP);
	schema_require_writable(version->schema);
}

static void
discard_failed_writes(const LockedTable *table, void *is_forced)
{
	MemPool *pool = table->pool;
	const TableConfig *config = table->config;
	const Timeline *timeline = &table->timeline;

	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
	{
		if (at->state == INSTANT_COMPLETED || !instant_is_commit(at) ||
			plans_is_service(pool, config, at) || heartbeat_is_alive(pool, config, at->time) ||
			plans_roll_back(pool, config, timeline, at->time))
			continue;
		if (!*(bool *) is_forced && !heartbeat_has_expired(pool, config, at->time))
			fail_with_hint(
				SQLSTATE_OBJECT_IN_USE,
				"If its writer has failed, call it with force => true, which removes the write.",
				"could not erase Hudi table \"%s\", because %s %s has not finished",
				config->location, at->action, at->time.text);
		(void) service_settle_metadata_table(table);
		inflight_discard(pool, config, at->time, at->action);
		heartbeat_remove(pool, config, at->time);
	}
}

void
erase_discard_failed_writes(MemPool *pool, const Service *service, bool is_forced)
{
	service_under_lock(pool, service, discard_failed_writes, &is_forced);
}

/*
 * Whatever is unfinished began before the boundary, and would end after it. A clean only removes.
 */
static const char *
object_to_others(const ServiceCommit *commit, const LockedTable *table, const History *history)
{
	const Footing *footing = commit->arg;
	const Timeline *timeline = &table->timeline;

	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
		if (at->state != INSTANT_COMPLETED && !instant_has_action(at, ACTION_CLEAN) &&
			!instant_has_action(at, ACTION_SAVEPOINT) &&
			instant_compare(at->time, commit->time) != 0 &&
			instant_compare(at->time, footing->rewrite) != 0)
			return pool_printf(table->pool, "%s %s has not finished", at->action, at->time.text);
	return committed_writes_equal(&footing->head->committed, &history->committed)
			   ? NULL
			   : "another engine is writing to the table";
}

const char *
erase_object_to_latecomers(const ServiceCommit *commit, const LockedTable *table,
						   const History *history)
{
	const Footing *footing = commit->arg;

	return purge_find_latecomer(table->pool, &table->timeline, &footing->head->committed,
								commit->time);
}

static ServiceCommit
new_commit(MemPool *pool, const Service *service, const char *action, Footing footing)
{
	Footing *kept = POOL_NEW(pool, Footing);

	*kept = footing;
	return (ServiceCommit){
		.pool = pool, .service = service, .name = SERVICE_ERASE, .action = action, .arg = kept};
}

static InstantTime
retire_in_index(const ServiceCommit *commit, const TableVersion *head, const Survey *survey)
{
	if (!version_has_stored_state(head))
		return (InstantTime){0};

	InstantTime name = service_state_name(commit, head);
	IndexUpdate *update = index_update_begin(commit->pool, head->index, name);

	for (uint32_t group = 0; group < head->group_count; group++)
		if (survey_finds_emptied(survey, &head->groups[group]))
			index_update_retire_group(update, group);
		else if (!slice_is_retired(&head->groups[group]))
			index_update_set_file_time(update, group, head->groups[group].time);
	index_update_finish(update, NULL, NULL, NULL);
	return name;
}

bool
erase_retire_emptied(MemPool *parent, const Service *service, const TableVersion *head,
					 const Survey *survey)
{
	MemPool *pool = pool_create(parent);
	CommitMetadata metadata = {.operation = OPERATION_DELETE_PARTITION};
	ServiceCommit commit =
		new_commit(pool, service, ACTION_REPLACE_COMMIT, (Footing){.head = head});

	for (const FileSlice *at = head->groups; at < head->groups + head->group_count; at++)
		if (survey_finds_emptied(survey, at))
			*POOL_PUSH(pool, metadata.replaced, metadata.replaced_count) =
				(FileGroupName){at->partition, at->file_id};
	if (metadata.replaced_count > 0)
	{
		InflightContents files = inflight_contents(pool, head->config, metadata.operation);

		erase_require_no_refusal(
			head->config,
			service_commit_begin(&commit, files.requested, files.inflight, object_to_others));
		erase_require_no_refusal(head->config,
								 service_commit_complete(&commit, head, metadata,
														 retire_in_index(&commit, head, survey),
														 object_to_others));
	}
	pool_destroy(pool);
	return metadata.replaced_count > 0;
}

/* Hudi Streamer and Spark's streaming sink would start over without theirs. */
static void
carry_checkpoints(MemPool *pool, const History *history, CommitMetadata *metadata)
{
	for (size_t i = history->count; i-- > 0;)
	{
		const CommitMetadata *earlier = history->commits[i].metadata;
		bool has_found = false;

		for (const ExtraEntry *at = earlier->extra; at < earlier->extra + earlier->extra_count;
			 at++)
			if (strstr(at->key, "checkpoint") != NULL)
			{
				commit_add_extra(pool, metadata, at->key, at->value);
				has_found = true;
			}
		if (has_found)
			return;
	}
}

/* It is no service to Hudi, which takes the schema and checkpoints from other commits only. */
static InstantTime
commit_record(MemPool *parent, const Service *service, Footing footing)
{
	MemPool *pool = pool_create(parent);
	const TableVersion *head = footing.head;
	const TableConfig *config = head->config;
	ServiceCommit commit = new_commit(pool, service, inflight_action(config, NULL), footing);
	History history = history_read(pool, config, &published_commits);
	CommitMetadata metadata = {.operation = OPERATION_UPSERT};

	erase_require_no_refusal(config, service_commit_begin(&commit, slice_of_text(""),
														  slice_of_text(""), object_to_others));
	carry_checkpoints(pool, &history, &metadata);
	commit_add_extra(pool, &metadata, EXTRA_ERASED_BEFORE,
					 instant_is_set(footing.rewrite) ? footing.rewrite.text : commit.time.text);
	commit_add_extra(pool, &metadata, EXTRA_ERASED_WRITES, erasure_summarize(pool, &history));
	erase_require_no_refusal(config, service_commit_complete(&commit, head, metadata,
															 record_index_info(head->index)->time,
															 object_to_others));
	pool_destroy(pool);
	return commit.time;
}

Erasure *
erase_draw_boundary(MemPool *pool, const Service *service, TableVersion *head, const Survey *survey)
{
	const TableConfig *config = head->config;
	Erasure *erasure = POOL_NEW(pool, Erasure);
	Remainder *remainder = &erasure->remainder;
	FileSlices dirty = {0};

	for (const FileSlice *at = head->groups; at < head->groups + head->group_count; at++)
		if (survey_finds_clean(survey, at))
			*POOL_PUSH(pool, remainder->kept, remainder->kept_count) =
				at->path + strlen(config->location) + 1;
		else if (!slice_is_retired(at))
			*POOL_PUSH(pool, dirty.slices, dirty.count) = *at;
	version_retain(pool, head);
	erasure->known = head->committed;
	if (dirty.count > 0)
	{
		Slice plan = config->merge_on_read ? compaction_plan_encode(pool, dirty, (FileSlices){0})
										   : slice_of_text("");

		erasure->commit =
			new_commit(pool, service, config->merge_on_read ? ACTION_COMPACTION : ACTION_COMMIT,
					   (Footing){.head = head});
		erase_require_no_refusal(config, service_commit_begin(&erasure->commit, plan,
															  slice_of_text(""), object_to_others));
		erasure->source = version_of_slices(pool, head, dirty);
	}

	InstantTime record = commit_record(pool, service, (Footing){head, erasure->commit.time});

	remainder->boundary = dirty.count > 0 ? erasure->commit.time : record;
	return erasure;
}

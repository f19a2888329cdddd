/* Rolling back the writes of other engines that have died. */
#include "engine/services/failed_writes.h"

#include <inttypes.h>

#include "engine/services/planned_files.h"
#include "engine/services/progress.h"
#include "engine/services/service_commit.h"
#include "hudi/log/log_file.h"
#include "hudi/metadata/discard.h"
#include "hudi/timeline/data_folders.h"
#include "hudi/timeline/heartbeat.h"
#include "hudi/timeline/instant_states.h"
#include "hudi/timeline/plans.h"
#include "hudi/timeline/rollback_instant.h"
#include "storage/storage.h"

/* Hudi's plan has no room for its author, so a note has "v1 <rollback> <write> <its action>". */
#define NOTE_FORMAT "v1"

typedef struct Rollback
{
	MemPool *pool;
	const Service *service;
	int64_t silence;
	RollbackPlan plan;
	InstantTime time; /* empty until it is requested */
} Rollback;

static const char *
note_path(const Rollback *rollback)
{
	const Service *service = rollback->service;

	return pool_printf(rollback->pool, "%s/" OWN_FOLDER "/rollback.%" PRIu64,
					   service->config->location, service->cluster);
}

/* Only its owner knows whether a commit of ours has committed, whatever its heartbeat says. */
static bool
may_be_ours(MemPool *pool, const Service *service, const TableConfig *config, InstantTime time)
{
	return pending_find(pending_list(pool, config), time) != NULL ||
		   service_commits_exist(pool, config->location, service->cluster);
}

static bool
has_failed(const Rollback *rollback, const TableConfig *config, const Timeline *timeline,
		   const Instant *write)
{
	MemPool *pool = rollback->pool;

	return write->state != INSTANT_COMPLETED && instant_is_commit(write) &&
		   heartbeat_has_stopped(pool, config, write->time, rollback->silence) &&
		   !plans_is_service(pool, config, write) &&
		   !may_be_ours(pool, rollback->service, config, write->time) &&
		   !plans_roll_back(pool, config, timeline, write->time);
}

static bool
file_is_from(MemPool *pool, const TableConfig *config, const char *folder, const DataFile *file,
			 const Instant *write)
{
	if (file->kind != DATA_LOG || timeline_has_completion_times(config))
		return instant_compare(file->time, write->time) == 0;
	return instant_has_action(write, ACTION_DELTA_COMMIT) &&
		   log_is_from(pool, pool_printf(pool, "%s/%s", folder, file->name), write->time);
}

/*
 * By listing, since markers can be incomplete, and a plan's paths may be those of a table's
 * original.
 */
static void
find_files(Rollback *rollback)
{
	MemPool *pool = rollback->pool;
	MemPool *scratch = pool_create(pool);
	const TableConfig *config = rollback->service->config;
	RollbackPlan *plan = &rollback->plan;
	size_t count;
	const char **partitions = data_folders_partitions(pool, config, &count);

	progress_begin_phase("finding files", count);
	for (size_t p = 0; p < count; p++)
	{
		const char *folder = partition_folder(scratch, config, partitions[p]);
		FolderListing listing = storage_list(scratch, folder);

		for (size_t i = 0; i < listing.count; i++)
		{
			DataFile file;

			check_cancel();
			if (!listing.entries[i].is_folder && data_file_parse(listing.entries[i].name, &file) &&
				file_is_from(scratch, config, folder, &file, &plan->write))
				*POOL_PUSH(pool, plan->files, plan->count) =
					(PlannedFile){partitions[p], pool_strdup(pool, file.name)};
		}
		pool_reset(scratch);
		progress_advance(1);
	}
}

static void
publish(const Rollback *rollback, const TableConfig *config, Slice content, InstantState state,
		InstantTime completion)
{
	MemPool *pool = rollback->pool;

	service_put_file(
		pool, rollback->service,
		instant_path(pool, config, &(Instant){rollback->time, ACTION_ROLLBACK, state, completion}),
		content);
}

static void
request_rollback(const LockedTable *table, void *arg)
{
	Rollback *rollback = arg;
	MemPool *pool = rollback->pool;
	const Instant *planned = &rollback->plan.write;
	const Instant *write = timeline_find(&table->timeline, planned->time, planned->action);

	if (write == NULL || table->config->version != rollback->service->config->version ||
		!has_failed(rollback, table->config, &table->timeline, write))
		return;
	(void) service_settle_metadata_table(table);
	rollback->time = service_draw_time(table);
	service_put_file(pool, rollback->service, note_path(rollback),
					 slice_of_text(pool_printf(pool, NOTE_FORMAT " %s %s %s", rollback->time.text,
											   write->time.text, write->action)));
	sync_own_folder(pool, table->config->location);
	publish(rollback, table->config, rollback_plan_encode(pool, table->config, &rollback->plan),
			INSTANT_REQUESTED, (InstantTime){0});
}

static bool
is_unfinished(const Rollback *rollback, const Timeline *timeline)
{
	const Instant *found = timeline_find(timeline, rollback->time, ACTION_ROLLBACK);
	const Instant *write = timeline_find(timeline, rollback->plan.write.time, NULL);

	/* Hudi finishes any unfinished rollback that it finds, so it may have been quicker. */
	if (found == NULL || found->state == INSTANT_COMPLETED)
		return false;
	if (write != NULL && write->state == INSTANT_COMPLETED)
		fail(SQLSTATE_DATA_CORRUPTED,
			 "write %s of the Hudi table at \"%s\" has completed, although rollback %s had begun",
			 write->time.text, rollback->service->config->location, rollback->time.text);
	return true;
}

static void
complete_rollback(const LockedTable *table, void *arg)
{
	const Rollback *rollback = arg;
	const TableConfig *config = table->config;

	if (!is_unfinished(rollback, &table->timeline))
		return;
	metadata_discard(table->pool, service_settle_metadata_table(table), rollback->plan.write.time);
	instant_remove_beginnings(table->pool, config, &rollback->plan.write);
	storage_sync_folder(config->timeline_folder);
	publish(rollback, config,
			rollback_metadata_encode(table->pool, config, &rollback->plan, rollback->time),
			INSTANT_COMPLETED, service_draw_completion(table));
}

/* The files go before their instant, without which they would come to count as archived. */
static void
carry_out(Rollback *rollback)
{
	MemPool *pool = rollback->pool;
	const TableConfig *config = rollback->service->config;
	Timeline timeline = timeline_read(pool, config);

	if (is_unfinished(rollback, &timeline))
	{
		publish(rollback, config, slice_of_text(""), INSTANT_INFLIGHT, (InstantTime){0});
		planned_files_remove(pool, config, rollback->plan.files, rollback->plan.count);
		data_folders_sync(pool, config);
		service_under_lock(pool, rollback->service, complete_rollback, rollback);
		heartbeat_remove(pool, config, rollback->plan.write.time);
	}
	storage_remove(note_path(rollback));
}

static bool
parse_note(char *note, Rollback *rollback)
{
	Instant *write = &rollback->plan.write;
	const char *format = strsep(&note, " ");
	const char *time = strsep(&note, " ");
	const char *write_time = strsep(&note, " ");

	write->action = note;
	return note != NULL && strcmp(format, NOTE_FORMAT) == 0 &&
		   instant_parse(slice_of_text(time), &rollback->time) &&
		   instant_parse(slice_of_text(write_time), &write->time) && instant_is_commit(write);
}

bool
failed_write_finish(MemPool *pool, const Service *service)
{
	Rollback rollback = {.pool = pool, .service = service};
	Slice note;

	if (!storage_read_file(pool, note_path(&rollback), &note))
		return false;
	if (!parse_note(pool_strdup(pool, (const char *) note.data), &rollback))
		fail_damaged(note_path(&rollback), "it does not name a rollback and a write");
	find_files(&rollback);
	carry_out(&rollback);
	return true;
}

/* NULL if there is none. */
static const Instant *
first_failed(const Rollback *rollback)
{
	const TableConfig *config = rollback->service->config;
	Timeline timeline = timeline_read(rollback->pool, config);

	for (const Instant *at = timeline.instants; at < timeline.instants + timeline.count; at++)
		if (has_failed(rollback, config, &timeline, at))
			return at;
	return NULL;
}

bool
failed_writes_exist(MemPool *pool, const Service *service, int64_t milliseconds)
{
	Rollback rollback = {.pool = pool, .service = service, .silence = milliseconds};

	return storage_exists(note_path(&rollback)) || first_failed(&rollback) != NULL;
}

InstantTime
failed_write_roll_back(MemPool *pool, const Service *service, int64_t milliseconds)
{
	Rollback rollback = {.pool = pool, .service = service, .silence = milliseconds};
	const Instant *write = first_failed(&rollback);

	if (write == NULL)
		return (InstantTime){0};
	service_require_metadata_upkeep(service, service->config);
	rollback.plan.write = *write;
	find_files(&rollback);
	service_under_lock(pool, service, request_rollback, &rollback);
	if (!instant_is_set(rollback.time))
		return (InstantTime){0};
	carry_out(&rollback);
	return write->time;
}

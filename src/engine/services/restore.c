/* Taking a table back to a savepoint. */
#include "engine/services/restore.h"

#include <inttypes.h>

#include "engine/services/planned_files.h"
#include "engine/services/restore_plan.h"
#include "hudi/timeline/archived_files.h"
#include "hudi/timeline/data_folders.h"
#include "hudi/timeline/heartbeat.h"
#include "hudi/timeline/instant_states.h"
#include "storage/storage.h"

/*
 * The note is this, the restore's instant, a newline and the folder of Hudi's lock, if it has one.
 */
#define NOTE_FORMAT "v1\n"

typedef struct Restore
{
	InstantTime time;
	InstantTime savepoint;
	Timeline undone;
	const Timeline *planned_on;
	UndoneFiles files;
	bool outdates_file_list;
	bool is_unfinished;
} Restore;

static const char *
note_path(MemPool *pool, const char *location, uint64_t cluster)
{
	return pool_printf(pool, "%s/" OWN_FOLDER "/" ROLE_RESTORER ".%" PRIu64 ".begun", location,
					   cluster);
}

static void
put_state(const LockedTable *table, InstantTime time, InstantState state, Slice content)
{
	Instant instant = {time, ACTION_RESTORE, state, {""}};

	if (state == INSTANT_COMPLETED)
		instant.completion = service_draw_completion(table);
	service_put_file(table->pool, table->service,
					 instant_path(table->pool, table->config, &instant), content);
}

static bool
timelines_equal(const Timeline *a, const Timeline *b)
{
	for (size_t i = 0; a->count == b->count && i < a->count; i++)
		if (instant_compare(a->instants[i].time, b->instants[i].time) != 0 ||
			a->instants[i].state != b->instants[i].state)
			return false;
	return a->count == b->count;
}

static void
request_restore(const LockedTable *table, void *arg)
{
	Restore *restore = arg;
	const Service *service = table->service;
	const char *location = table->config->location;

	if (table->config->version != service->config->version ||
		!timelines_equal(&table->timeline, restore->planned_on))
		fail_with_hint(SQLSTATE_SERIALIZATION_FAILURE, "Stop the table's other writers, and retry.",
					   "cannot restore Hudi table \"%s\": another engine is changing it", location);
	(void) service_settle_metadata_table(table);

	/* An archival that stopped short may have listed files of the commits to undo. */
	if (restore->outdates_file_list)
		storage_remove(archived_files_path(table->pool, table->config));
	restore->time = service_draw_time(table);
	service_put_file(
		table->pool, table->service, note_path(table->pool, location, service->cluster),
		slice_of_text(pool_printf(table->pool, NOTE_FORMAT "%s\n%s", restore->time.text,
								  service->lock_folder != NULL ? service->lock_folder : "")));
	sync_own_folder(table->pool, location);
	put_state(table, restore->time, INSTANT_REQUESTED,
			  restore_plan_encode(table->pool, restore->savepoint, restore->undone));
}

bool
restore_begin(MemPool *pool, const Service *service, InstantTime savepoint)
{
	const TableConfig *config = service->config;
	CommitOrder order =
		commit_order_of(pool, config, history_read(pool, config, &published_commits));
	Restore restore = {.savepoint = savepoint,
					   .undone = restore_plan(pool, &order, savepoint),
					   .planned_on = &order.history.timeline};

	if (restore.undone.count == 0)
		return false;
	restore.outdates_file_list =
		instant_compare(archived_files_read(pool, config, &order.history.committed).before,
						restore.undone.instants[0].time) >= 0;
	service_under_lock(pool, service, request_restore, &restore);
	return true;
}

bool
restore_is_begun(MemPool *pool, const char *location, uint64_t cluster)
{
	return storage_exists(note_path(pool, location, cluster)) ||
		   service_has_claim(pool, location, ROLE_RESTORER, cluster);
}

/* Hudi finishes an unfinished restore when it is asked for the same one. */
static const Instant *
unfinished_restore(const LockedTable *table, InstantTime time)
{
	const Instant *found = timeline_find(&table->timeline, time, ACTION_RESTORE);

	return found != NULL && found->state != INSTANT_COMPLETED ? found : NULL;
}

/* Other engines' readers do not look at the plan. To them the commits are now unfinished writes. */
static void
withdraw_commits(const LockedTable *table, void *arg)
{
	Restore *restore = arg;
	const Instant *found = unfinished_restore(table, restore->time);

	restore->is_unfinished = found != NULL;
	if (found == NULL)
		return;
	if (found->state == INSTANT_REQUESTED)
		put_state(table, restore->time, INSTANT_INFLIGHT, slice_of_text(""));
	restore->undone = restore_plan_read(table->pool, table->config, restore->time);
	for (size_t i = restore->undone.count; i-- > 0;)
	{
		const Instant *write =
			timeline_find(&table->timeline, restore->undone.instants[i].time, NULL);

		if (write != NULL && write->state == INSTANT_COMPLETED)
			instant_remove_state(table->pool, table->config, write, INSTANT_COMPLETED);
	}
}

/* A write that has begun may have found a partition's marker, and count on it. */
static void
remove_emptied_partitions(const LockedTable *table, const Restore *restore)
{
	const Timeline *timeline = &table->timeline;

	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
		if (at->state != INSTANT_COMPLETED && instant_writes_data(at) &&
			timeline_find(&restore->undone, at->time, NULL) == NULL)
			return;

	const PlannedFile *files = restore->files.files;

	for (size_t i = 0; i < restore->files.count; i++)
		if (i == 0 || strcmp(files[i].partition, files[i - 1].partition) != 0)
			partition_remove_if_empty(table->pool, table->config, files[i].partition);
}

static void
complete_restore(const LockedTable *table, void *arg)
{
	const Restore *restore = arg;

	if (unfinished_restore(table, restore->time) == NULL)
		return;
	(void) service_settle_metadata_table(table);
	remove_emptied_partitions(table, restore);
	for (size_t i = restore->undone.count; i-- > 0;)
	{
		instant_remove_beginnings(table->pool, table->config, &restore->undone.instants[i]);
		heartbeat_remove(table->pool, table->config, restore->undone.instants[i].time);
	}
	storage_sync_folder(table->config->timeline_folder);
	put_state(table, restore->time, INSTANT_COMPLETED,
			  restore_metadata_encode(table->pool, table->config, restore->time, restore->undone,
									  restore->files));
}

static bool
read_note(MemPool *pool, const char *path, InstantTime *time, const char **lock_folder)
{
	Slice note;

	if (!storage_read_file(pool, path, &note))
		return false;

	const char *text = (const char *) note.data;
	size_t start = strlen(NOTE_FORMAT);
	const char *end = strncmp(text, NOTE_FORMAT, start) == 0 ? strchr(text + start, '\n') : NULL;

	if (end == NULL || !instant_parse(slice_of(text + start, (size_t) (end - text) - start), time))
		fail_damaged(path, "it does not name a restore");
	*lock_folder = end + 1;
	return true;
}

void
restore_finish(MemPool *pool, const TableConfig *config, uint64_t cluster, const char *lock_folder)
{
	const char *noted_folder;
	const char *note = note_path(pool, config->location, cluster);
	Restore restore = {0};

	/* A metadata table that has appeared since the restore began would be stale. */
	Service service = {.config = config,
					   .role = ROLE_RESTORER,
					   .verb = "restore",
					   .cluster = cluster,
					   .lock_folder = lock_folder,
					   .metadata_policy = METADATA_DROP};

	if (service_has_claim(pool, config->location, ROLE_RESTORER, cluster))
		service_release_claim(pool, config, ROLE_RESTORER, cluster);
	if (!read_note(pool, note, &restore.time, &noted_folder))
		return;
	if (lock_folder == NULL && table_lock_folder_is_confined(config, noted_folder))
		service.lock_folder = noted_folder;
	service_under_lock(pool, &service, withdraw_commits, &restore);
	if (restore.is_unfinished)
	{
		restore.files = restore_find_files(pool, config, restore.undone);
		planned_files_remove(pool, config, restore.files.files, restore.files.count);
		data_folders_sync(pool, config);
		service_under_lock(pool, &service, complete_restore, &restore);
	}
	storage_remove(note);
}

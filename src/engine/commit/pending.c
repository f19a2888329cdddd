/* Taking a commit of ours from its claim to its publication or rollback. */
#include "engine/commit/pending.h"

#include "engine/commit/conflicts.h"
#include "engine/commit/non_blocking.h"
#include "engine/metadata/update.h"
#include "hudi/timeline/heartbeat.h"
#include "hudi/timeline/inflight.h"
#include "index/record_index.h"
#include "storage/storage.h"

static const char *
draft_path(MemPool *pool, const PendingCommit *pending)
{
	return pool_printf(pool, "%s/draft", pending_folder(pool, pending));
}

static const char *
claim_path(MemPool *pool, const PendingCommit *pending)
{
	return pool_printf(pool, "%s/lock", pending_folder(pool, pending));
}

static void
outwait_draw(void *lock)
{
	table_lock_outwait_draw(lock);
}

/* A rollback would discard an instant that may be another writer's. */
static void
withdraw(MemPool *pool, PendingCommit *pending)
{
	pending->is_withdrawn = true;
	storage_remove_tree(pending_folder(pool, pending));
}

static void
begin_draft(MemPool *pool, PendingCommit *pending)
{
	storage_remove(draft_path(pool, pending));
	pending->draft = storage_create(pool, draft_path(pool, pending));
}

bool
pending_begin(MemPool *pool, PendingCommit *pending, const char *operation, const char *lock_folder)
{
	const char *folder = pending_folder(pool, pending);

	storage_make_folder(folder);
	pending->lock = table_lock_claim(pool, pending->config, lock_folder, claim_path(pool, pending),
									 owner_format(pool, pending->owner));

	/* Without the claim, recovery looks for the lock in the default place. */
	if (lock_folder != NULL)
		storage_sync_folder(folder);

	Failure failure;

	if (!attempt(outwait_draw, pending->lock, &failure))
	{
		withdraw(pool, pending);
		fail_again(&failure);
	}

	/* First, since Hudi rolls back an instant that has no heartbeat. */
	heartbeat_start(pool, pending->config, pending->time, pending->lock);
	if (inflight_begin(pool, pending->config, pending->time, operation, draft_path(pool, pending)))
	{
		/* Making a file can take as long as syncing it, and nobody is waiting for us yet. */
		begin_draft(pool, pending);
		return true;
	}

	/* Another write of that time shares the heartbeat, and removes it. A clean does not. */
	Timeline timeline = timeline_read(pool, pending->config);
	const Instant *rival = timeline_find(&timeline, pending->time, NULL);

	if (rival == NULL || rival->state == INSTANT_COMPLETED || !instant_writes_data(rival))
		heartbeat_remove(pool, pending->config, pending->time);
	withdraw(pool, pending);
	return false;
}

/* Whole or not at all, since it may replace what a committed transaction has left. */
static void
store_metadata(MemPool *pool, PendingCommit *pending, const CommitMetadata *metadata,
			   const Timeline *timeline)
{
	Slice encoded = commit_metadata_encode(pool, pending->config, metadata, pending->action);

	if (pending->draft == NULL)
		begin_draft(pool, pending);

	OutputFile *draft = pending->draft;

	pending->draft = NULL;
	output_finish_with(draft, encoded);
	storage_rename(draft_path(pool, pending), pending_metadata_path(pool, pending));
	storage_sync_folder(pending_folder(pool, pending));
	if (timeline_has_completion_times(pending->config))
		pending->completion = timeline_next_time(pending->config, timeline);
}

void
pending_prepare(MemPool *pool, PendingCommit *pending, const Timeline *timeline)
{
	CommitMetadata metadata = *pending->metadata;

	note_out_of_order(pool, &metadata, pending->time, timeline);
	store_metadata(pool, pending, &metadata, timeline);
}

static TableLock *
lock_of(MemPool *pool, PendingCommit *pending)
{
	if (pending->lock == NULL)
		pending->lock = table_lock_of_claim(pool, pending->config, claim_path(pool, pending),
											owner_format(pool, pending->owner));
	return pending->lock;
}

/* The folder must outlast any doubt about the completed file, and about the lock. */
void
pending_finish(MemPool *pool, PendingCommit *pending)
{
	table_lock_release(lock_of(pool, pending));
	heartbeat_remove(pool, pending->config, pending->time);
	if (storage_exists(pending->config->timeline_folder))
		storage_sync_folder(pending->config->timeline_folder);
	storage_remove_tree(pending_folder(pool, pending));
}

static void
complete_instant(MemPool *pool, PendingCommit *pending)
{
	Instant completed = {pending->time, pending->action, INSTANT_COMPLETED, pending->completion};

	storage_publish(pending_metadata_path(pool, pending),
					instant_path(pool, pending->config, &completed));
	table_lock_let_go(pending->lock);
}

static const char *
absence_of(MemPool *pool, const PendingCommit *pending, const char *relative)
{
	const char *path = pool_printf(pool, "%s/%s", pending->config->location, relative);

	return storage_exists(path) ? NULL : pool_printf(pool, "file \"%s\" is missing", path);
}

/* NULL if the commit leaves the schema as it was. */
static const TableSchema *
recorded_schema(MemPool *pool, const PendingCommit *pending)
{
	const char *avro = commit_table_schema(pending->metadata);

	return avro != NULL ? schema_parse(pool, avro, pending_metadata_path(pool, pending)) : NULL;
}

/* Keys are not compared: the transaction has committed, and Hudi allows a key to repeat. */
static const char *
overtaking_cause(MemPool *pool, const PendingCommit *pending, const History *history)
{
	const CommitMetadata *metadata = pending->metadata;
	Candidate ours = {pending->config, pending->time, metadata, recorded_schema(pool, pending)};
	const char *cause = conflict_with_plans(pool, &ours, &history->timeline);

	for (size_t i = 0; cause == NULL && i < history->count; i++)
		if (!completed_before(history->commits[i].time, pending->time, metadata))
			cause = conflict_with_commit(pool, &ours, &history->commits[i]);
	for (size_t i = 0; cause == NULL && i < metadata->stat_count; i++)
	{
		const WriteStat *stat = &metadata->stats[i];

		cause = absence_of(pool, pending, stat->path);
		for (size_t log = 0; cause == NULL && log < stat->cdc_log_count; log++)
			cause = absence_of(pool, pending, stat->cdc_logs[log].path);
	}
	return cause;
}

void
pending_roll_forward(MemPool *pool, PendingCommit *pending)
{
	/* Without its metadata it has been published, even if it has been archived since. */
	if (!pending_is_prepared(pool, pending) || pending_is_published(pool, pending))
	{
		Timeline timeline = timeline_read(pool, pending->config);

		if (timeline_find(&timeline, pending->time, NULL) != NULL)
			(void) pending_read(pool, pending);
		pending_finish(pool, pending);
		return;
	}
	heartbeat_start(pool, pending->config, pending->time, lock_of(pool, pending));
	table_lock_acquire(pending->lock);

	/* While the lock was not ours, another engine may even have upgraded the table. */
	pending->config = table_config_read(pool, pending->config->location);
	pending->metadata = pending_read(pool, pending);

	History history = history_read(pool, pending->config, &published_commits);
	const char *cause = overtaking_cause(pool, pending, &history);

	if (cause != NULL)
	{
		table_lock_release(pending->lock);
		pending_fail_overtaken(pending, cause);
	}

	/* Anew, since others may have built the metadata table meanwhile, or added to it. */
	metadata_record_write_or_drop(pool, pending->config,
								  &(FinishedWrite){.time = pending->time,
												   .commit = pending->metadata,
												   .new_schema = recorded_schema(pool, pending)});
	store_metadata(pool, pending, pending->metadata, &history.timeline);
	complete_instant(pool, pending);
	pending_finish(pool, pending);
}

void
pending_publish(MemPool *pool, PendingCommit *pending)
{
	if (table_lock_is_held(pending->lock))
		complete_instant(pool, pending);
	else
		pending_roll_forward(pool, pending);
}

/* Two clusters can draw one instant; what bears its name may then be the other's. */
static bool
is_claimed_twice(MemPool *pool, const PendingCommit *pending)
{
	PendingCommits all = pending_list(pool, pending->config);
	const char *folder = pending_folder(pool, pending);

	for (size_t i = 0; i < all.count; i++)
		if (instant_compare(all.commits[i].time, pending->time) == 0 &&
			strcmp(pending_folder(pool, &all.commits[i]), folder) != 0)
			return true;
	return false;
}

void
pending_roll_back(MemPool *pool, PendingCommit *pending)
{
	const char *location = pending->config->location;

	if (pending->is_withdrawn)
	{
		withdraw(pool, pending);
		return;
	}
	storage_remove(pending_metadata_path(pool, pending));

	/* Others need not wait for the rest, unless a base file of ours could hide their logs. */
	if (non_blocking_obstacle(pending->config) != NULL)
		table_lock_release(lock_of(pool, pending));
	if (table_config_exists(location))
	{
		pending->config = table_config_read(pool, location);
		if (!is_claimed_twice(pool, pending) && !pending_is_published(pool, pending))
		{
			record_index_discard(location, pending->time);
			inflight_discard(pool, pending->config, pending->time, pending->action);
		}
	}
	pending_finish(pool, pending);
}

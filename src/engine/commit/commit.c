/* Making one Hudi commit of a change set. */
#include "engine/commit/commit.h"

#include "engine/commit/cdc_logs.h"
#include "engine/commit/commit_summary.h"
#include "engine/commit/conflicts.h"
#include "engine/commit/key_clash.h"
#include "engine/commit/non_blocking.h"
#include "engine/metadata/build.h"
#include "engine/metadata/update.h"
#include "hudi/metadata/discard.h"
#include "hudi/metadata/membership.h"
#include "hudi/schema/schema_on_read.h"
#include "hudi/timeline/heartbeat.h"
#include "storage/storage.h"

#define RETRY_HINT "The transaction might succeed if retried."

/* Against a lock that is taken from us, or a writer that starts, time after time. */
#define MOST_SEALS 10

typedef struct Starters
{
	MemPool *pool;
	const PendingCommit *ours;
	const Instant *found;
} Starters;

typedef struct Staging
{
	MemPool *pool;
	const CommitRequest *request;
	const PendingCommit *pending;
} Staging;

static _Noreturn void
fail_conflict(const TableConfig *config, const char *cause)
{
	fail_with_hint(SQLSTATE_SERIALIZATION_FAILURE, RETRY_HINT,
				   "could not commit to Hudi table \"%s\", because %s", config->location, cause);
}

/* Another engine can change the properties at any time. */
static const TableConfig *
current_config(MemPool *pool, const CommitRequest *request)
{
	const TableConfig *known = changes_base(request->changes)->config;
	const TableConfig *config = table_config_read(pool, known->location);

	if (config->version != known->version)
		fail_conflict(config, pool_printf(pool, "another engine has changed it to table version %d",
										  config->version));
	if (config->has_cdc != known->has_cdc || config->cdc_mode != known->cdc_mode)
		fail_conflict(config, "another engine has changed which change logs it keeps");
	table_config_require_writable(config, request->metadata_policy);
	return config;
}

/*
 * A Hudi writer draws its time, and only later notes the commits from which it looks for conflicts.
 * If ours completed in between, it would build on our files, and name the result with its earlier
 * time, which no reader would choose. Once it is inflight, it has taken note. A non-blocking
 * writer builds on nothing.
 */
static const Instant *
earlier_starter(MemPool *pool, const PendingCommit *ours, const Timeline *timeline)
{
	if (commit_extra(ours->metadata, EXTRA_NON_BLOCKING) != NULL)
		return NULL;
	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
		if (at->state == INSTANT_REQUESTED && instant_is_commit(at) &&
			instant_compare(at->time, ours->time) < 0 &&
			heartbeat_is_alive(pool, ours->config, at->time))
			return at;
	return NULL;
}

static bool
starters_are_under_way(void *arg)
{
	Starters *starters = arg;

	pool_reset(starters->pool);

	Timeline timeline = timeline_read(starters->pool, starters->ours->config);

	starters->found = earlier_starter(starters->pool, starters->ours, &timeline);
	return starters->found == NULL;
}

/* Without the lock, which they may need. */
static void
wait_for_starters(MemPool *pool, const PendingCommit *ours)
{
	Starters starters = {pool_create(pool), ours, NULL};

	if (!table_lock_wait_until(starters_are_under_way, &starters))
		fail_with_hint(
			SQLSTATE_LOCK_NOT_AVAILABLE, "Retry, or raise lock_timeout.",
			"could not commit to Hudi table \"%s\" while another engine is starting write %s",
			ours->config->location, starters.found->time.text);
	pool_destroy(starters.pool);
}

/* Hudi takes the ids from the last commit alone, and from each file's own. */
static void
keep_column_ids(MemPool *pool, const TableVersion *base, CommitMetadata *metadata)
{
	if (base->schema_with_ids == NULL)
		return;
	if (commit_extra(metadata, EXTRA_SCHEMA) == NULL)
		commit_add_extra(pool, metadata, EXTRA_SCHEMA, base->schema->avro);
	commit_add_extra(pool, metadata, EXTRA_SCHEMA_WITH_IDS, base->schema_with_ids);
}

static const char *
conflict_with_concurrent(MemPool *pool, const CommitRequest *request, const Candidate *ours,
						 const Commit *theirs)
{
	const TableVersion *base = changes_base(request->changes);

	if (request->changes_schema)
		return pool_printf(pool, "it changes the schema, and commit %s has come between",
						   theirs->time.text);

	const char *cause = conflict_with_commit(pool, ours, theirs);

	if (cause == NULL && commits_insert_same_key(pool, base, ours->metadata, theirs->metadata))
		return pool_printf(pool, "commit %s has inserted a row with the same key",
						   theirs->time.text);
	return cause;
}

static void
require_no_conflict(MemPool *pool, const CommitRequest *request, const PendingCommit *pending,
					const History *history)
{
	const TableVersion *base = changes_base(request->changes);
	Candidate ours = {pending->config, pending->time, pending->metadata, base->schema};
	const char *cause = conflict_with_plans(pool, &ours, &history->timeline);

	history_require_reaches(history, pending->config, &base->committed);
	if (cause == NULL && !committed_writes_equal(&base->committed, &history->committed))
		for (size_t i = 0; cause == NULL && i < history->count; i++)
			if (!write_is_committed(&base->committed, history->commits[i].time))
				cause = conflict_with_concurrent(pool, request, &ours, &history->commits[i]);
	if (cause != NULL)
		fail_conflict(pending->config, cause);
	if (!request->options.is_non_blocking)
		return;

	const Instant *writer = request->changes_schema
								? non_blocking_find_writer(pool, pending, &history->timeline)
								: NULL;

	if (writer != NULL)
		fail_conflict(pending->config,
					  pool_printf(pool, "it changes the schema, and write %s is under way",
								  writer->time.text));
	non_blocking_require_live_groups(pool, pending, history);
}

/*
 * Hudi gives a log to the newest base file before its completion, even to one that is never
 * committed, and would compact the group without it. So no log may complete while ours is in doubt.
 */
static void
lock_out_logs(void *arg, const CommitMetadata *rewrites)
{
	const Staging *staging = arg;
	MemPool *pool = pool_create(staging->pool);
	PendingCommit planned = *staging->pending;
	CommitMetadata metadata = *rewrites;

	for (size_t i = 0; i < staging->request->earlier_lock_count; i++)
		table_lock_acquire(staging->request->earlier_locks[i]);
	table_lock_acquire(planned.lock);
	planned.metadata = &metadata;

	History history = history_read(pool, planned.config, &published_commits);

	require_no_conflict(pool, staging->request, &planned, &history);
	pool_destroy(pool);
}

static void
claim_instant(MemPool *pool, const CommitRequest *request, PendingCommit **pending)
{
	const TableConfig *config = current_config(pool, request);
	PendingCommit *commit = POOL_NEW(pool, PendingCommit);

	do
	{
		Timeline timeline = timeline_read(pool, config);

		*commit = (PendingCommit){.config = config,
								  .time = timeline_next_time(config, &timeline),
								  .action = commit_action(request),
								  .owner = request->owner,
								  .drawn_after = timeline};
		*pending = commit;
	} while (!pending_begin(pool, commit, commit_replace_operation(request), request->lock_folder));
}

void
commit_begin(MemPool *pool, const CommitRequest *request, PendingCommit **pending)
{
	*pending = NULL;
	if (!commit_has_work(request))
		return;
	if (request->changes_schema)
		version_require_evolvable(changes_base(request->changes));
	non_blocking_require_possible(request);
	claim_instant(pool, request, pending);
}

static void
begin_anew(MemPool *pool, const CommitRequest *request, PendingCommit **pending)
{
	pending_roll_back(pool, *pending);
	*pending = NULL;
	claim_instant(pool, request, pending);
}

void
commit_keep_order(MemPool *pool, const CommitRequest *request, PendingCommit **pending)
{
	if (*pending == NULL)
		return;

	MemPool *scratch = pool_create(pool);
	Timeline timeline = timeline_read(scratch, (*pending)->config);
	bool is_overtaken = false;

	for (size_t i = timeline.count;
		 i-- > 0 && instant_compare(timeline.instants[i].time, (*pending)->time) > 0;)
		is_overtaken |= timeline.instants[i].state == INSTANT_COMPLETED &&
						instant_is_commit(&timeline.instants[i]);
	pool_destroy(scratch);
	if (is_overtaken)
		begin_anew(pool, request, pending);
}

static AppliedChanges
apply(MemPool *pool, const CommitRequest *request, const PendingCommit *commit)
{
	const TableConfig *config = changes_base(request->changes)->config;
	WriteOptions options = request->options;

	/*
	 * Change logs compare the old files with the new, and evicting cuts the runs that a store
	 * copies.
	 */
	options.evicts_old_files &= !config->has_cdc && !storage_is_remote(config->location);
	return apply_changes(pool, request->changes, commit->time, options, &commit->drawn_after,
						 (RewriteGuard){lock_out_logs, &(Staging){pool, request, commit}});
}

void
commit_write(MemPool *pool, const CommitRequest *request, PendingCommit **pending)
{
	if (*pending == NULL)
		return;

	const TableVersion *base = changes_base(request->changes);

	/* The base was read after commit_keep_order() looked, and other engines stand in no line. */
	if (instant_compare(base->time, (*pending)->time) >= 0)
		begin_anew(pool, request, pending);

	AppliedChanges applied = apply(pool, request, *pending);

	if (applied.needs_later_time)
	{
		begin_anew(pool, request, pending);
		applied = apply(pool, request, *pending);
	}
	if (applied.needs_later_time)
		fail_conflict(base->config, "another engine is undoing an earlier commit");

	PendingCommit *commit = *pending;
	const TableConfig *config = commit->config;

	if (commit_came_to_nothing(request, &applied))
	{
		pending_roll_back(pool, commit);
		*pending = NULL;
		return;
	}

	/* The commit before may have been published a moment ago, and a crash must not undo that. */
	if (committed_writes_were_pending(&base->committed, &commit->drawn_after))
		storage_sync_folder(config->timeline_folder);
	if (config->has_cdc)
		cdc_logs_write(pool, base, &applied, commit->time);
	commit->metadata = POOL_NEW(pool, CommitMetadata);
	*commit->metadata = commit_describe(pool, request, &applied, commit->time);
	keep_column_ids(pool, base, commit->metadata);
	if (earlier_starter(pool, commit, &commit->drawn_after) != NULL)
		wait_for_starters(pool, commit);
}

const char *
commit_lock_path(MemPool *pool, const CommitRequest *request)
{
	return table_lock_path(pool, changes_base(request->changes)->config, request->lock_folder);
}

/* Its transaction may have committed, even if its lock has expired or is in another folder. */
static void
require_no_other_prepared(MemPool *pool, const PendingCommit *ours)
{
	PendingCommits all = pending_list(pool, ours->config);

	for (size_t i = 0; i < all.count; i++)
		if (instant_compare(all.commits[i].time, ours->time) != 0 &&
			pending_is_prepared(pool, &all.commits[i]))
			fail_conflict(ours->config, "another server is committing to it");
}

static void
update_metadata_table(MemPool *pool, const CommitRequest *request, const PendingCommit *pending,
					  const TableConfig *config, bool is_retry)
{
	TableVersion *base = changes_base(request->changes);
	bool is_as_read = request->truncated == NULL && !request->changes_schema;

	if (request->metadata_policy == METADATA_DROP)
		config = metadata_table_drop(pool, config);
	else if (request->metadata_policy == METADATA_CREATE && !config->has_metadata_table)
		config = metadata_build_if_small(pool, config);
	if (is_retry)
		metadata_discard(pool, config, pending->time);
	metadata_record_write(pool, config,
						  &(FinishedWrite){pending->time, pending->metadata,
										   request->changes_schema ? base->schema : NULL,
										   is_as_read ? base : NULL});
}

/* False, without the lock, if it has to be tried again. */
static bool
try_seal(MemPool *pool, const CommitRequest *request, PendingCommit *pending, bool is_retry)
{
	table_lock_acquire(pending->lock);

	const TableConfig *config = current_config(pool, request);
	History history = history_read(pool, config, &published_commits);

	require_no_conflict(pool, request, pending, &history);
	if (earlier_starter(pool, pending, &history.timeline) != NULL)
	{
		table_lock_release(pending->lock);
		wait_for_starters(pool, pending);
		return false;
	}
	update_metadata_table(pool, request, pending, config, is_retry);
	pending_prepare(pool, pending, &history.timeline);
	require_no_other_prepared(pool, pending);

	/* A Hudi writer removes the lock a second time just after releasing it, which can hit ours. */
	return table_lock_is_held(pending->lock);
}

void
commit_seal(MemPool *pool, const CommitRequest *request, PendingCommit *pending)
{
	MemPool *scratch = pool_create(pool);

	for (int seals = 1; !try_seal(scratch, request, pending, seals > 1); seals++)
	{
		if (seals == MOST_SEALS)
			fail_conflict(pending->config, "other writers keep taking its lock");
		pool_reset(scratch);
	}
	pool_destroy(scratch);
}

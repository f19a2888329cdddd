/* Folding the logs of a merge-on-read table into its base files, while writers go on. */
#include "postgres.h"

#include "utils/guc.h"

#include "engine/services/compaction.h"
#include "engine/services/progress.h"
#include "hudi/timeline/operations.h"
#include "pg/bridge.h"
#include "pg/services/compactor.h"
#include "pg/services/rewriter.h"
#include "pg/transaction/snapshot.h"

#define DEFAULT_LOGS 25
#define DEFAULT_PERCENT 20

/* An engine that compacts inline runs its plan at once, and would fail if we had taken it. */
#define GRACE_MILLISECONDS 60000

/* Against other engines' writes that keep coming between. */
#define MOST_SCHEDULINGS 10

static CompactionPolicy policy;

typedef struct Compactor
{
	const ServiceTable *table;
	ServiceMode mode;
	const Service *service;
	const char *location;
	MemPool *pool; /* of one compaction */
} Compactor;

static ServiceCommit
new_commit(const Compactor *compactor, InstantTime time)
{
	return (ServiceCommit){.pool = compactor->pool,
						   .service = compactor->service,
						   .name = "compaction",
						   .action = ACTION_COMPACTION,
						   .time = time};
}

const char *
compactor_rewrite(ServiceCommit *commit, TableVersion *source, WriteOptions options,
				  ServiceObjection objection)
{
	const char *location = source->config->location;
	Rewrite rewrite = rewrite_groups(commit, source, options);
	CommitMetadata metadata = rewrite_describe(commit->pool, &rewrite, OPERATION_COMPACT);

	progress_begin_phase("committing", 0);

	TableVersion *head = rewriter_lock_head(commit->pool, location, true);
	const char *refusal = service_commit_complete(
		commit, head, metadata, rewrite_store_index(commit, &rewrite, head), objection);

	rewriter_unlock_head(location);
	if (refusal != NULL)
		service_commit_undo(commit);
	return refusal;
}

static bool
carry_out(const Compactor *compactor, ServiceCommit *commit, TableVersion *source)
{
	const char *refusal =
		compactor_rewrite(commit, source, rewriter_write_options(compactor->table->options), NULL);

	if (refusal == NULL)
		return true;
	ereport(compactor->mode == SERVICE_NOW ? WARNING : LOG,
			errmsg("gave up compaction %s of Hudi table \"%s\", because %s", commit->time.text,
				   compactor->table->name, refusal));
	return false;
}

static bool
may_take_up(const Compactor *compactor, InstantTime time, const CompactionPlan *plan)
{
	InstantTime settled = timeline_time_ago(compactor->service->config, GRACE_MILLISECONDS);

	return plan->is_ours || compactor->mode == SERVICE_NOW ||
		   (compactor->mode == SERVICE_IF_DUE && instant_compare(time, settled) < 0);
}

static bool
take_up_plan(const Compactor *compactor, const Instant *instant)
{
	MemPool *pool = compactor->pool;
	ServiceCommit commit = new_commit(compactor, instant->time);
	CompactionPlan plan;

	if (!compaction_plan_read(pool, compactor->service->config, instant->time, &plan) ||
		!may_take_up(compactor, instant->time, &plan))
		return false;

	TableVersion *head = snapshot_newest_version(pool, compactor->location, false);

	compaction_require_possible(pool, compactor->service, head);
	if (instant->state == INSTANT_INFLIGHT &&
		!compaction_reclaim(pool, compactor->service, instant->time))
	{
		ereport(compactor->mode == SERVICE_NOW ? NOTICE : DEBUG1,
				errmsg("leaving compaction %s of Hudi table \"%s\" to the engine that has begun it",
					   instant->time.text, compactor->table->name));
		return false;
	}

	TableVersion *source = compaction_source(pool, head, instant->time, &plan);

	return service_commit_begin(&commit, (Slice){0}, (Slice){0}, NULL) == NULL &&
		   carry_out(compactor, &commit, source);
}

static bool
is_free_of_other_writes(void *arg)
{
	const Compactor *compactor = arg;
	const TableConfig *config = compactor->service->config;
	MemPool *pool = pool_create(compactor->pool);
	Timeline timeline = timeline_read(pool, config);
	PendingCommits ours = pending_list(pool, config);
	Timeline others = {0};

	for (const Instant *at = timeline.instants; at < timeline.instants + timeline.count; at++)
	{
		bool is_local = false;

		for (size_t i = 0; i < ours.count; i++)
			is_local |= ours.commits[i].owner.cluster == compactor->service->cluster &&
						instant_compare(ours.commits[i].time, at->time) == 0;
		if (!is_local)
			*POOL_PUSH(pool, others.instants, others.count) = *at;
	}

	bool is_free = !compaction_must_wait(pool, config, &others);

	pool_destroy(pool);
	return is_free;
}

/* Returns why not, if another engine has come between. *source is set if there is a new plan. */
static const char *
schedule(const Compactor *compactor, ServiceCommit *commit, TableVersion **source)
{
	MemPool *pool = compactor->pool;
	bool is_manual = compactor->mode == SERVICE_NOW;
	const CompactionPolicy *due = is_manual ? NULL : &policy;
	TableVersion *head = snapshot_newest_version(pool, compactor->location, false);

	if (compaction_choose(pool, head, due).planned.count == 0)
		return NULL;
	compaction_require_possible(pool, compactor->service, head);
	progress_begin_phase("planning", 0);
	if (!is_manual && !is_free_of_other_writes((void *) compactor))
		return NULL;
	if (is_manual && !table_lock_wait_until(is_free_of_other_writes, (void *) compactor))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("could not plan a compaction while another engine is writing to the table"),
				errhint("Retry, or raise lock_timeout."));
	head = rewriter_lock_head(pool, compactor->location, is_manual);
	if (head == NULL)
		return NULL;

	CompactionChoice choice = compaction_choose(pool, head, due);
	const char *refusal =
		choice.planned.count > 0 ? compaction_schedule(commit, head, &choice) : NULL;

	rewriter_unlock_head(compactor->location);
	if (refusal == NULL && choice.planned.count > 0)
		*source = version_of_slices(pool, head, choice.planned);
	return refusal;
}

static bool
compact_anew(const Compactor *compactor)
{
	for (int attempts = 1;; attempts++)
	{
		ServiceCommit commit = new_commit(compactor, (InstantTime){0});
		TableVersion *source = NULL;
		const char *refusal = schedule(compactor, &commit, &source);

		if (refusal == NULL || compactor->mode != SERVICE_NOW)
			return source != NULL && carry_out(compactor, &commit, source);
		if (attempts == MOST_SCHEDULINGS)
			ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
					errmsg("could not plan a compaction, because %s", refusal),
					errhint("Retry later."));
		pool_reset(compactor->pool);
	}
}

static bool
take_up_plans(MemPool *pool, const Service *service, Compactor *compactor)
{
	Timeline timeline = timeline_read(pool, service->config);
	bool has_worked = false;

	compactor->service = service;
	compactor->pool = pool_create(pool);
	for (const Instant *at = timeline.instants; at < timeline.instants + timeline.count; at++)
		if (at->state != INSTANT_COMPLETED && instant_has_action(at, ACTION_COMPACTION))
		{
			has_worked |= take_up_plan(compactor, at);
			pool_reset(compactor->pool);
		}
	return has_worked;
}

void
compactor_finish_plans(MemPool *pool, const ServiceTable *table, const Service *service)
{
	(void) take_up_plans(
		pool, service,
		&(Compactor){.table = table, .mode = SERVICE_NOW, .location = table->options->location});
}

static bool
compact(MemPool *pool, const Service *service, void *arg)
{
	Compactor *compactor = arg;

	if (!service->config->merge_on_read)
		return false;

	bool has_worked = take_up_plans(pool, service, compactor);

	return (compactor->mode != SERVICE_IF_BEGUN && compact_anew(compactor)) || has_worked;
}

bool
compactor_run(const ServiceTable *table, ServiceMode mode)
{
	Compactor compactor = {.table = table, .mode = mode, .location = table->options->location};

	return rewriter_run(table, mode, "compact", compact, &compactor);
}

void
compactor_init(void)
{
	DefineCustomIntVariable(
		"hudi_fdw.compact_after_logs",
		"Sets how many log files a file group gathers before a worker compacts it.",
		"A base file waits for as many again for each 16MB of its size, up to eight times as many.",
		&policy.logs, DEFAULT_LOGS, 1, 100000, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"hudi_fdw.compact_after_percent",
		"Sets the size of a file group's logs, in percent of its base file's, at which a worker "
		"compacts it.",
		"A base file counts as at least 4MB.", &policy.percent, DEFAULT_PERCENT, 0, 100000,
		PGC_SIGHUP, 0, NULL, NULL, NULL);
}

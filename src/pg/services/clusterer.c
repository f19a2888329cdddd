/* Sorting a table's rows, and merging its small files. */
#include "postgres.h"

#include <limits.h>

#include "utils/guc.h"
#include "utils/timestamp.h"

#include "engine/services/cluster.h"
#include "pg/bridge.h"
#include "pg/catalog/options.h"
#include "pg/services/clusterer.h"
#include "pg/services/rewriter.h"
#include "pg/transaction/snapshot.h"
#include "pg/types/epoch.h"

/* Work that is lost to writers takes at most about this share of a worker's time. */
#define PAUSE_FACTOR 20
#define LONGEST_PAUSE USECS_PER_DAY

#define MOST_LOCKED_ROUNDS 32

static int cluster_after_files;
static int cluster_after_percent;
static int cluster_locked_kilobytes;

typedef struct Clusterer
{
	const ServiceTable *table;
	ServiceMode mode;
	ClusterPolicy policy;
	MemPool *pool;
	const Service *service;
	bool has_committed;
	const char *last_loss;
} Clusterer;

typedef enum Attempt
{
	ATTEMPT_DID_ALL,  /* which may have been nothing */
	ATTEMPT_DID_PART, /* all that the limit on its cost allowed */
	ATTEMPT_LOST,     /* some or all of its work */
	ATTEMPT_STOPPED   /* before it began */
} Attempt;

static uint64
locked_cost_limit(void)
{
	return (uint64) cluster_locked_kilobytes * KILOBYTE;
}

static int64
present_moment(void)
{
	return GetCurrentTimestamp() + EPOCH_MICROSECONDS;
}

static ClusterPlan
plan_for(MemPool *pool, const Clusterer *run, const TableVersion *version, uint64 cost_limit,
		 const TableVersion *quiet_since)
{
	const char *obstacle = cluster_obstacle(pool, version);

	if (obstacle != NULL && (run->mode == SERVICE_NOW || run->policy.columns.count > 0))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot cluster Hudi table \"%s\": %s", run->table->name, obstacle));
	if (obstacle != NULL)
		return (ClusterPlan){0};

	SortRecord record = sort_record_read(pool, version->config);

	return cluster_plan(pool, version, &run->policy, &record, cost_limit, quiet_since);
}

/* With the writer's lock, which it releases. */
static Attempt
carry_out(MemPool *pool, Clusterer *run, TableVersion *head, ClusterPlan plan)
{
	const char *location = run->table->options->location;
	bool keeps_lock = plan.cost <= locked_cost_limit();
	ClusterOutcome outcome = {0};
	Clustering *clustering = cluster_begin(pool, run->service, head, plan, &outcome.loss);

	if (clustering != NULL)
	{
		if (!keeps_lock)
			rewriter_unlock_head(location);
		cluster_write(clustering, run->policy.options);
		outcome = cluster_complete(clustering,
								   keeps_lock ? head : rewriter_lock_head(pool, location, true));
	}
	rewriter_unlock_head(location);
	if (outcome.loss != NULL)
		run->last_loss = pool_strdup(run->pool, outcome.loss);
	if (clustering == NULL)
		return ATTEMPT_STOPPED;
	cluster_end(clustering);
	run->has_committed |= outcome.has_committed;
	if (outcome.loss != NULL)
		return ATTEMPT_LOST;
	return plan.is_cut_short ? ATTEMPT_DID_PART : ATTEMPT_DID_ALL;
}

static Attempt
attempt_clustering(Clusterer *run, uint64 cost_limit, const TableVersion *quiet_since)
{
	const char *location = run->table->options->location;
	MemPool *pool = pool_create(run->pool);
	TableVersion *head = rewriter_lock_head(pool, location, run->mode == SERVICE_NOW);
	Attempt result = ATTEMPT_STOPPED;

	if (head != NULL)
	{
		ClusterPlan plan = plan_for(pool, run, head, cost_limit, quiet_since);

		if (plan.count > 0)
			result = carry_out(pool, run, head, plan);
		else
		{
			rewriter_unlock_head(location);
			result = plan.is_cut_short ? ATTEMPT_STOPPED : ATTEMPT_DID_ALL;
		}
	}
	pool_destroy(pool);
	return result;
}

/* Writers that have changed some groups are likely to go on there, and not elsewhere. */
static Attempt
attempt_beside_writers(Clusterer *run, const TableVersion *before)
{
	int64 start = present_moment();
	Attempt result = attempt_clustering(run, UINT64_MAX, NULL);

	if (result != ATTEMPT_LOST)
		return result;
	(void) attempt_clustering(run, UINT64_MAX, before);
	cluster_pause(run->pool, run->service,
				  present_moment() + Min(PAUSE_FACTOR * (present_moment() - start), LONGEST_PAUSE));
	return ATTEMPT_DID_PART;
}

static bool
cluster_table(MemPool *pool, const Service *service, void *arg)
{
	Clusterer *run = arg;

	if (run->mode == SERVICE_IF_BEGUN)
		return false;
	run->pool = pool;
	run->service = service;

	TableVersion *version = snapshot_newest_version(pool, service->config->location, false);
	ClusterPlan plan = plan_for(pool, run, version, UINT64_MAX, NULL);
	Attempt result = ATTEMPT_DID_PART;

	if (plan.count == 0)
		return false;
	service_require_metadata_upkeep(service, version->config);
	table_config_require_writable(version->config, METADATA_DROP);
	schema_require_writable(version->schema);
	if (plan.cost > locked_cost_limit() &&
		(run->mode == SERVICE_NOW ||
		 sort_record_read(pool, version->config).paused_until <= present_moment()))
		result = attempt_beside_writers(run, version);
	else if (plan_for(pool, run, version, locked_cost_limit(), NULL).count == 0)
		return false;
	for (int round = 0; result == ATTEMPT_DID_PART && round < MOST_LOCKED_ROUNDS; round++)
		result = attempt_clustering(run, locked_cost_limit(), NULL);

	/* A writer may have made the work too large for the lock since it was first looked at. */
	if (run->mode == SERVICE_NOW && result != ATTEMPT_DID_ALL && run->last_loss == NULL)
		result = attempt_beside_writers(run, version);
	if (run->mode == SERVICE_NOW && result != ATTEMPT_DID_ALL && run->last_loss != NULL)
		ereport(WARNING,
				errmsg("clustering has left %s of Hudi table \"%s\" as it was, because %s",
					   run->has_committed ? "part" : "all", run->table->name, run->last_loss),
				errhint("Call hudi_cluster again when the table is less busy."));
	return run->has_committed;
}

bool
clusterer_run(const ServiceTable *table, ServiceMode mode, NameList columns)
{
	const TableOptions *options = table->options;
	Clusterer run = {.table = table,
					 .mode = mode,
					 .policy = {.columns = columns.count > 0 ? columns : options->cluster_by,
								.options = rewriter_write_options(options),
								.only_if_due = mode != SERVICE_NOW,
								.due_files = (uint32) cluster_after_files,
								.due_percent = (uint32) cluster_after_percent}};

	return rewriter_run(table, mode, "cluster", cluster_table, &run);
}

bool
clusterer_run_by_option(const ServiceTable *table, ServiceMode mode)
{
	return clusterer_run(table, mode, (NameList){0});
}

void
clusterer_init(void)
{
	DefineCustomIntVariable(
		"hudi_fdw.cluster_after_files",
		"Sets how many small files of like size a partition has before they are "
		"merged.",
		NULL, &cluster_after_files, 8, 2, 100000, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"hudi_fdw.cluster_after_percent",
		"Sets the share of a partition's rows that is out of order before it is "
		"sorted by cluster_by.",
		NULL, &cluster_after_percent, 25, 0, 100, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("hudi_fdw.cluster_locked_size",
							"Sets how much clustering may rewrite while writers wait for it.",
							"Anything larger is rewritten beside them, and lost if they change it.",
							&cluster_locked_kilobytes, 2048, 0, MAX_KILOBYTES, PGC_SUSET,
							GUC_UNIT_KB, NULL, NULL, NULL);
}

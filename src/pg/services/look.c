/* A worker's look at one table. */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "base/scratch.h"
#include "engine/services/erase_purge.h"
#include "engine/services/service_commit.h"
#include "pg/bridge.h"
#include "pg/services/activity.h"
#include "pg/services/archiver.h"
#include "pg/services/cleaner.h"
#include "pg/services/clusterer.h"
#include "pg/services/compactor.h"
#include "pg/services/keeper.h"
#include "pg/services/look.h"
#include "pg/services/metadata_keeper.h"
#include "pg/services/reindexer.h"
#include "pg/services/rollback.h"
#include "pg/services/service_errors.h"
#include "pg/services/throttle.h"
#include "pg/services/worker_settings.h"
#include "pg/services/worker_slots.h"
#include "pg/services/yielding.h"
#include "pg/transaction/fence.h"
#include "pg/transaction/recovery.h"

/* What was held back by a snapshot or a lock need not wait for the next commit. */
#define DELAYS_BEFORE_LAST_LOOK 4

typedef struct WorkerService
{
	const char *name;
	Lane lane;
	bool (*run)(const ServiceTable *table, ServiceMode mode);
} WorkerService;

/* Finding a writer there counts as work, so that the worker comes back. */
static bool
recover(const ServiceTable *table, ServiceMode mode)
{
	return !recover_idle_location(table->options->location, 0);
}

/* clang-format off */
static const WorkerService services[] = {
	{"recover", LANE_TIDY, recover},
	{"rollback", LANE_TIDY, rollback_run},
	{"clean", LANE_TIDY, cleaner_run},
	{"archive", LANE_TIDY, archiver_run},
	{"metadata", LANE_REWRITE, metadata_keeper_run},
	{"reindex", LANE_REWRITE, reindexer_run},
	{"compact", LANE_REWRITE, compactor_run},
	{"cluster", LANE_REWRITE, clusterer_run_by_option},
};
/* clang-format on */

typedef struct Look
{
	Oid table;
	ServiceMode mode;
	bool needs_services;
	bool has_worked;
	bool was_kept_out;
	TimestampTz retry_at;
} Look;

typedef struct Leftovers
{
	const char *location;
	bool includes_removals;
	bool may_exist;
} Leftovers;

static void
find_leftovers(MemPool *pool, void *arg)
{
	Leftovers *leftovers = arg;

	leftovers->may_exist = service_commits_exist(pool, leftovers->location, GetSystemIdentifier());
	if (!leftovers->includes_removals)
		return;

	Timeline timeline = timeline_read(pool, table_config_read(pool, leftovers->location));

	leftovers->may_exist |= purge_is_unfinished(pool, leftovers->location);
	for (const Instant *at = timeline.instants; at < timeline.instants + timeline.count; at++)
		leftovers->may_exist |= at->state != INSTANT_COMPLETED && !instant_writes_data(at);
}

static void
try_to_find_leftovers(void *leftovers)
{
	with_scratch_pool(find_leftovers, leftovers);
}

/*
 * A rewrite that was cancelled has been undone, and its plan is left for when services are on. An
 * unfinished removal may be the present work of a keeper that this database knows nothing of.
 */
static bool
may_have_leftovers(const char *location, Lane lane)
{
	Leftovers leftovers = {location, lane == LANE_TIDY && !keeper_of(location).is_elsewhere, false};
	Failure failure;

	return attempt(try_to_find_leftovers, &leftovers, &failure) && leftovers.may_exist;
}

/* The catalog is read under a lock on the relation. NULL if the service is not to run. */
static ServiceTable *
admit(Look *look, const WorkerService *service, Oid foreign_relid)
{
	const char *location = table_location_of(foreign_relid);

	if (!worker_try_location(location))
	{
		look->was_kept_out = true;
		return NULL;
	}
	if (service->run == recover)
	{
		ServiceTable *table = palloc0(sizeof(ServiceTable));
		TableOptions *options = palloc0(sizeof(TableOptions));

		/* A commit has to be resolved whatever has become of its owner's rights. */
		options->location = location;
		*table = (ServiceTable){foreign_relid, get_rel_name(look->table), options};
		return table;
	}

	/* A pause that committed before we entered the location has not interrupted us. */
	InvalidateCatalogSnapshot();
	look->mode =
		services_off_reason(look->table, location) == NULL ? SERVICE_IF_DUE : SERVICE_IF_BEGUN;
	if (services_are_paused(MyDatabaseId) ||
		(look->mode == SERVICE_IF_BEGUN && !may_have_leftovers(location, service->lane)) ||
		fence_cause(location) != NULL)
		return NULL;
	look->needs_services = true;
	return service_table_of(foreign_relid);
}

static void
run_service(Look *look, const WorkerService *service)
{
	if (!ConditionalLockRelationOid(look->table, AccessShareLock))
	{
		look->was_kept_out = true;
		return;
	}

	Oid foreign_relid = hudi_foreign_table_of(look->table);
	const ServiceTable *table =
		OidIsValid(foreign_relid) ? admit(look, service, foreign_relid) : NULL;
	ErrorContextCallback frame;

	if (table == NULL)
		return;
	activity_begin(look->table, service->name, true);
	UnlockRelationOid(look->table, AccessShareLock);
	pgstat_report_activity(STATE_RUNNING, psprintf("hudi_fdw: %s %s", service->name, table->name));
	table_errors_begin(&frame, table->name);
	throttle_begin(table->options->location);
	if (service->run(table, look->mode))
	{
		look->has_worked = true;
		ereport(DEBUG1, errmsg_internal("service %s has worked", service->name));
	}
	table_errors_end(&frame);
}

/* Returns whether the service was told to give up. */
static bool
leave_service(void)
{
	throttle_end();
	activity_end();
	return worker_leave_location();
}

static void
handle_error(Look *look, const WorkerService *service)
{
	HOLD_INTERRUPTS();

	ErrorData *error = CopyErrorData();

	if (leave_service() && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		look->was_kept_out = true;

	/* With services off, a table may well be one that we can only read. */
	else if (look->mode == SERVICE_IF_BEGUN && error->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE)
		service_error_clear(look->table, service->name);
	else
	{
		TimestampTz retry_at = service_error_record(look->table, service->name, error->message);

		look->retry_at = Min(look->retry_at, retry_at);
		EmitErrorReport();
	}
	FreeErrorData(error);
	AbortOutOfAnyTransaction();
	FlushErrorState();
	RESUME_INTERRUPTS();
}

static void
try_service(Look *look, const WorkerService *service)
{
	ServiceError earlier;
	bool has_failed = service_error_find(look->table, service->name, &earlier);

	if (has_failed && earlier.retry_at > GetCurrentTimestamp())
	{
		look->retry_at = Min(look->retry_at, earlier.retry_at);
		return;
	}
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	PG_TRY();
	{
		run_service(look, service);
		(void) leave_service();
		CommitTransactionCommand();
		if (has_failed && !look->was_kept_out)
			service_error_clear(look->table, service->name);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(TopMemoryContext);
		handle_error(look, service);
	}
	PG_END_TRY();
}

bool
look_at_table(Oid table, Lane lane, bool wants_last_look)
{
	Look look = {.table = table, .mode = SERVICE_IF_DUE, .retry_at = DT_NOEND};
	int64 delay = worker_settings.delay_milliseconds;

	for (const WorkerService *at = services; at < services + lengthof(services); at++)
		if (at->lane == lane && !look.was_kept_out)
			try_service(&look, at);

	/* A rewrite leaves files to clean, and either kind of work may have left some of its own. */
	if (look.has_worked && lane == LANE_REWRITE)
		work_queue_add((WorkRequest){MyDatabaseId, table, LANE_TIDY, .due = time_after(delay)});
	if (look.has_worked || look.was_kept_out)
		work_queue_add((WorkRequest){MyDatabaseId, table, lane, .due = time_after(delay)});
	else if (wants_last_look && look.needs_services)
		(void) work_queue_offer((WorkRequest){MyDatabaseId, table, lane,
											  time_after(delay * DELAYS_BEFORE_LAST_LOOK),
											  .is_last_look = true});
	if (look.retry_at != DT_NOEND)
		(void) work_queue_offer(
			(WorkRequest){MyDatabaseId, table, lane, look.retry_at, .is_last_look = true});
	return look.needs_services || look.was_kept_out;
}

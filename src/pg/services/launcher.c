/* The launcher: one process for the cluster, which starts a worker wherever a request is due. */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/catalog/listing.h"
#include "pg/compat.h"
#include "pg/mirror/mirror.h"
#include "pg/mirror/processes.h"
#include "pg/module.h"
#include "pg/services/activity.h"
#include "pg/services/service_errors.h"
#include "pg/services/table_events.h"
#include "pg/services/worker_settings.h"
#include "pg/services/worker_slots.h"
#include "pg/services/yielding.h"
#include "pg/transaction/server_identity.h"

#define RESTART_SECONDS 10
#define WAIT_FOR_SLOT_MILLISECONDS 1000
#define WAIT_AFTER_DEATH_MILLISECONDS 5000
#define DELAYS_UNTIL_TIED_UP 5

PGDLLEXPORT void hudi_launcher_main(Datum unused);

typedef struct Worker
{
	BackgroundWorkerHandle *handle; /* NULL if the slot is free */
	Oid database;
	Lane lane;
	bool is_tied_up; /* in one rewrite, so that its database may have another */
} Worker;

static Worker workers[MOST_WORKERS];

/* Databases that have Hudi tables, as far as is known, and those whose turn it is for a look. */
static List *watched;
static List *unvisited;

static List *
read_databases(void)
{
	StartTransactionCommand();

	List *databases = open_databases();

	MemoryContextSwitchTo(TopMemoryContext);
	databases = list_copy(databases);
	CommitTransactionCommand();
	return databases;
}

static bool
is_open(Oid database)
{
	List *databases = read_databases();
	bool is_found = list_member_oid(databases, database);

	list_free(databases);
	return is_found;
}

static void
reap_workers(void)
{
	for (int slot = 0; slot < MOST_WORKERS; slot++)
	{
		Worker *worker = &workers[slot];
		pid_t pid;

		if (worker->handle == NULL || GetBackgroundWorkerPid(worker->handle, &pid) != BGWH_STOPPED)
			continue;
		pfree(worker->handle);
		worker->handle = NULL;

		WorkerOutcome outcome = slot_vacate(slot);

		if (outcome == WORKER_FOUND_NO_TABLES)
			watched = list_delete_oid(watched, worker->database);
		if (outcome != WORKER_DIED)
			continue;

		/* The request that it had taken is lost. */
		TimestampTz later = time_after(WAIT_AFTER_DEATH_MILLISECONDS);

		work_queue_postpone(worker->database, later);
		work_queue_add((WorkRequest){worker->database, EVERY_TABLE, LANE_TIDY, .due = later});
	}
}

static int64
milliseconds_until_tied_up(void)
{
	return (int64) worker_settings.delay_milliseconds * DELAYS_UNTIL_TIED_UP;
}

static void
find_tied_up_workers(void)
{
	TimestampTz long_ago = time_after(-milliseconds_until_tied_up());

	for (int slot = 0; slot < MOST_WORKERS; slot++)
		if (workers[slot].handle != NULL && workers[slot].lane == LANE_REWRITE)
		{
			TimestampTz since = slot_busy_since(slot);

			workers[slot].is_tied_up = since != 0 && since < long_ago;
		}
}

static int
count_workers(bool only_rewriters)
{
	int count = 0;

	for (const Worker *at = workers; at < workers + MOST_WORKERS; at++)
		count += at->handle != NULL && (!only_rewriters || at->lane == LANE_REWRITE);
	return count;
}

/* They can take hours, and so may not have every slot. */
static bool
has_all_rewriters(void)
{
	return count_workers(true) >= worker_settings.max_workers / 2;
}

/* Each does one request at least, so all databases get their turn. */
static void
make_room(bool only_rewriters)
{
	for (int slot = 0; slot < MOST_WORKERS; slot++)
		if (workers[slot].handle != NULL && (!only_rewriters || workers[slot].lane == LANE_REWRITE))
			slot_dismiss(slot);
}

static bool
start_worker(Oid database, Lane lane)
{
	static bool has_warned;
	BackgroundWorker described =
		describe_worker("hudi_fdw worker", "hudi_worker_main", BGW_NEVER_RESTART);
	int slot = 0;

	if (count_workers(false) >= worker_settings.max_workers)
		return false;
	while (workers[slot].handle != NULL)
		slot++;
	described.bgw_main_arg = Int32GetDatum(slot);
	described.bgw_notify_pid = MyProcPid;
	workers[slot] = (Worker){.database = database, .lane = lane};
	slot_assign(slot, database, lane);
	if (RegisterDynamicBackgroundWorker(&described, &workers[slot].handle))
	{
		watched = list_append_unique_oid(watched, database);
		has_warned = false;
		return true;
	}
	(void) slot_vacate(slot);
	if (!has_warned && count_workers(false) == 0)
	{
		ereport(WARNING, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("hudi_fdw is waiting for a free background worker slot"),
				errhint("You might need to increase max_worker_processes."));
		has_warned = true;
	}
	return false;
}

static bool
lacks_worker(const WorkRequest *request)
{
	for (const Worker *at = workers; at < workers + MOST_WORKERS; at++)
		if (at->handle != NULL && at->database == request->database && at->lane == request->lane &&
			!at->is_tied_up)
			return false;
	return true;
}

static bool
lacks_tidier(const WorkRequest *request)
{
	return request->lane == LANE_TIDY && lacks_worker(request);
}

/* Returns when there may be more to start, unless something wakes the launcher first. */
static TimestampTz
start_workers(void)
{
	for (;;)
	{
		TimestampTz now = GetCurrentTimestamp();
		WorkRequest next = work_queue_earliest(lacks_worker);

		if (next.due <= now && next.lane == LANE_REWRITE && has_all_rewriters())
		{
			make_room(true);
			next = work_queue_earliest(lacks_tidier);
		}
		if (next.due > now)
			return next.due;
		if (!is_open(next.database))
		{
			work_queue_forget(next.database);
			watched = list_delete_oid(watched, next.database);
		}
		else if (!start_worker(next.database, next.lane))
		{
			make_room(false);
			return time_after(WAIT_FOR_SLOT_MILLISECONDS);
		}
	}
}

static void
request_visits(void)
{
	if (work_queue_take_all())
	{
		list_free(unvisited);
		unvisited = read_databases();
	}
	while (unvisited != NIL &&
		   work_queue_offer((WorkRequest){linitial_oid(unvisited), EVERY_TABLE, LANE_TIDY,
										  .due = GetCurrentTimestamp()}))
		unvisited = list_delete_first(unvisited);
}

static void
reload_settings(void)
{
	bool ran_services = worker_settings.runs_services;

	ConfigReloadPending = false;
	ProcessConfigFile(PGC_SIGHUP);
	worker_settings_publish();
	if (ran_services && !worker_settings.runs_services)
		workers_interrupt(EVERY_DATABASE, NULL);

	/* Tables that were made during a pause have not been heard of. */
	if (!ran_services && worker_settings.runs_services)
		work_queue_add_all();
}

void
hudi_launcher_main(Datum unused)
{
	TimestampTz next_visits = time_after(worker_settings.interval_milliseconds);

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGINT, SIG_IGN);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	transaction_timeout_turn_off();
	BackgroundWorkerInitializeConnectionByOid(InvalidOid, InvalidOid, 0);
	MemoryContextSwitchTo(TopMemoryContext);
	server_note_identity();
	worker_settings_publish();
	launcher_attach();
	mirrors_want_recorded();
	work_queue_add_all();
	for (;;)
	{
		bool has_new_settings = ConfigReloadPending;

		if (has_new_settings)
			reload_settings();
		reap_workers();
		if (has_new_settings || GetCurrentTimestamp() >= next_visits)
		{
			unvisited = list_concat_unique_oid(unvisited, watched);
			next_visits = time_after(worker_settings.interval_milliseconds);
		}
		request_visits();
		find_tied_up_workers();

		TimestampTz next_mirror = mirror_processes_start();
		TimestampTz next_start = start_workers();

		if (count_workers(true) > 0)
			next_start = Min(next_start, time_after(milliseconds_until_tied_up()));
		sleep_until(Min(next_start, Min(next_mirror, next_visits)));
	}
}

void
workers_init(void)
{
	BackgroundWorker launcher =
		describe_worker("hudi_fdw launcher", "hudi_launcher_main", RESTART_SECONDS);

	worker_settings_init();
	worker_slots_init();
	work_queue_init();
	service_errors_init();
	activity_init();
	table_events_init();
	yielding_init();
	/* pg_upgrade starts the server on a catalog that is not whole. */
	if (!IsBinaryUpgrade)
		RegisterBackgroundWorker(&launcher);
}

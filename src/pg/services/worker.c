/* A worker: the process that serves one lane of one database, for as long as it has requests. */
#include "postgres.h"

#include "access/xact.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "base/pool.h"
#include "pg/catalog/hudi_table.h"
#include "pg/catalog/listing.h"
#include "pg/catalog/location.h"
#include "pg/compat.h"
#include "pg/mirror/mirror.h"
#include "pg/services/look.h"
#include "pg/services/service_errors.h"
#include "pg/services/worker_settings.h"
#include "pg/services/worker_slots.h"
#include "pg/transaction/intent.h"
#include "pg/transaction/recovery.h"

/* Long enough for a table with regular commits to keep its worker, and the worker its caches. */
#define LINGER_MILLISECONDS 5000

#define PATIENCE_MILLISECONDS 100

PGDLLEXPORT void hudi_worker_main(Datum slot);

static void
apply_settings(void)
{
	char threads[16];

	snprintf(threads, sizeof(threads), "%d", worker_settings.threads);
	SetConfigOption("hudi_fdw.threads", threads, PGC_SUSET, PGC_S_OVERRIDE);

	/* What a database's settings ask of sessions is not meant for services. */
	SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_read_only", "off", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("lock_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE);
}

static void
follow_settings(void)
{
	if (!ConfigReloadPending)
		return;
	ConfigReloadPending = false;
	ProcessConfigFile(PGC_SIGHUP);
	apply_settings();
}

/* One folder's trouble must not keep the others from being recovered. */
static void
recover_intent(const char *location)
{
	StartTransactionCommand();
	PG_TRY();
	{
		location_confine_to_roots();
		if (location_connect_by_table(location))
			(void) recover_idle_location(location, PATIENCE_MILLISECONDS);
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		EmitErrorReport();
		AbortOutOfAnyTransaction();
		FlushErrorState();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
}

/* Returns whether there are any. */
static bool
look_at_every_table(Lane lane)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "hudi_fdw tables", ALLOCSET_SMALL_SIZES);
	List *tables = NIL;
	List *intents = NIL;
	bool needs_services = false;
	ListCell *cell;

	StartTransactionCommand();
	(void) GetTransactionSnapshot();
	MemoryContextSwitchTo(context);
	if (OidIsValid(get_extension_oid("hudi_fdw", true)))
	{
		tables = hudi_tables_of_database();
		intents = lane == LANE_TIDY ? intent_locations() : NIL;
		mirrors_want_in_database();
	}
	CommitTransactionCommand();
	service_errors_keep_only(tables);
	foreach(cell, tables)
	{
		follow_settings();
		needs_services |= look_at_table(lfirst_oid(cell), lane, false);
	}

	/* An intent can outlast its table's relation, as when one transaction writes and drops. */
	foreach(cell, intents)
		recover_intent(lfirst(cell));
	if (needs_services && lane == LANE_TIDY)
		work_queue_add(
			(WorkRequest){MyDatabaseId, EVERY_TABLE, LANE_REWRITE, .due = GetCurrentTimestamp()});

	bool has_tables = tables != NIL;

	MemoryContextDelete(context);
	return has_tables;
}

static WorkerOutcome
serve_requests(Lane lane)
{
	TimestampTz leaves_at = GetCurrentTimestamp();
	bool has_tables = true;
	WorkRequest request;

	do
	{
		follow_settings();
		if (!work_queue_take(MyDatabaseId, lane, &request))
		{
			if (GetCurrentTimestamp() >= leaves_at)
				break;
			sleep_until(Min(request.due, leaves_at));
			continue;
		}
		worker_set_busy(true);
		has_tables = request.table != EVERY_TABLE || look_at_every_table(lane);
		if (request.table != EVERY_TABLE)
		{
			(void) look_at_table(request.table, lane, !request.is_last_look);
			if (!request.is_last_look)
				leaves_at = time_after(LINGER_MILLISECONDS);
		}
		worker_set_busy(false);
		pool_return_free_memory();
		pgstat_report_stat(false);
		pgstat_report_activity(STATE_IDLE, NULL);
	} while (!worker_is_dismissed());
	return has_tables || lane != LANE_TIDY ? WORKER_LEFT : WORKER_FOUND_NO_TABLES;
}

void
hudi_worker_main(Datum slot)
{
	Oid database;
	Lane lane;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	if (!worker_attach(DatumGetInt32(slot), &database, &lane))
		return;
	BackgroundWorkerUnblockSignals();
	transaction_timeout_turn_off();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
	apply_settings();
	worker_set_outcome(serve_requests(lane));
}

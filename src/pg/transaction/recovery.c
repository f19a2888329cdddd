/*
 * Recovery of unfinished commits. Every writer does it for its table. So that other engines need
 * not wait for one, a launcher also runs a worker in each database when the server starts.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "catalog/pg_foreign_table.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "hudi/timeline/heartbeat.h"
#include "pg/bridge.h"
#include "pg/catalog/hudi_table.h"
#include "pg/module.h"
#include "pg/services/rewriter.h"
#include "pg/transaction/intent.h"
#include "pg/transaction/recovery.h"
#include "pg/transaction/writer.h"

#define RESTART_SECONDS 10
#define WAIT_FOR_SLOT_MILLISECONDS 1000

PGDLLEXPORT void hudi_recovery_launcher_main(Datum unused);
PGDLLEXPORT void hudi_recovery_worker_main(Datum database);

static void
report_other_owner(const PendingCommit *pending, int level)
{
	ereport(
		level, errcode(ERRCODE_OBJECT_IN_USE),
		errmsg("Hudi table \"%s\" has an unfinished commit of another %s",
			   pending->config->location,
			   owner_is_this_cluster(&pending->owner) ? "database" : "server"),
		errdetail(
			"Commit %s belongs to database %u of the cluster with system identifier " UINT64_FORMAT
			".",
			pending->time.text, pending->owner.database, pending->owner.cluster),
		errhint("Only that database knows whether it committed. Wait for it, or write to the table "
				"there."));
}

void
recover_location(MemPool *pool, const char *location, int level)
{
	PendingCommits unfinished = pending_list(pool, table_config_read(pool, location));

	services_release_dead_claims(pool, location);
	for (size_t i = 0; i < unfinished.count; i++)
	{
		PendingCommit *pending = &unfinished.commits[i];

		if (!owner_is_this_database(&pending->owner))
		{
			/* A live one is like another engine's write: the lock and the conflict check cope. */
			if (!owner_is_this_cluster(&pending->owner) &&
				heartbeat_is_alive(pool, pending->config, pending->time))
				continue;
			if (pending_is_published(pool, pending))
				pending_roll_forward(pool, pending);
			else

				report_other_owner(pending, level);
			continue;
		}

		bool committed = intent_is_visible(&pending->owner, pending->time, SnapshotSelf);

		if (committed)
			pending_roll_forward(pool, pending);
		else
			pending_roll_back(pool, pending);
		ereport(LOG, errmsg(committed ? "published unfinished commit %s of Hudi table \"%s\""
									  : "rolled back unfinished commit %s of Hudi table \"%s\"",
							pending->time.text, location));
	}
}

/* The Oid that leads each tuple of a catalog for which `wanted` holds. */
static List *
catalog_oids(Oid catalog, bool (*wanted)(HeapTuple tuple))
{
	Relation table = table_open(catalog, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(table, 0, NULL);
	List *oids = NIL;

	for (HeapTuple tuple; (tuple = heap_getnext(scan, ForwardScanDirection)) != NULL;)
		if (wanted(tuple))
			oids = lappend_oid(oids, *(Oid *) GETSTRUCT(tuple));
	table_endscan(scan);
	table_close(table, AccessShareLock);
	return oids;
}

static bool
is_our_table(HeapTuple tuple)
{
	Oid relid = ((Form_pg_foreign_table) GETSTRUCT(tuple))->ftrelid;

	return is_hudi_foreign_table(relid) && !is_plain_parquet_table(relid);
}

static bool
is_open_database(HeapTuple tuple)
{
	Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);

	return database->datallowconn && !database_is_invalid_form(database);
}

static void
recover_folder(const char *location)
{
	MemPool *pool = pool_of_context(CurTransactionContext);

	if (!table_config_exists(location))
		return;
	services_release_dead_claims(pool, location);

	/* Without the lock first, so as not to queue behind a writer for nothing. */
	if (pending_list(pool, table_config_read(pool, location)).count == 0)
		return;
	writer_lock(location);
	recover_location(pool, location, LOG);
}

static void
recover_table(Datum relid)
{
	recover_folder(table_location_of(DatumGetObjectId(relid)));
}

/* An intent can outlast its table's relation, as when one transaction writes and drops. */
static void
recover_intent(Datum location)
{
	recover_folder(DatumGetCString(location));
}

/* One table's trouble must not keep the others from being recovered. */
static void
in_own_transaction(void (*work)(Datum arg), Datum arg)
{
	StartTransactionCommand();
	PG_TRY();
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		work(arg);
		PopActiveSnapshot();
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

static void
connect_worker(Oid database)
{
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
}

void
hudi_recovery_worker_main(Datum database)
{
	List *tables = NIL;
	List *locations = NIL;
	ListCell *cell;

	connect_worker(DatumGetObjectId(database));
	StartTransactionCommand();
	(void) GetTransactionSnapshot();
	if (OidIsValid(get_extension_oid("hudi_fdw", true)))
	{
		MemoryContextSwitchTo(TopMemoryContext);
		tables = catalog_oids(ForeignTableRelationId, is_our_table);
		locations = intent_locations();
	}
	CommitTransactionCommand();
	foreach(cell, tables)
		in_own_transaction(recover_table, ObjectIdGetDatum(lfirst_oid(cell)));
	foreach(cell, locations)
		in_own_transaction(recover_intent, CStringGetDatum(lfirst(cell)));
}

static BackgroundWorker
describe_worker(const char *name, const char *function, int restart_seconds)
{
	BackgroundWorker worker = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = restart_seconds,
		.bgw_library_name = "hudi_fdw",
	};

	strlcpy(worker.bgw_name, name, sizeof(worker.bgw_name));
	strlcpy(worker.bgw_type, name, sizeof(worker.bgw_type));
	strlcpy(worker.bgw_function_name, function, sizeof(worker.bgw_function_name));
	return worker;
}

/* Waits without limit if `milliseconds` is negative. */
static void
sleep_on_latch(long milliseconds)
{
	(void) WaitLatch(MyLatch,
					 WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | (milliseconds >= 0 ? WL_TIMEOUT : 0),
					 milliseconds, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

static void
recover_database(Oid database)
{
	BackgroundWorker worker =
		describe_worker("hudi_fdw recovery worker", "hudi_recovery_worker_main", BGW_NEVER_RESTART);
	BackgroundWorkerHandle *handle;

	worker.bgw_main_arg = ObjectIdGetDatum(database);
	worker.bgw_notify_pid = MyProcPid;
	while (!RegisterDynamicBackgroundWorker(&worker, &handle))
		sleep_on_latch(WAIT_FOR_SLOT_MILLISECONDS);
	(void) WaitForBackgroundWorkerShutdown(handle);
}

void
hudi_recovery_launcher_main(Datum unused)
{
	ListCell *cell;

	connect_worker(InvalidOid);
	StartTransactionCommand();
	(void) GetTransactionSnapshot();
	MemoryContextSwitchTo(TopMemoryContext);

	List *databases = catalog_oids(DatabaseRelationId, is_open_database);

	CommitTransactionCommand();
	foreach(cell, databases)
		recover_database(lfirst_oid(cell));

	/* A worker that has exited would not be started again after a crash of another process. */
	for (;;)
		sleep_on_latch(-1);
}

void
recovery_init(void)
{
	BackgroundWorker launcher =
		describe_worker("hudi_fdw launcher", "hudi_recovery_launcher_main", RESTART_SECONDS);

	RegisterBackgroundWorker(&launcher);
	table_lock_follow_timeout(&LockTimeout);
}

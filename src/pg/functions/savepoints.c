/* hudi_savepoint(), hudi_savepoint_drop() and hudi_restore(). */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "executor/spi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "engine/keys/key_sample.h"
#include "engine/services/restore.h"
#include "engine/services/savepoint.h"
#include "pg/bridge.h"
#include "pg/mirror/mirror.h"
#include "pg/services/cleaner.h"
#include "pg/services/eraser.h"
#include "pg/services/rewriter.h"
#include "pg/transaction/head_index.h"
#include "pg/transaction/location_lock.h"
#include "pg/transaction/recovery.h"
#include "pg/transaction/snapshot.h"
#include "pg/transaction/writer.h"

PG_FUNCTION_INFO_V1(hudi_savepoint);
PG_FUNCTION_INFO_V1(hudi_savepoint_drop);
PG_FUNCTION_INFO_V1(hudi_restore);

static InstantTime
instant_argument(FunctionCallInfo fcinfo)
{
	InstantTime time;

	if (PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the instant must not be null"));

	const char *digits = text_to_cstring(PG_GETARG_TEXT_PP(1));

	if (!instant_parse(slice_of_text(digits), &time))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid instant: \"%s\"", digits),
				errhint("Give all the digits of an instant that hudi_timeline() shows."));
	return time;
}

/* The lock keeps the cleaner, the archiver and restores away. */
static Service
begin_as_cleaner(MemPool *pool, const ServiceTable *table)
{
	cleaner_lock(pool, table->options->location);
	(void) eraser_resume(pool, table);
	return service_describe(pool, table, ROLE_CLEANER, "clean");
}

Datum
hudi_savepoint(PG_FUNCTION_ARGS)
{
	InstantTime time = PG_NARGS() > 1 ? instant_argument(fcinfo) : (InstantTime){0};
	const ServiceTable *table = service_table_argument(fcinfo);
	const char *user = GetUserNameFromId(GetUserId(), false);
	MemPool *pool = pool_create(pool_of_context(CurrentMemoryContext));
	ErrorContextCallback frame;

	table_errors_begin(&frame, table->name);

	Service service = begin_as_cleaner(pool, table);
	CommitOrder order = commit_order_of(pool, service.config,
										history_read(pool, service.config, &published_commits));

	if (!instant_is_set(time))
		time = savepoint_newest_commit(&order);

	bool is_new = savepoint_create(pool, &service, &order, time,
								   pg_server_to_any(user, (int) strlen(user), PG_UTF8));

	location_unlock(table->options->location, LOCATION_CLEANER);
	table_errors_end(&frame);
	pool_destroy(pool);
	ereport(NOTICE, errmsg(is_new ? "table \"%s\" now has a savepoint at %s"
								  : "table \"%s\" already has a savepoint at %s",
						   table->name, time.text));
	PG_RETURN_VOID();
}

Datum
hudi_savepoint_drop(PG_FUNCTION_ARGS)
{
	InstantTime time = instant_argument(fcinfo);
	const ServiceTable *table = service_table_argument(fcinfo);
	MemPool *pool = pool_create(pool_of_context(CurrentMemoryContext));
	ErrorContextCallback frame;

	table_errors_begin(&frame, table->name);

	Service service = begin_as_cleaner(pool, table);

	savepoint_drop(pool, &service, time);
	location_unlock(table->options->location, LOCATION_CLEANER);
	table_errors_end(&frame);
	pool_destroy(pool);
	PG_RETURN_VOID();
}

/* The savepoint's own state usually fits. Without this, lookups would scan until the next write. */
static void
fit_index(MemPool *pool, const TableOptions *options)
{
	TableVersion *head = snapshot_newest_version(pool, options->location, true);

	key_sample_settle(head, head);
	(void) head_with_keys(pool, head, options);
}

typedef struct RestoreCall
{
	const ServiceTable *table;
	InstantTime savepoint;
} RestoreCall;

static bool
restore_table(MemPool *pool, const Service *rewriter, void *arg)
{
	const RestoreCall *call = arg;
	const ServiceTable *table = call->table;
	const char *location = table->options->location;

	(void) begin_as_cleaner(pool, table);
	writer_lock(location);
	recover_location(pool, location, ERROR);

	Service service = service_describe(pool, table, ROLE_RESTORER, VERB_RESTORE);

	table_config_require_writable(service.config, METADATA_DROP);
	service_require_metadata_upkeep(&service, service.config);
	if (!restore_begin(pool, &service, call->savepoint))
		return false;
	restore_finish(pool, service.config, service.cluster, service.lock_folder);
	fit_index(pool, table->options);
	return true;
}

Datum
hudi_restore(PG_FUNCTION_ARGS)
{
	InstantTime savepoint = instant_argument(fcinfo);
	bool is_atomic = fcinfo->context == NULL || castNode(CallContext, fcinfo->context)->atomic;
	ErrorContextCallback frame;

	/* No rollback undoes it, and an earlier statement may have read what it removes. */
	PreventInTransactionBlock(!is_atomic && !SPI_inside_nonatomic_context(), "hudi_restore()");

	/* As for TRUNCATE, readers end first and new ones wait. */
	Relation relation = hudi_table_open_argument(fcinfo, AccessExclusiveLock);

	mirror_guard_target(user_table_of(RelationGetRelid(relation)), "restore");
	table_close(relation, NoLock);

	ServiceTable *table = service_table_argument(fcinfo);

	table_errors_begin(&frame, table->name);
	refuse_copy(table->options->location, "restore");
	(void) rewriter_run(table, SERVICE_NOW, VERB_RESTORE, restore_table,
						&(RestoreCall){table, savepoint});
	table_errors_end(&frame);
	PG_RETURN_VOID();
}

/* CALL hudi_erase(). */
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "fmgr.h"
#include "nodes/parsenodes.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/bridge.h"
#include "pg/catalog/object_store.h"
#include "pg/services/eraser.h"
#include "pg/services/statistics.h"

PG_FUNCTION_INFO_V1(hudi_erase);

static void
analyze(Oid relid)
{
	const char *name = quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)),
												  get_rel_name(relid));

	if (SPI_execute(psprintf("ANALYZE %s", name), false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not analyze %s", name);
}

Datum
hudi_erase(PG_FUNCTION_ARGS)
{
	if (fcinfo->context == NULL || !IsA(fcinfo->context, CallContext) ||
		castNode(CallContext, fcinfo->context)->atomic)
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("hudi_erase() cannot run inside a transaction block"));
	if (PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("force must not be null"));
	(void) service_table_argument(fcinfo);
	if (SPI_connect_ext(SPI_OPT_NONATOMIC) != SPI_OK_CONNECT)
		elog(ERROR, "could not connect to SPI");

	/* It waits for older snapshots, so it must hold none, now or later. */
	SPI_commit();
	XactIsoLevel = XACT_READ_COMMITTED;

	const ServiceTable *table = service_table_argument(fcinfo);
	ErrorContextCallback frame;

	table_errors_begin(&frame, table->name);
	eraser_run(table, PG_GETARG_BOOL(1));
	object_store_forget(table->options->location);
	table_errors_end(&frame);

	bool had_statistics = statistics_forget(table->options->location, table->relid);

	ForceSyncCommit();
	SPI_commit();
	if (had_statistics && get_rel_name(table->relid) != NULL)
		analyze(user_table_of(table->relid));
	SPI_finish();
	PG_RETURN_VOID();
}

/* The procedures that look after a table. */
#include "postgres.h"

#include "access/table.h"
#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/bridge.h"
#include "pg/services/activity.h"
#include "pg/services/archiver.h"
#include "pg/services/cleaner.h"
#include "pg/services/compactor.h"
#include "pg/services/metadata_keeper.h"
#include "pg/services/reindexer.h"

PG_FUNCTION_INFO_V1(hudi_compact);

Datum
hudi_compact(PG_FUNCTION_ARGS)
{
	ServiceTable *table = service_table_argument(fcinfo);
	ErrorContextCallback frame;

	table_errors_begin(&frame, table->name);
	(void) compactor_run(table, SERVICE_NOW);
	table_errors_end(&frame);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(hudi_reindex);

Datum
hudi_reindex(PG_FUNCTION_ARGS)
{
	const ServiceTable *table = service_table_argument(fcinfo);
	ErrorContextCallback frame;

	table_errors_begin(&frame, table->name);
	(void) reindexer_run(table, SERVICE_NOW);
	table_errors_end(&frame);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(hudi_clean);

Datum
hudi_clean(PG_FUNCTION_ARGS)
{
	Relation table = hudi_table_open_argument(fcinfo, AccessShareLock);
	ErrorContextCallback frame;

	table_errors_begin(&frame, get_rel_name(user_table_of(RelationGetRelid(table))));

	const ServiceTable *served = service_table_of(RelationGetRelid(table));

	activity_begin(user_table_of(served->relid), "clean", false);
	(void) cleaner_run(served, SERVICE_NOW);
	(void) metadata_keeper_run(served, SERVICE_NOW);
	(void) archiver_run(served, SERVICE_NOW);
	table_errors_end(&frame);
	table_close(table, NoLock);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(hudi_drop_metadata_index);

Datum
hudi_drop_metadata_index(PG_FUNCTION_ARGS)
{
	const ServiceTable *table = service_table_argument(fcinfo);
	ErrorContextCallback frame;

	if (PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the name of the index must not be null"));
	table_errors_begin(&frame, table->name);
	metadata_keeper_drop_part(table, text_to_cstring(PG_GETARG_TEXT_PP(1)));
	table_errors_end(&frame);
	PG_RETURN_VOID();
}

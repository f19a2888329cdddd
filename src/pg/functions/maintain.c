/* The procedures that look after a table. */
#include "postgres.h"

#include "access/table.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/bridge.h"
#include "pg/transaction/writer.h"

PG_FUNCTION_INFO_V1(hudi_reindex);

Datum
hudi_reindex(PG_FUNCTION_ARGS)
{
	/* A procedure cannot be declared strict. */
	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the table must not be null"));
	PreventCommandIfReadOnly("hudi_reindex()");

	Relation table = hudi_table_open(PG_GETARG_OID(0), RowExclusiveLock, 0);
	ErrorContextCallback frame;

	table_errors_begin(&frame, get_rel_name(user_table_of(RelationGetRelid(table))));
	writer_reindex(table);
	table_errors_end(&frame);
	table_close(table, NoLock);
	PG_RETURN_VOID();
}

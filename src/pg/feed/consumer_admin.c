/* Listing, resetting and dropping consumers. */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "pg/feed/consumer_access.h"

PG_FUNCTION_INFO_V1(hudi_consumer_cursors);
PG_FUNCTION_INFO_V1(hudi_consumer_reset);
PG_FUNCTION_INFO_V1(hudi_consumer_drop);

static void
put_consumer(const ReturnSetInfo *result, const Consumer *consumer)
{
	const char *owner = GetUserNameFromId(consumer->owner, true);
	bool is_unread = consumer->cursor.count == 0;
	Datum values[] = {ObjectIdGetDatum(consumer->table),
					  CStringGetTextDatum(consumer->name),
					  CStringGetTextDatum(owner != NULL ? owner : ""),
					  CStringGetTextDatum(consumer->instant.text),
					  TimestampTzGetDatum(consumer->advanced_at),
					  CStringGetTextDatum(is_unread ? "" : consumer->location),
					  CStringGetTextDatum(cursor_format(&consumer->cursor))};
	bool nulls[] = {false, false, owner == NULL, is_unread, is_unread, is_unread, is_unread};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

Datum
hudi_consumer_cursors(PG_FUNCTION_ARGS)
{
	List *consumers = consumers_list(GetActiveSnapshot());
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, consumers)
	{
		const Consumer *consumer = lfirst(cell);

		/* An old snapshot sees those of a table that has been dropped since. */
		if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(consumer->table)) &&
			consumer_is_permitted(consumer, CONSUMER_ADMINISTER))
			put_consumer((ReturnSetInfo *) fcinfo->resultinfo, consumer);
	}
	return (Datum) 0;
}

/* It takes no privilege on the table: a role that has lost SELECT can still clear up. */
static Consumer *
acquire_argument(FunctionCallInfo fcinfo)
{
	if (PG_ARGISNULL(0))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the table must not be null"));
	PreventCommandIfReadOnly(psprintf("%s()", get_func_name(fcinfo->flinfo->fn_oid)));

	Oid table = PG_GETARG_OID(0);
	const char *name = consumer_name_argument(fcinfo, 1);
	Consumer *consumer = consumer_find_permitted(table, name, CONSUMER_ADMINISTER);

	if (consumer == NULL)
		consumer_table_lock(table, ACL_SELECT);
	else
		LockRelationOid(table, AccessShareLock);
	consumer = consumer_acquire(table, name, CONSUMER_ADMINISTER);
	if (consumer == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("consumer \"%s\" of table \"%s\" does not exist", name,
					   DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(table)))),
				errhint("The view hudi_consumers lists the consumers."));
	return consumer;
}

Datum
hudi_consumer_reset(PG_FUNCTION_ARGS)
{
	Consumer *consumer = acquire_argument(fcinfo);

	consumer->cursor = (CommittedWrites){0};
	consumer_save(consumer);
	PG_RETURN_VOID();
}

Datum
hudi_consumer_drop(PG_FUNCTION_ARGS)
{
	consumer_delete(acquire_argument(fcinfo));
	PG_RETURN_VOID();
}

/* Listing, resetting, dropping and restoring consumers, and who may do what to one. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "pg/catalog/hudi_table.h"
#include "pg/compat.h"
#include "pg/feed/consumer_admin.h"

PG_FUNCTION_INFO_V1(hudi_consumer_cursors);
PG_FUNCTION_INFO_V1(hudi_consumer_reset);
PG_FUNCTION_INFO_V1(hudi_consumer_drop);
PG_FUNCTION_INFO_V1(hudi_consumer_restore);

Oid
consumer_table_lock(Oid relid, AclMode needed)
{
	Relation foreign_table = hudi_table_open(relid, AccessShareLock, needed);
	Oid table = user_table_of(RelationGetRelid(foreign_table));

	table_close(foreign_table, NoLock);
	return table;
}

static const char *
checked_name(Datum value, bool is_null)
{
	if (is_null)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the consumer's name must not be null"));

	const char *name = TextDatumGetCString(value);

	if (*name == '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("the consumer's name must not be empty"));
	if (strlen(name) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG),
				errmsg("the consumer's name must not be longer than %d bytes", NAMEDATALEN - 1));
	return name;
}

const char *
consumer_name_argument(FunctionCallInfo fcinfo, int position)
{
	return checked_name(PG_GETARG_DATUM(position), PG_ARGISNULL(position));
}

static bool
is_permitted(const Consumer *consumer, ConsumerUse use)
{
	return has_privs_of_role(GetUserId(), consumer->owner) ||
		   (use == CONSUMER_ADMINISTER &&
			object_ownercheck(RelationRelationId, consumer->table, GetUserId()));
}

static Consumer *
find_permitted(Oid table, const char *name, ConsumerUse use, Snapshot snapshot)
{
	Consumer *consumer = consumer_find(table, name, snapshot);

	if (consumer == NULL || is_permitted(consumer, use))
		return consumer;
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("consumer \"%s\" of table \"%s\" belongs to another role", name,
				   get_rel_name(table)));
}

Consumer *
consumer_acquire(Oid table, const char *name, ConsumerUse use)
{
	/* Checked first so that strangers cannot queue for the lock, and again after the wait. */
	find_permitted(table, name, use, SnapshotSelf);
	consumer_lock(table, name);
	return find_permitted(table, name, use, SnapshotSelf);
}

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
			is_permitted(consumer, CONSUMER_ADMINISTER))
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
	Consumer *consumer = find_permitted(table, name, CONSUMER_ADMINISTER, SnapshotSelf);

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

/* NULL if it is null. */
static char *
dumped_text(const TriggerData *trigger, const char *column)
{
	TupleDesc columns = RelationGetDescr(trigger->tg_relation);

	return SPI_getvalue(trigger->tg_trigtuple, columns, SPI_fnumber(columns, column));
}

static char *
required_text(const TriggerData *trigger, const char *column)
{
	char *text = dumped_text(trigger, column);

	if (text == NULL)
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("a dumped consumer lacks its \"%s\"", column));
	return text;
}

/* As with pg_restore --no-owner, it falls to the user if it cannot have the owner it had. */
static Oid
restored_owner(const char *role, const char *name)
{
	Oid owner = role != NULL ? get_role_oid(role, true) : InvalidOid;

	if (OidIsValid(owner) && has_privs_of_role(GetUserId(), owner))
		return owner;
	ereport(WARNING, errmsg("consumer \"%s\" now belongs to role \"%s\"", name,
							GetUserNameFromId(GetUserId(), false)));
	return GetUserId();
}

static void
restore_cursor(Consumer *consumer, const TriggerData *trigger)
{
	const char *commits = dumped_text(trigger, "commits");

	if (commits == NULL)
		return;
	consumer->cursor = cursor_parse(commits);
	consumer->location = required_text(trigger, "location");
	strlcpy(consumer->instant.text, required_text(trigger, "instant"),
			sizeof(consumer->instant.text));
	consumer->advanced_at = DatumGetTimestampTz(
		DirectFunctionCall3(timestamptz_in, CStringGetDatum(required_text(trigger, "advanced_at")),
							ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

/* The trigger of hudi_consumer_dump, which stores each row as a consumer instead. */
Datum
hudi_consumer_restore(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = (const TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(trigger->tg_event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("hudi_consumer_restore() must be fired for each row"));

	const char *name = checked_name(CStringGetTextDatum(required_text(trigger, "consumer")), false);
	const char *table_name = required_text(trigger, "table_name");
	Oid relid = RangeVarGetRelid(
		makeRangeVarFromNameList(stringToQualifiedNameList(table_name, NULL)), NoLock, true);

	if (!OidIsValid(relid))
	{
		ereport(WARNING,
				errmsg("table %s does not exist, skipping its consumer \"%s\"", table_name, name));
		return PointerGetDatum(NULL);
	}

	Consumer consumer = {.table = consumer_table_lock(relid, ACL_SELECT), .name = name};

	if (consumer_acquire(consumer.table, name, CONSUMER_ADMINISTER) != NULL)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("consumer \"%s\" of table %s already exists", name, table_name));
	consumer.owner = restored_owner(dumped_text(trigger, "owner"), name);
	restore_cursor(&consumer, trigger);
	consumer_save(&consumer);
	return PointerGetDatum(NULL);
}

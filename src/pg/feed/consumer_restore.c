/* Restoring consumers from a dump. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/regproc.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "pg/compat.h"
#include "pg/feed/consumer_access.h"

PG_FUNCTION_INFO_V1(hudi_consumer_restore);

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

	const char *name =
		consumer_checked_name(CStringGetTextDatum(required_text(trigger, "consumer")), false);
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

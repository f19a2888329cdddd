/* Naming consumers, and who may do what to one. */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/catalog/hudi_table.h"
#include "pg/compat.h"
#include "pg/feed/consumer_access.h"

Oid
consumer_table_lock(Oid relid, AclMode needed)
{
	Relation foreign_table = hudi_table_open(relid, AccessShareLock, needed);
	Oid table = user_table_of(RelationGetRelid(foreign_table));

	table_close(foreign_table, NoLock);
	return table;
}

const char *
consumer_checked_name(Datum value, bool is_null)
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
	return consumer_checked_name(PG_GETARG_DATUM(position), PG_ARGISNULL(position));
}

bool
consumer_is_permitted(const Consumer *consumer, ConsumerUse use)
{
	return has_privs_of_role(GetUserId(), consumer->owner) ||
		   (use == CONSUMER_ADMINISTER &&
			object_ownercheck(RelationRelationId, consumer->table, GetUserId()));
}

Consumer *
consumer_find_permitted(Oid table, const char *name, ConsumerUse use)
{
	Consumer *consumer = consumer_find(table, name, SnapshotSelf);

	if (consumer == NULL || consumer_is_permitted(consumer, use))
		return consumer;
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("consumer \"%s\" of table \"%s\" belongs to another role", name,
				   get_rel_name(table)));
}

Consumer *
consumer_acquire(Oid table, const char *name, ConsumerUse use)
{
	/* Checked first so that strangers cannot queue for the lock, and again after the wait. */
	consumer_find_permitted(table, name, use);
	consumer_lock(table, name);
	return consumer_find_permitted(table, name, use);
}

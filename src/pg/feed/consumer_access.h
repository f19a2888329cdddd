/* Naming consumers, and who may do what to one. */
#pragma once

#include "fmgr.h"
#include "nodes/parsenodes.h"

#include "pg/feed/consumer_store.h"

typedef enum ConsumerUse
{
	CONSUMER_ADVANCE,   /* for members of its role */
	CONSUMER_ADMINISTER /* for the table's owner too */
} ConsumerUse;

/* Locks a Hudi table on which the user has the privilege. Returns the relation that users name. */
Oid consumer_table_lock(Oid relid, AclMode needed);

/* Palloc'd. Both fail unless a consumer can have that name. */
const char *consumer_checked_name(Datum value, bool is_null);
const char *consumer_name_argument(FunctionCallInfo fcinfo, int position);

bool consumer_is_permitted(const Consumer *consumer, ConsumerUse use);

/* Its newest state, or NULL if there is none. Fails if the user may not use it so. */
Consumer *consumer_find_permitted(Oid table, const char *name, ConsumerUse use);

/* Takes the consumer's lock, if the user may use it so. Its newest state, or NULL if it is new. */
Consumer *consumer_acquire(Oid table, const char *name, ConsumerUse use);

/* How much of a table's history its consumers have yet to read. */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "pg/catalog/location.h"
#include "pg/feed/consumer_needs.h"
#include "pg/feed/consumer_store.h"

/* Without what this transaction has done to them, since it may still roll back. */
static List *
committed_consumers(void)
{
	PushCopiedSnapshot(GetLatestSnapshot());
	GetActiveSnapshot()->curcid = FirstCommandId;

	List *consumers = consumers_list(GetActiveSnapshot());

	PopActiveSnapshot();
	return consumers;
}

List *
consumer_needs(MemPool *pool, const char *location)
{
	List *consumers = committed_consumers();
	List *needs = NIL;
	ListCell *cell;

	foreach(cell, consumers)
	{
		const Consumer *consumer = lfirst(cell);

		if (consumer->cursor.count == 0 ||
			strcmp(consumer->location, location_recorded_form(location)) != 0)
			continue;

		ConsumerNeed *need = POOL_NEW(pool, ConsumerNeed);

		need->name = pool_strdup(pool, consumer->name);
		need->cursor = committed_writes_copy(pool, &consumer->cursor);
		if (need->cursor.pending_count > 0)
			need->first_pending = need->cursor.pending[0];
		needs = lappend(needs, need);
	}
	return needs;
}

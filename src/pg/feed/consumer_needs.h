/* How much of a table's history its consumers have yet to read. */
#pragma once

#include "nodes/pg_list.h"

#include "hudi/timeline/committed_writes.h"

typedef struct ConsumerNeed
{
	const char *name;
	CommittedWrites cursor;    /* the version from which its next window starts */
	InstantTime first_pending; /* as it is stored, even if an erasure has carried it past that */
} ConsumerNeed;

/*
 * A ConsumerNeed for each committed consumer that has a cursor, of any of this database's tables at
 * the location. A call that is still running is covered by its snapshot.
 */
List *consumer_needs(MemPool *pool, const char *location);

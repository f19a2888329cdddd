/* The rows of hudi_internal.consumers. */
#pragma once

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "storage/itemptr.h"
#include "utils/snapshot.h"

#include "pg/feed/cursor.h"

typedef struct Consumer
{
	Oid table; /* the relation that users name */
	const char *name;
	Oid owner;

	/* These four are empty until it has read something. */
	const char *location; /* see location_recorded_form() */
	CommittedWrites cursor;
	InstantTime instant;
	TimestampTz advanced_at;

	ItemPointerData row; /* invalid if it is not stored */
	bool is_own_write;   /* this transaction wrote the row */
} Consumer;

/* Waits for other transactions that use the consumer, and keeps them out until this one ends. */
void consumer_lock(Oid table, const char *name);

/* Palloc'd. NULL if the snapshot sees none. */
Consumer *consumer_find(Oid table, const char *name, Snapshot snapshot);
List *consumers_list(Snapshot snapshot);

/* Both need the lock, and the newest row if there is one. */
void consumer_save(const Consumer *consumer);
void consumer_delete(const Consumer *consumer);

void consumers_forget_table(Oid table);

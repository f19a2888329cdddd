/* Stored consumers. The table is reached directly, since users have no rights on it. */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "base/hash.h"
#include "pg/catalog/hudi_table.h"
#include "pg/feed/consumer_store.h"

#define CONSUMERS "consumers"

/* The last field of an advisory lock's tag. The SQL functions use 1 and 2. */
#define CONSUMER_LOCK_SPACE 0x4863

enum
{
	COLUMN_TABLE,
	COLUMN_NAME,
	COLUMN_OWNER,
	COLUMN_LOCATION,
	COLUMN_CURSOR,
	COLUMN_INSTANT,
	COLUMN_ADVANCED_AT,
	COLUMN_COUNT
};

void
consumer_lock(Oid table, const char *name)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, table, (uint32) hash_slice(slice_of_text(name), 0),
						 CONSUMER_LOCK_SPACE);
	(void) LockAcquire(&tag, ExclusiveLock, false, false);
}

static Consumer *
consumer_of_row(Relation consumers, HeapTuple row)
{
	Consumer *consumer = palloc(sizeof(Consumer));
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT];

	heap_deform_tuple(row, RelationGetDescr(consumers), values, nulls);
	*consumer = (Consumer){
		.table = DatumGetObjectId(values[COLUMN_TABLE]),
		.name = TextDatumGetCString(values[COLUMN_NAME]),
		.owner = DatumGetObjectId(values[COLUMN_OWNER]),
		.row = row->t_self,
		.is_own_write = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)),
	};
	if (nulls[COLUMN_CURSOR])
		return consumer;
	consumer->location = TextDatumGetCString(values[COLUMN_LOCATION]);
	consumer->cursor = cursor_parse(TextDatumGetCString(values[COLUMN_CURSOR]));
	strlcpy(consumer->instant.text, TextDatumGetCString(values[COLUMN_INSTANT]),
			sizeof(consumer->instant.text));
	consumer->advanced_at = DatumGetTimestampTz(values[COLUMN_ADVANCED_AT]);
	return consumer;
}

static Relation
open_consumers(LOCKMODE lock)
{
	Relation consumers = table_open(internal_relation(CONSUMERS), lock);

	internal_table_require_columns(consumers, COLUMN_COUNT);
	return consumers;
}

static List *
read_consumers(Snapshot snapshot, ScanKey keys, int key_count)
{
	Relation consumers = open_consumers(AccessShareLock);
	SysScanDesc scan = systable_beginscan(consumers, internal_relation(CONSUMERS "_pkey"),
										  key_count > 0, snapshot, key_count, keys);
	List *found = NIL;

	for (HeapTuple row; (row = systable_getnext(scan)) != NULL;)
		found = lappend(found, consumer_of_row(consumers, row));
	systable_endscan(scan);
	table_close(consumers, AccessShareLock);
	return found;
}

Consumer *
consumer_find(Oid table, const char *name, Snapshot snapshot)
{
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], COLUMN_TABLE + 1, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	ScanKeyInit(&keys[1], COLUMN_NAME + 1, BTEqualStrategyNumber, F_TEXTEQ,
				CStringGetTextDatum(name));

	List *found = read_consumers(snapshot, keys, lengthof(keys));

	return found != NIL ? linitial(found) : NULL;
}

List *
consumers_list(Snapshot snapshot)
{
	return read_consumers(snapshot, NULL, 0);
}

void
consumer_save(const Consumer *consumer)
{
	Relation consumers = open_consumers(RowExclusiveLock);
	Datum values[COLUMN_COUNT] = {ObjectIdGetDatum(consumer->table),
								  CStringGetTextDatum(consumer->name),
								  ObjectIdGetDatum(consumer->owner)};
	bool nulls[COLUMN_COUNT] = {false};
	ItemPointerData old = consumer->row;

	for (int column = COLUMN_LOCATION; column < COLUMN_COUNT; column++)
		nulls[column] = consumer->cursor.count == 0;
	if (consumer->cursor.count > 0)
	{
		values[COLUMN_LOCATION] = CStringGetTextDatum(consumer->location);
		values[COLUMN_CURSOR] = CStringGetTextDatum(cursor_format(&consumer->cursor));
		values[COLUMN_INSTANT] = CStringGetTextDatum(consumer->instant.text);
		values[COLUMN_ADVANCED_AT] = TimestampTzGetDatum(consumer->advanced_at);
	}

	HeapTuple row = heap_form_tuple(RelationGetDescr(consumers), values, nulls);

	if (ItemPointerIsValid(&old))
		CatalogTupleUpdate(consumers, &old, row);
	else
		CatalogTupleInsert(consumers, row);
	table_close(consumers, NoLock);
}

void
consumer_delete(const Consumer *consumer)
{
	Relation consumers = open_consumers(RowExclusiveLock);
	ItemPointerData row = consumer->row;

	CatalogTupleDelete(consumers, &row);
	table_close(consumers, NoLock);
}

void
consumers_forget_table(Oid table)
{
	/* DROP EXTENSION may have reached our table or its index first. */
	Oid relid = get_relname_relid(CONSUMERS, get_namespace_oid(INTERNAL_SCHEMA, true));
	ScanKeyData key;

	if (!OidIsValid(relid))
		return;
	ScanKeyInit(&key, COLUMN_TABLE + 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));

	Relation consumers = table_open(relid, RowExclusiveLock);
	SysScanDesc scan = systable_beginscan(consumers, InvalidOid, false, SnapshotSelf, 1, &key);

	for (HeapTuple row; (row = systable_getnext(scan)) != NULL;)
		CatalogTupleDelete(consumers, &row->t_self);
	systable_endscan(scan);
	table_close(consumers, NoLock);
}

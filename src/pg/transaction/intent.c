/* Commit intents. The table is reached directly, since users have no rights on it. */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/hash.h"
#include "pg/catalog/hudi_table.h"
#include "pg/catalog/location.h"
#include "pg/transaction/fence.h"
#include "pg/transaction/intent.h"

enum
{
	INTENT_LOCATION_HASH = 1,
	INTENT_INSTANT,
	INTENT_LOCATION,
	INTENT_RELATION,
	INTENT_COLUMNS = INTENT_RELATION
};

typedef struct IntentScan
{
	Relation table;
	SysScanDesc scan;
	const char *location; /* NULL for all */
	HeapTuple tuple;
} IntentScan;

CommitOwner
current_commit_owner(void)
{
	return (CommitOwner){GetSystemIdentifier(), MyDatabaseId,
						 U64FromFullTransactionId(GetTopFullTransactionId())};
}

bool
owner_is_this_cluster(const CommitOwner *owner)
{
	return owner->cluster == GetSystemIdentifier();
}

bool
owner_is_this_database(const CommitOwner *owner)
{
	return owner_is_this_cluster(owner) && owner->database == MyDatabaseId;
}

static Datum
location_hash(const char *location)
{
	return Int64GetDatum((int64) hash_slice(slice_of_text(location), 0));
}

static IntentScan
begin_scan(const char *location, Snapshot snapshot, LOCKMODE lock)
{
	IntentScan intents = {.table = table_open(internal_relation("commit_intents"), lock),
						  .location = location != NULL ? location_recorded_form(location) : NULL};
	ScanKeyData key;

	if (location == NULL)
		intents.scan = systable_beginscan(intents.table, InvalidOid, false, snapshot, 0, NULL);
	else
	{
		ScanKeyInit(&key, INTENT_LOCATION_HASH, BTEqualStrategyNumber, F_INT8EQ,
					location_hash(intents.location));
		intents.scan = systable_beginscan(
			intents.table, internal_relation("commit_intents_location"), true, snapshot, 1, &key);
	}
	return intents;
}

static Datum
intent_value(const IntentScan *intents, AttrNumber column)
{
	bool is_null;

	return heap_getattr(intents->tuple, column, RelationGetDescr(intents->table), &is_null);
}

static char *
intent_text(const IntentScan *intents, AttrNumber column)
{
	return TextDatumGetCString(intent_value(intents, column));
}

static bool
next_intent(IntentScan *intents)
{
	while ((intents->tuple = systable_getnext(intents->scan)) != NULL)
		if (intents->location == NULL ||
			strcmp(intent_text(intents, INTENT_LOCATION), intents->location) == 0)
			return true;
	return false;
}

static void
end_scan(IntentScan *intents, LOCKMODE release)
{
	systable_endscan(intents->scan);
	table_close(intents->table, release);
}

static void
forget_intents(const char *location, InstantTime kept_from)
{
	IntentScan intents = begin_scan(location, SnapshotSelf, RowExclusiveLock);

	while (next_intent(&intents))
		if (!instant_is_set(kept_from) ||
			strcmp(intent_text(&intents, INTENT_INSTANT), kept_from.text) < 0)
			CatalogTupleDelete(intents.table, &intents.tuple->t_self);
	end_scan(&intents, NoLock);
}

void
intent_record(const char *location, Oid relation, InstantTime time, InstantTime kept_from)
{
	const char *recorded = location_recorded_form(location);
	Datum values[INTENT_COLUMNS] = {location_hash(recorded), CStringGetTextDatum(time.text),
									CStringGetTextDatum(recorded), ObjectIdGetDatum(relation)};
	bool nulls[INTENT_COLUMNS] = {false};

	/* Writing a table that has a TOAST table takes a snapshot, and at commit none is left. */
	Snapshot snapshot = RegisterSnapshot(GetNonHistoricCatalogSnapshot(RelationRelationId));

	fence_require_still_open(location);
	forget_intents(location, kept_from);

	Relation table = table_open(internal_relation("commit_intents"), RowExclusiveLock);

	internal_table_require_columns(table, INTENT_COLUMNS);
	CatalogTupleInsert(table, heap_form_tuple(RelationGetDescr(table), values, nulls));
	table_close(table, NoLock);
	UnregisterSnapshot(snapshot);

	/* The instant is published next, and must not outlive a commit record that a crash loses. */
	ForceSyncCommit();
}

bool
intent_is_visible(const CommitOwner *owner, InstantTime time, Snapshot snapshot)
{
	/* Not by location, which differs if the folder has been moved or is reached another way. */
	IntentScan intents = begin_scan(NULL, snapshot, AccessShareLock);
	bool found = false;

	while (!found && next_intent(&intents))
		found = HeapTupleHeaderGetRawXmin(intents.tuple->t_data) ==
					(TransactionId) owner->transaction &&
				strcmp(intent_text(&intents, INTENT_INSTANT), time.text) == 0;
	end_scan(&intents, AccessShareLock);
	return found;
}

bool
commit_is_of_copy(const CommitOwner *owner, InstantTime time)
{
	/* The snapshot keeps a later commit's deletion of the intent from taking effect. */
	return owner_is_this_database(owner) && !RecoveryInProgress() &&
		   !intent_is_visible(owner, time, SnapshotAny);
}

/* Declaring the table anew is how a user accepts the folder as it is. */
static bool
relation_remains(const IntentScan *intents)
{
	return SearchSysCacheExists1(RELOID, intent_value(intents, INTENT_RELATION));
}

InstantTime
intent_last_instant(const char *location)
{
	/* DROP EXTENSION may reach the intents before it reaches a table. */
	if (!OidIsValid(
			get_relname_relid("commit_intents_location", get_namespace_oid(INTERNAL_SCHEMA, true))))
		return (InstantTime){0};

	IntentScan intents = begin_scan(location, SnapshotSelf, AccessShareLock);
	InstantTime last = {0};
	InstantTime time;

	while (next_intent(&intents))
		if (relation_remains(&intents) &&
			instant_parse(slice_of_text(intent_text(&intents, INTENT_INSTANT)), &time))
			last = instant_later(last, time);
	end_scan(&intents, AccessShareLock);
	return last;
}

void
intent_require_found(const char *location, InstantTime found, Snapshot snapshot)
{
	IntentScan intents = begin_scan(location, snapshot, AccessShareLock);

	while (next_intent(&intents))
	{
		const char *instant = intent_text(&intents, INTENT_INSTANT);

		if (strcmp(instant, found.text) > 0 && relation_remains(&intents))
			ereport(
				ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("Hudi table \"%s\" lacks commit %s, which this database has made", location,
					   instant),
				errhint("Restore the table's folder. To accept it as it is, declare the table "
						"anew; see \"A folder that is older than the database\" in the manual."));
	}
	end_scan(&intents, AccessShareLock);
}

bool
intent_is_hidden_among(const char *location, const CommittedWrites *writes, Snapshot snapshot)
{
	/* Deleted intents too, which the snapshot keeps from being removed if they are newer than it.
	 */
	IntentScan intents = begin_scan(location, SnapshotAny, AccessShareLock);
	bool found = false;

	while (!found && next_intent(&intents))
	{
		TransactionId writer = HeapTupleHeaderGetXmin(intents.tuple->t_data);
		InstantTime time;

		found = TransactionIdIsNormal(writer) && XidInMVCCSnapshot(writer, snapshot) &&
				instant_parse(slice_of_text(intent_text(&intents, INTENT_INSTANT)), &time) &&
				instant_compare(time, writes->archived_before) < 0 &&
				write_is_committed(writes, time) && TransactionIdDidCommit(writer);
	}
	end_scan(&intents, AccessShareLock);
	return found;
}

List *
intent_locations(void)
{
	IntentScan intents = begin_scan(NULL, SnapshotSelf, AccessShareLock);
	List *locations = NIL;

	while (next_intent(&intents))
		locations = lappend(locations,
							location_from_data_directory(intent_text(&intents, INTENT_LOCATION)));
	end_scan(&intents, AccessShareLock);
	return locations;
}

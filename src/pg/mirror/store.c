/* Stored mirrors. The table is reached directly, since users have no rights on it. */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/pg_lsn.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/timestamp.h"

#include "pg/catalog/hudi_table.h"
#include "pg/compat.h"
#include "pg/mirror/store.h"

#define MIRRORS "mirrors"

/* Valid, so that the mirror still counts as remote, but among the OIDs that no server is given. */
#define LOST_SERVER ((Oid) 1)

/* The last field of an advisory lock's tag. The SQL functions use 1 and 2. */
#define MIRROR_LOCK_SPACE 0x484D

enum
{
	COLUMN_TARGET,
	COLUMN_DATABASE,
	COLUMN_SLOT,
	COLUMN_SERVER,
	COLUMN_CONNECTS_AS,
	COLUMN_PUBLICATION,
	COLUMN_STATE,
	COLUMN_EPOCH,
	COLUMN_APPLIED,
	COLUMN_APPLIED_AS_OF,
	COLUMN_ERROR,
	COLUMN_REMEDY,
	COLUMN_ERROR_AT,
	COLUMN_DEFINITION,
	COLUMN_CLUSTER,
	COLUMN_SERVER_NAME,
	COLUMN_COUNT
};

static const char *const state_names[] = {[MIRROR_COPYING] = "copying",
										  [MIRROR_STREAMING] = "streaming",
										  [MIRROR_PAUSED] = "paused",
										  [MIRROR_STOPPED] = "stopped",
										  [MIRROR_DETACHED] = "detached"};

typedef struct MirrorScan
{
	Relation table; /* NULL if the extension is gone */
	SysScanDesc scan;
	HeapTuple row;
	Datum values[COLUMN_COUNT];
	bool nulls[COLUMN_COUNT];
} MirrorScan;

const char *
mirror_state_name(MirrorState state)
{
	return state_names[state];
}

/* DROP EXTENSION may have reached the table or its index first. */
static Oid
relation_if_any(const char *name)
{
	return get_relname_relid(name, get_namespace_oid(INTERNAL_SCHEMA, true));
}

static void
begin_scan(MirrorScan *mirrors, Oid target, LOCKMODE lock)
{
	Oid table = relation_if_any(MIRRORS);
	ScanKeyData key;

	*mirrors = (MirrorScan){.table = OidIsValid(table) ? try_table_open(table, lock) : NULL};
	if (mirrors->table == NULL)
		return;
	internal_table_require_columns(mirrors->table, COLUMN_COUNT);

	Oid index = relation_if_any(MIRRORS "_pkey");

	ScanKeyInit(&key, COLUMN_TARGET + 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(target));
	mirrors->scan =
		systable_beginscan(mirrors->table, index, OidIsValid(index) && OidIsValid(target), NULL,
						   OidIsValid(target) ? 1 : 0, &key);
}

/* A database that was made from a template has the rows of the original, and no mirrors. */
static bool
next_row(MirrorScan *mirrors)
{
	while (mirrors->table != NULL && (mirrors->row = systable_getnext(mirrors->scan)) != NULL)
	{
		heap_deform_tuple(mirrors->row, RelationGetDescr(mirrors->table), mirrors->values,
						  mirrors->nulls);
		if (DatumGetObjectId(mirrors->values[COLUMN_DATABASE]) == MyDatabaseId)
			return true;
	}
	return false;
}

static void
end_scan(MirrorScan *mirrors, LOCKMODE release)
{
	if (mirrors->table == NULL)
		return;
	systable_endscan(mirrors->scan);
	table_close(mirrors->table, release);
}

static char *
text_in(const MirrorScan *mirrors, int column)
{
	return mirrors->nulls[column] ? NULL : TextDatumGetCString(mirrors->values[column]);
}

static MirrorState
state_named(const char *name)
{
	for (size_t state = 0; state < lengthof(state_names); state++)
		if (strcmp(name, state_names[state]) == 0)
			return (MirrorState) state;
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("unknown state of a mirror: %s", name));
}

/* pg_upgrade gives servers new OIDs, so the stored one may be another's by now. */
static Oid
server_in(const MirrorScan *mirrors)
{
	Oid stored = DatumGetObjectId(mirrors->values[COLUMN_SERVER]);

	if (!OidIsValid(stored) ||
		DatumGetUInt64(mirrors->values[COLUMN_CLUSTER]) == GetSystemIdentifier())
		return stored;

	const char *name = text_in(mirrors, COLUMN_SERVER_NAME);
	Oid named = name != NULL ? get_foreign_server_oid(name, true) : InvalidOid;

	return OidIsValid(named) ? named : LOST_SERVER;
}

/* A null reads as zero. */
static Mirror *
read_mirror(const MirrorScan *mirrors)
{
	Mirror *mirror = palloc(sizeof(Mirror));
	const Datum *values = mirrors->values;

	*mirror = (Mirror){.target = DatumGetObjectId(values[COLUMN_TARGET]),
					   .slot = TextDatumGetCString(values[COLUMN_SLOT]),
					   .server = server_in(mirrors),
					   .connects_as = DatumGetObjectId(values[COLUMN_CONNECTS_AS]),
					   .publication = text_in(mirrors, COLUMN_PUBLICATION),
					   .state = state_named(TextDatumGetCString(values[COLUMN_STATE])),
					   .epoch = DatumGetInt64(values[COLUMN_EPOCH]),
					   .definition = TextDatumGetCString(values[COLUMN_DEFINITION]),
					   .applied = DatumGetLSN(values[COLUMN_APPLIED]),
					   .applied_as_of = DatumGetTimestampTz(values[COLUMN_APPLIED_AS_OF]),
					   .error = text_in(mirrors, COLUMN_ERROR),
					   .remedy = text_in(mirrors, COLUMN_REMEDY),
					   .error_at = DatumGetTimestampTz(values[COLUMN_ERROR_AT])};
	return mirror;
}

Mirror *
mirror_find(Oid target)
{
	MirrorScan mirrors;

	begin_scan(&mirrors, target, AccessShareLock);

	Mirror *found = OidIsValid(target) && next_row(&mirrors) ? read_mirror(&mirrors) : NULL;

	end_scan(&mirrors, AccessShareLock);
	return found;
}

bool
mirror_exists(Oid target)
{
	MirrorScan mirrors;

	begin_scan(&mirrors, target, AccessShareLock);

	bool exists = next_row(&mirrors);

	end_scan(&mirrors, AccessShareLock);
	return exists;
}

List *
mirrors_list(const char *slot)
{
	MirrorScan mirrors;
	List *found = NIL;

	for (begin_scan(&mirrors, InvalidOid, AccessShareLock); next_row(&mirrors);)
		if (slot == NULL || strcmp(TextDatumGetCString(mirrors.values[COLUMN_SLOT]), slot) == 0)
			found = lappend(found, read_mirror(&mirrors));
	end_scan(&mirrors, AccessShareLock);
	return found;
}

static LOCKTAG
lock_tag(Oid target)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, 0, target, MIRROR_LOCK_SPACE);
	return tag;
}

bool
mirror_lock(Oid target, bool waits)
{
	LOCKTAG tag = lock_tag(target);

	return LockAcquire(&tag, ExclusiveLock, false, !waits) != LOCKACQUIRE_NOT_AVAIL;
}

bool
mirror_is_locked_here(Oid target)
{
	LOCKTAG tag = lock_tag(target);

	return LockHeldByMe(&tag, ExclusiveLock, false);
}

bool
mirror_is_visible(Oid target)
{
	bool is_gone = false;

	return pg_class_aclcheck_ext(target, GetUserId(), ACL_SELECT, &is_gone) == ACLCHECK_OK ||
		   (!is_gone && object_ownercheck(RelationRelationId, target, GetUserId()));
}

const char *
mirror_visible_error(const Mirror *mirror)
{
	return mirror->error != NULL &&
				   check_enable_rls(mirror->target, InvalidOid, true) == RLS_ENABLED
			   ? "<insufficient privilege>"
			   : mirror->error;
}

Mirror *
mirror_reclaim(const Mirror *known, bool waits)
{
	Mirror *mirror = mirror_lock(known->target, waits) ? mirror_find(known->target) : NULL;

	return mirror != NULL && mirror->epoch == known->epoch ? mirror : NULL;
}

void
mirror_change_state(Mirror *mirror, MirrorState state)
{
	if (state == MIRROR_COPYING || state == MIRROR_DETACHED)
		mirror->applied = InvalidXLogRecPtr;
	mirror->state = state;
	mirror->epoch++;
	mirror->error = mirror->remedy = NULL;
}

static Datum
text_or_zero(const char *text)
{
	return text != NULL ? CStringGetTextDatum(text) : (Datum) 0;
}

void
mirror_save(const Mirror *mirror)
{
	const ForeignServer *server = GetForeignServerExtended(mirror->server, FSV_MISSING_OK);
	MirrorScan mirrors;
	bool nulls[COLUMN_COUNT];
	Datum values[COLUMN_COUNT] = {
		[COLUMN_TARGET] = ObjectIdGetDatum(mirror->target),
		[COLUMN_DATABASE] = ObjectIdGetDatum(MyDatabaseId),
		[COLUMN_SLOT] = CStringGetTextDatum(mirror->slot),
		[COLUMN_SERVER] = ObjectIdGetDatum(mirror->server),
		[COLUMN_CONNECTS_AS] = ObjectIdGetDatum(mirror->connects_as),
		[COLUMN_PUBLICATION] = text_or_zero(mirror->publication),
		[COLUMN_STATE] = CStringGetTextDatum(state_names[mirror->state]),
		[COLUMN_EPOCH] = Int64GetDatum(mirror->epoch),
		[COLUMN_APPLIED] = LSNGetDatum(mirror->applied),
		[COLUMN_APPLIED_AS_OF] = TimestampTzGetDatum(mirror->applied_as_of),
		[COLUMN_ERROR] = text_or_zero(mirror->error),
		[COLUMN_REMEDY] = text_or_zero(mirror->remedy),
		[COLUMN_ERROR_AT] = TimestampTzGetDatum(mirror->error != NULL ? mirror->error_at : 0),
		[COLUMN_DEFINITION] = CStringGetTextDatum(mirror->definition),
		[COLUMN_CLUSTER] = UInt64GetDatum(GetSystemIdentifier()),
		[COLUMN_SERVER_NAME] = text_or_zero(server != NULL ? server->servername : NULL)};

	for (int column = 0; column < COLUMN_COUNT; column++)
		nulls[column] = values[column] == (Datum) 0;
	(void) internal_relation(MIRRORS);
	begin_scan(&mirrors, mirror->target, RowExclusiveLock);

	bool exists = next_row(&mirrors);

	/* Given the old pointer, a long definition is not written again with every position. */
	if (exists &&
		strcmp(TextDatumGetCString(mirrors.values[COLUMN_DEFINITION]), mirror->definition) == 0)
		values[COLUMN_DEFINITION] = mirrors.values[COLUMN_DEFINITION];

	HeapTuple row = heap_form_tuple(RelationGetDescr(mirrors.table), values, nulls);

	if (exists)
		CatalogTupleUpdate(mirrors.table, &mirrors.row->t_self, row);
	else
		CatalogTupleInsert(mirrors.table, row);
	end_scan(&mirrors, NoLock);
	CommandCounterIncrement();

	/* The slot is confirmed, or dropped, on the strength of this row. */
	ForceSyncCommit();
}

char *
mirror_delete(Oid target)
{
	MirrorScan mirrors;
	char *slot = NULL;

	if (!mirror_exists(target))
		return NULL;
	(void) mirror_lock(target, true);
	begin_scan(&mirrors, target, RowExclusiveLock);
	if (next_row(&mirrors))
	{
		slot = text_in(&mirrors, COLUMN_SLOT);
		CatalogTupleDelete(mirrors.table, &mirrors.row->t_self);
	}
	end_scan(&mirrors, NoLock);
	CommandCounterIncrement();
	ForceSyncCommit();
	return slot;
}

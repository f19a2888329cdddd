/* CALL hudi_take_over(). */
#include "postgres.h"

#include "access/table.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "pg/transaction/inheritance.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/rel.h"

#include "pg/catalog/hudi_table.h"
#include "pg/catalog/listing.h"
#include "pg/catalog/location.h"
#include "pg/mirror/mirror.h"
#include "pg/module.h"
#include "pg/services/keeper.h"
#include "pg/services/table_events.h"
#include "pg/transaction/fence.h"
#include "pg/transaction/intent.h"
#include "pg/transaction/recovery.h"
#include "pg/transaction/server_identity.h"

/* A writer that keeps the lock for longer has done the recovery itself. */
#define PATIENCE_MILLISECONDS 1000

PG_FUNCTION_INFO_V1(hudi_take_over);
PG_FUNCTION_INFO_V1(hudi_take_over_all);

static void
claim(const char *location)
{
	InstantTime unknown = fence_unknown_commit(location);
	InstantTime made = intent_last_instant(location);

	fence_claim(location);
	if (instant_is_set(unknown))
		ereport(WARNING,
				errmsg("the Hudi table at \"%s\" has commits up to %s that this server never made",
					   location, unknown.text),
				instant_is_set(made)
					? errdetail("The last commit of this database is %s.", made.text)
					: errdetail("This database has made no commit to it."),
				errhint("They stay, unless you undo them with hudi_savepoint and hudi_restore."));
}

Datum
hudi_take_over(PG_FUNCTION_ARGS)
{
	Relation relation = hudi_table_open_argument(fcinfo, AccessShareLock);
	const char *location = table_options_of(RelationGetRelid(relation), true)->location;

	inherit_markers(location, user_table_of(RelationGetRelid(relation)));
	claim(location);
	(void) recover_idle_location(location, PATIENCE_MILLISECONDS);
	workers_hear_of_options(user_table_of(RelationGetRelid(relation)), false);
	mirrors_notify_all_at_commit();
	table_close(relation, NoLock);
	PG_RETURN_VOID();
}

/* Those that the original may be changing. A folder that it only reads is not written to. */
static List *
locations_in_use(void)
{
	List *locations = NIL;
	ListCell *cell;

	foreach(cell, intent_locations())
		if (location_connect_by_table(lfirst(cell)))
			locations = list_append_unique(locations, makeString(lfirst(cell)));
	foreach(cell, hudi_tables_of_database())
	{
		LockRelationOid(lfirst_oid(cell), AccessShareLock);

		Oid foreign_relid = hudi_foreign_table_of(lfirst_oid(cell));

		if (!OidIsValid(foreign_relid))
			continue;

		char *location = table_location_of(foreign_relid);

		inherit_markers(location, user_table_of(foreign_relid));
		if (keeper_of(location).database == MyDatabaseId || fence_exists(location))
			locations = list_append_unique(locations, makeString(location));
		workers_hear_of_options(lfirst_oid(cell), false);
	}
	return locations;
}

Datum
hudi_take_over_all(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	PreventCommandIfReadOnly("hudi_take_over()");
	if (!superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be superuser to take over every Hudi table"),
				errhint("A table's owner can give it as the argument."));

	location_confine_to_roots();

	List *locations = locations_in_use();

	/* All are claimed first, so that one that cannot be recovered holds back no other. */
	foreach(cell, locations)
		if (table_config_exists(strVal(lfirst(cell))))
			claim(strVal(lfirst(cell)));
	server_succeed_original();
	foreach(cell, locations)
		(void) recover_idle_location(strVal(lfirst(cell)), PATIENCE_MILLISECONDS);
	mirrors_notify_all_at_commit();
	PG_RETURN_VOID();
}

/* Following a drop, by whatever route it reaches a Hudi table. */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "foreign/foreign.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "pg/catalog/options.h"
#include "pg/ddl/drop.h"
#include "pg/ddl/files.h"
#include "pg/ddl/guards.h"
#include "pg/ddl/utility.h"
#include "pg/feed/consumer_store.h"
#include "pg/mirror/mirror.h"
#include "pg/services/keeper.h"
#include "pg/services/yielding.h"

static object_access_hook_type next_hook;

/*
 * Columns that a cascade has reached, as ObjectAddresses. They cannot be refused on the spot,
 * because their whole table may follow. What a failed statement leaves here does no harm.
 */
static List *lost_columns;

static void
note_lost_column(Oid relid, int attribute)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
	ObjectAddress *column = palloc(sizeof(ObjectAddress));

	ObjectAddressSubSet(*column, RelationRelationId, relid, attribute);
	lost_columns = lappend(lost_columns, column);
	MemoryContextSwitchTo(previous);
}

void
drop_refuse_lost_columns(void)
{
	while (lost_columns != NIL)
	{
		ObjectAddress column = *(ObjectAddress *) llast(lost_columns);

		pfree(llast(lost_columns));
		lost_columns = list_delete_last(lost_columns);

		const char *table_name = get_rel_name(column.objectId);
		HeapTuple live = SearchSysCacheCopyAttNum(column.objectId, (int16) column.objectSubId);

		if (table_name != NULL && live == NULL)
			refuse_for_table(table_name, "dropping a column by CASCADE",
							 "Use ALTER TABLE ... DROP COLUMN first.");
	}
}

void
drop_forget_lost_columns(void)
{
	list_free_deep(lost_columns);
	lost_columns = NIL;
}

static void
drop_foreign_table(Oid relid)
{
	consumers_forget_table(user_table_of(relid));
	mirror_forget_target(user_table_of(relid));

	if (is_plain_parquet_table(relid) ||
		options_get(options_normalize(GetForeignTable(relid)->options), "location") == NULL)
		return;

	const char *location = table_location_of(relid);

	if (keeper_is(keeper_of(location), user_table_of(relid)))
		workers_keep_out(location);

	/* A restore with --clean is about to declare the table again, and its dump has no rows. */
	if (!utility_is_restoring())
		files_drop(location, user_table_of(relid));
}

static void
on_object_access(ObjectAccessType access, Oid catalog, Oid object, int sub_id, void *arg)
{
	if (next_hook != NULL)
		next_hook(access, catalog, object, sub_id, arg);
	if (access != OAT_DROP || catalog != RelationRelationId)
		return;
	if (sub_id != 0 && OidIsValid(hudi_foreign_table_of(object)))
		note_lost_column(object, sub_id);
	else if (sub_id == 0 && is_hudi_foreign_table(object))
		drop_foreign_table(object);
}

void
drop_init(void)
{
	next_hook = object_access_hook;
	object_access_hook = on_object_access;
}

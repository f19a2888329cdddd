/* The keeper of a folder. */
#include "postgres.h"

#include "access/xlog.h"
#include "foreign/foreign.h"
#include "miscadmin.h"

#include "base/scratch.h"
#include "hudi/config/properties.h"
#include "pg/catalog/options.h"
#include "pg/marker.h"
#include "pg/services/keeper.h"
#include "storage/storage.h"

#define MARKER OWN_FOLDER "/keeper"
#define MARKER_VERSION "1"

/* It has the same keys but the last, and names the creator of a table that predates keepers. */
#define OWNER_MARKER OWN_FOLDER "/owner"

typedef struct Marker
{
	const char *location;
	Keeper keeper;
} Marker;

static Oid
oid_value(const Properties *properties, const char *key)
{
	const char *found = properties_get(properties, key);

	return found != NULL ? atooid(found) : InvalidOid;
}

static void
read_marker(MemPool *pool, void *arg)
{
	Marker *marker = arg;
	Slice text;
	Properties properties;
	bool has_keeper =
		storage_read_file(pool, pool_printf(pool, "%s/" MARKER, marker->location), &text);

	if (!has_keeper &&
		!storage_read_file(pool, pool_printf(pool, "%s/" OWNER_MARKER, marker->location), &text))
		return;
	if (properties_parse(pool, text, &properties) &&
		marker_says(&properties, "version", MARKER_VERSION) &&
		marker_says(&properties, "system_identifier",
					pool_printf(pool, UINT64_FORMAT, GetSystemIdentifier())))
		marker->keeper =
			(Keeper){.database = oid_value(&properties, "database"),
					 .table = oid_value(&properties, "relation"),
					 .is_creator = !has_keeper || marker_says(&properties, "creator", "true")};
	marker->keeper.is_elsewhere = marker->keeper.database != MyDatabaseId;
}

static void
try_to_read_marker(void *marker)
{
	with_scratch_pool(read_marker, marker);
}

Keeper
keeper_of(const char *location)
{
	Marker marker = {.location = location};
	Failure failure;

	(void) attempt(try_to_read_marker, &marker, &failure);
	return marker.keeper;
}

bool
keeper_is(Keeper keeper, Oid table)
{
	return keeper.database == MyDatabaseId && keeper.table == table;
}

static void
write_marker(MemPool *pool, void *arg)
{
	const Marker *marker = arg;

	marker_replace(pool, pool_printf(pool, "%s/" MARKER, marker->location),
				   pool_printf(pool,
							   "version=" MARKER_VERSION "\nsystem_identifier=" UINT64_FORMAT
							   "\ndatabase=%u\nrelation=%u\ncreator=%s\n",
							   GetSystemIdentifier(), marker->keeper.database, marker->keeper.table,
							   marker->keeper.is_creator ? "true" : "false"));
}

void
keeper_appoint(const char *location, Oid table, bool is_creator)
{
	with_scratch_pool(write_marker, &(Marker){location, {MyDatabaseId, table, is_creator, false}});
}

static const TableOptions *
declared_options(Oid table)
{
	return &options_parse(GetForeignTable(hudi_foreign_table_of(table))->options)->table;
}

bool
services_option_is_on(Oid table)
{
	const TableOptions *options = declared_options(table);

	return options->has_services_option && options->runs_services;
}

const char *
services_off_reason(Oid table, const char *location)
{
	const TableOptions *options = declared_options(table);
	Keeper keeper = keeper_of(location);

	if (options->has_services_option && !options->runs_services)
		return "the option services is off";
	if (keeper_is(keeper, table) && (options->has_services_option || keeper.is_creator))
		return NULL;
	return options->has_services_option ? "the option services has to be set again"
										: "the option services has not been set";
}

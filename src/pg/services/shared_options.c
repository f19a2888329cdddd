/* The options that count for a folder, which several relations may share. */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "catalog/pg_foreign_table.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/catalog/location.h"
#include "pg/catalog/recent_locations.h"
#include "pg/services/shared_options.h"

/* NULL unless the row is that of a Hudi table at the location. */
static const TableOptions *
options_at(const char *location, Relation catalog, HeapTuple row)
{
	Oid server = ((Form_pg_foreign_table) GETSTRUCT(row))->ftserver;
	bool is_null;
	Datum stored =
		heap_getattr(row, Anum_pg_foreign_table_ftoptions, RelationGetDescr(catalog), &is_null);

	if (is_null || !is_hudi_server(server))
		return NULL;

	DeclaredOptions *declared = options_parse(untransformRelOptions(stored));

	if (declared->location == NULL || declared->table.is_plain_parquet)
		return NULL;

	const char *path = location_resolve(server, declared->location).path;

	recent_location_note(((Form_pg_foreign_table) GETSTRUCT(row))->ftrelid, path);
	return strcmp(path, location) == 0 ? &declared->table : NULL;
}

static void
add_committed_options(SharedOptions *shared, ServiceMode mode)
{
	/* As of its first command, a transaction sees none of its own changes. */
	PushCopiedSnapshot(GetLatestSnapshot());
	GetActiveSnapshot()->curcid = FirstCommandId;

	Relation catalog = table_open(ForeignTableRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, GetActiveSnapshot(), 0, NULL);
	Retention *most = &shared->retention;

	recent_locations_expire();
	for (HeapTuple row; (row = systable_getnext(scan)) != NULL;)
	{
		Oid relid = ((Form_pg_foreign_table) GETSTRUCT(row))->ftrelid;

		if (mode != SERVICE_NOW && recent_location_differs(relid, shared->location))
			continue;

		const TableOptions *options = options_at(shared->location, catalog, row);

		if (options == NULL)
			continue;
		most->commits = Max(most->commits, options->retention.commits);
		most->milliseconds = Max(most->milliseconds, options->retention.milliseconds);
		most->consumer_milliseconds =
			Max(most->consumer_milliseconds, options->retention.consumer_milliseconds);
		if (relid != shared->relid)
			continue;
		shared->is_committed = true;
		if (shared->metadata_policy != options->metadata_policy)
			shared->metadata_policy = METADATA_KEEP;
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	PopActiveSnapshot();
}

SharedOptions
shared_options_of(const ServiceTable *table, ServiceMode mode)
{
	const TableOptions *options = table->options;
	SharedOptions shared = {table->relid, options->location, options->retention,
							options->metadata_policy, false};

	add_committed_options(&shared, mode);
	return shared;
}

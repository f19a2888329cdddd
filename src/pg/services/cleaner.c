/* Cleaning a table, with regard to all that this cluster may still read. */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xlog.h"
#include "catalog/pg_foreign_table.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "engine/feed/erasure.h"
#include "pg/bridge.h"
#include "pg/catalog/location.h"
#include "pg/catalog/options.h"
#include "pg/catalog/recent_locations.h"
#include "pg/ddl/claim.h"
#include "pg/feed/consumer_needs.h"
#include "pg/module.h"
#include "pg/services/cleaner.h"
#include "pg/services/eraser.h"
#include "pg/services/pins.h"
#include "pg/services/rewriter.h"
#include "pg/transaction/location_lock.h"

static int clean_after_commits;

/* The most cautious of the options of the relations at one location. */
typedef struct SharedOptions
{
	Oid relid;
	const char *location;
	Retention retention;
	MetadataPolicy metadata_policy; /* the relation's own choice, once that has committed */
	bool is_committed;              /* whether the relation is */
} SharedOptions;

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

void
refuse_copy(const char *location, const char *verb)
{
	Oid owner = files_claiming_database(location);
	const char *name = OidIsValid(owner) && owner != MyDatabaseId ? get_database_name(owner) : NULL;

	if (name != NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot %s the Hudi table at \"%s\", which belongs to database \"%s\"", verb,
					   location, name),
				errhint("Do it there."));
}

void
keep_for_snapshots(CleanHorizon *horizon)
{
	TransactionId xmin;
	TransactionId catalog_xmin;

	GetReplicationHorizons(&xmin, &catalog_xmin);

	uint64 next = U64FromFullTransactionId(ReadNextFullTransactionId());

	horizon_keep_for_snapshots(horizon, GetSystemIdentifier(),
							   next - (uint32) ((uint32) next - xmin), next);
}

static void
warn_of_passed(const CleanHorizon *horizon, List *consumers, const CleanResult *result)
{
	ListCell *cell;

	foreach(cell, consumers)
	{
		const ConsumerNeed *consumer = lfirst(cell);

		if (horizon_is_reached(horizon, &consumer->cursor, result->was_reached) &&
			!horizon_is_reached(horizon, &consumer->cursor, result->reached))
			ereport(
				WARNING,
				errmsg("cleaning Hudi table \"%s\" has given up history that consumer \"%s\" has "
					   "not read",
					   horizon->order.config->location, consumer->name),
				errdetail("That history was older than retain_for_consumers allows."),
				errhint("Reset or drop the consumer."));
	}
}

/*
 * The order matters. What begins after the timeline is read needs nothing that it shows superseded,
 * and a transaction that moves a cursor keeps its pin until the cursor is visible.
 */
static bool
survey_table(MemPool *pool, const ServiceTable *table, ServiceMode mode, CleanerSurvey *survey)
{
	const TableOptions *options = table->options;
	SharedOptions shared = {table->relid, options->location, options->retention,
							options->metadata_policy, false};
	ListCell *cell;

	add_committed_options(&shared, mode);
	if (!shared.is_committed)
		return false;

	const TableConfig *config = table_config_read(pool, options->location);

	*survey = (CleanerSurvey){
		.horizon = horizon_begin(pool, config),
		.request = {.service = {.config = config,
								.role = ROLE_CLEANER,
								.verb = "clean",
								.cluster = GetSystemIdentifier(),
								.lock_folder = options->lock_folder,
								.metadata_policy = shared.metadata_policy},
					.fewest_commits = mode == SERVICE_NOW ? 1 : clean_after_commits}};
	horizon_keep_retained(&survey->horizon, shared.retention);
	keep_for_snapshots(&survey->horizon);
	survey->request.has_readers = pins_apply(&survey->horizon, true);
	survey->consumers = consumer_needs(pool, options->location);
	foreach(cell, survey->consumers)
	{
		CommittedWrites *cursor = &((ConsumerNeed *) lfirst(cell))->cursor;

		*cursor = erasure_carry_over(pool, &survey->horizon.order.history, cursor);
		horizon_keep_for_consumer(&survey->horizon, cursor, shared.retention);
	}
	return true;
}

bool
cleaner_take_turn(const ServiceTable *table, ServiceMode mode, CleanerWork work)
{
	const char *location = table->options->location;

	if (mode != SERVICE_IF_BEGUN)
		refuse_copy(location, "clean");
	if (!location_lock(location, LOCATION_CLEANER, mode == SERVICE_NOW))
		return false;

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "hudi_fdw cleaner", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	MemPool *pool = pool_of_context(context);
	CleanerSurvey survey;

	services_release_dead_claims(pool, location);

	bool has_worked = eraser_resume(pool, table);

	has_worked |= survey_table(pool, table, mode, &survey) && work(pool, &survey, mode);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	location_unlock(location, LOCATION_CLEANER);
	return has_worked;
}

static bool
clean_table(MemPool *pool, CleanerSurvey *survey, ServiceMode mode)
{
	const CleanRequest *request = &survey->request;
	const char *location = request->service.config->location;

	if (mode == SERVICE_IF_BEGUN)
		return clean_finish_interrupted(pool, request, &survey->horizon.order.history.timeline) > 0;

	CleanResult result = clean_run(pool, request, &survey->horizon);

	warn_of_passed(&survey->horizon, survey->consumers, &result);
	if (result.has_emptied_partitions && location_lock(location, LOCATION_COMMITTER, false))
	{
		clean_remove_emptied_partitions(pool, request);
		location_unlock(location, LOCATION_COMMITTER);
	}
	return result.files_removed > 0;
}

bool
cleaner_run(const ServiceTable *table, ServiceMode mode)
{
	return cleaner_take_turn(table, mode, clean_table);
}

void
cleaner_init(void)
{
	DefineCustomIntVariable("hudi_fdw.clean_after_commits",
							"Sets how many commits past their retention make a worker clean.",
							"Fewer are cleaned five minutes after the last clean.",
							&clean_after_commits, 25, 1, INT_MAX, PGC_SUSET, 0, NULL, NULL, NULL);
}

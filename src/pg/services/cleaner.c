/* Cleaning a table, with regard to all that this cluster may still read. */
#include "postgres.h"

#include "access/transam.h"
#include "access/xlog.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "engine/feed/erasure.h"
#include "pg/bridge.h"
#include "pg/ddl/claim.h"
#include "pg/feed/consumer_needs.h"
#include "pg/module.h"
#include "pg/services/cleaner.h"
#include "pg/services/eraser.h"
#include "pg/services/pins.h"
#include "pg/services/rewriter.h"
#include "pg/services/shared_options.h"
#include "pg/transaction/location_lock.h"

static int clean_after_commits;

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
	SharedOptions shared = shared_options_of(table, mode);
	ListCell *cell;

	if (!shared.is_committed)
		return false;

	Service service = service_describe(pool, table, ROLE_CLEANER, "clean");

	service.metadata_policy = shared.metadata_policy;
	*survey = (CleanerSurvey){
		.horizon = horizon_begin(pool, service.config),
		.request = {.service = service,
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

void
cleaner_lock(MemPool *pool, const char *location)
{
	(void) location_lock(location, LOCATION_CLEANER, true);
	services_release_dead_claims(pool, location);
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

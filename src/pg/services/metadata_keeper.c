/* Building and compacting a table's metadata table, in the cleaner's turn. */
#include "postgres.h"

#include "utils/guc.h"

#include "engine/metadata/build.h"
#include "engine/metadata/compaction.h"
#include "hudi/metadata/membership.h"
#include "pg/bridge.h"
#include "pg/module.h"
#include "pg/services/cleaner.h"
#include "pg/services/metadata_keeper.h"
#include "pg/services/rewriter.h"
#include "pg/transaction/location_lock.h"

/* Each is undone only by another engine's work, or by a change of the columns. */
#define MOST_BUILDS 3

static int compact_after_commits;

static size_t
fewest_commits(ServiceMode mode)
{
	return mode == SERVICE_NOW ? 1 : (size_t) compact_after_commits;
}

static bool
build(MemPool *pool, const Service *service, ServiceMode mode)
{
	for (int i = 0; i < (mode == SERVICE_NOW ? MOST_BUILDS : 1); i++)
		if (metadata_build(pool, service))
			return true;
	if (mode == SERVICE_NOW)
		fail_with_hint(SQLSTATE_OBJECT_IN_USE,
					   "Call it again when other engines have finished or undone their work.",
					   "could not build the metadata table of Hudi table \"%s\" while another "
					   "engine changes it",
					   service->config->location);
	return false;
}

static bool
keep_table(MemPool *pool, CleanerSurvey *survey, ServiceMode mode)
{
	Service service = survey->request.service;
	bool has_built = service.metadata_policy == METADATA_CREATE &&
					 !service.config->has_metadata_table && build(pool, &service, mode);

	service.config = table_config_read(pool, service.config->location);
	return (service.metadata_policy != METADATA_DROP &&
			metadata_compact(pool, &service, fewest_commits(mode))) ||
		   has_built;
}

/* Asked without a lock, so that no other service loses its turn to it. */
static bool
may_be_due(const TableOptions *options, ServiceMode mode)
{
	MemPool *pool = pool_create(pool_of_context(CurrentMemoryContext));
	const TableConfig *config = table_config_read(pool, options->location);
	bool is_due = config->has_metadata_table
					  ? metadata_compaction_is_due(pool, config, fewest_commits(mode))
					  : options->metadata_policy == METADATA_CREATE;

	pool_destroy(pool);
	return is_due;
}

/* An interrupted run leaves a plan that any engine can carry out, and drafts for the next run. */
bool
metadata_keeper_run(const ServiceTable *table, ServiceMode mode)
{
	return mode != SERVICE_IF_BEGUN && may_be_due(table->options, mode) &&
		   cleaner_take_turn(table, mode, keep_table);
}

static void
drop_part(const LockedTable *table, void *name)
{
	metadata_part_drop(table->pool, table->config, name);
}

void
metadata_keeper_drop_part(const ServiceTable *table, const char *name)
{
	const char *location = table->options->location;
	MemPool *pool = pool_of_context(CurrentMemoryContext);

	refuse_copy(location, "change");
	cleaner_lock(pool, location);

	Service service = service_describe(pool, table, ROLE_CLEANER, "change");

	service_under_lock(pool, &service, drop_part, (void *) name);
	location_unlock(location, LOCATION_CLEANER);
}

void
metadata_keeper_init(void)
{
	DefineCustomIntVariable("hudi_fdw.compact_metadata_after_commits",
							"Sets how many commits make a worker compact a metadata table.", NULL,
							&compact_after_commits, 10, 1, INT_MAX, PGC_SUSET, 0, NULL, NULL, NULL);
}

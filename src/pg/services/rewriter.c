/* Running a service that writes base files or index states, beside the table's writers. */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "engine/services/restore.h"
#include "pg/bridge.h"
#include "pg/services/rewriter.h"
#include "pg/transaction/location_lock.h"
#include "pg/transaction/recovery.h"
#include "pg/transaction/snapshot.h"

#define PATIENCE_MILLISECONDS 1000

typedef struct Run
{
	MemPool *pool;
	Service service;
} Run;

static void
release_own_claim(MemPool *pool, const char *location, const char *role)
{
	if (service_has_claim(pool, location, role, GetSystemIdentifier()))
		service_release_claim(pool, table_config_read(pool, location), role, GetSystemIdentifier());
}

static void
release_dead_claim(MemPool *pool, const char *location, const char *role, LocationRole lock)
{
	if (!service_has_claim(pool, location, role, GetSystemIdentifier()) ||
		!location_lock(location, lock, false))
		return;
	release_own_claim(pool, location, role);
	location_unlock(location, lock);
}

/* A running restore holds the writer's lock. */
static void
finish_dead_restore(MemPool *pool, const char *location)
{
	if (!restore_is_begun(pool, location, GetSystemIdentifier()) ||
		!location_lock(location, LOCATION_WRITER, false))
		return;
	restore_finish(pool, table_config_read(pool, location), GetSystemIdentifier(), NULL);
	location_unlock(location, LOCATION_WRITER);
}

void
services_release_dead_claims(MemPool *pool, const char *location)
{
	release_dead_claim(pool, location, ROLE_CLEANER, LOCATION_CLEANER);
	release_dead_claim(pool, location, ROLE_REWRITER, LOCATION_REWRITER);
	finish_dead_restore(pool, location);
}

static void
recover(void *arg)
{
	const Run *run = arg;

	release_own_claim(run->pool, run->service.config->location, ROLE_REWRITER);
	(void) service_commits_recover(run->pool, &run->service);
}

/* Writers must not wait for this. What it cannot undo, the next run does. */
static void
undo_after_error(Run *run)
{
	Failure failure;

	location_unlock_if_held(run->service.config->location, LOCATION_WRITER);
	/* One request to cancel can arrive as two signals. */
	HOLD_INTERRUPTS();
	(void) attempt(recover, run, &failure);
	RESUME_INTERRUPTS();
}

bool
rewriter_run(const ServiceTable *table, ServiceMode mode, const char *verb, RewriterWork work,
			 void *arg)
{
	const char *location = table->options->location;

	if (!location_lock(location, LOCATION_REWRITER, mode == SERVICE_NOW))
		return false;

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "hudi_fdw service", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	MemPool *pool = pool_of_context(context);
	MemPool *work_pool = pool_create(pool);
	Run run = {pool, service_describe(pool, table, ROLE_REWRITER, verb)};
	volatile bool has_worked = false;

	services_release_dead_claims(pool, location);
	recover(&run);
	PG_TRY();
	{
		has_worked = work(work_pool, &run.service, arg);
	}
	PG_CATCH();
	{
		pool_destroy(work_pool);
		undo_after_error(&run);
		PG_RE_THROW();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	location_unlock(location, LOCATION_REWRITER);
	pool_return_free_memory();
	return has_worked;
}

TableVersion *
rewriter_lock_head(MemPool *pool, const char *location, bool insists)
{
	/* Under the lock, only the commits that come after this are left to parse. */
	(void) snapshot_newest_version(pool, location, false);
	if (!location_lock_yielding(location, LOCATION_WRITER, insists ? -1 : PATIENCE_MILLISECONDS))
		return NULL;
	recover_location(pool, location, ERROR);
	return snapshot_newest_version(pool, location, false);
}

void
rewriter_unlock_head(const char *location)
{
	location_unlock(location, LOCATION_WRITER);
}

WriteOptions
rewriter_write_options(const TableOptions *options)
{
	return (WriteOptions){.compression = options->compression,
						  .page_rows = options->page_rows,
						  .max_file_size = options->max_file_size,
						  .bloom_columns = options->bloom_columns};
}

/* The copier. Its one transaction replaces the target's rows and sets the mirror's position. */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lock.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/compat.h"
#include "pg/mirror/applier.h"
#include "pg/mirror/copier.h"
#include "pg/mirror/faults.h"
#include "pg/mirror/obstacles.h"
#include "pg/mirror/processes.h"
#include "pg/mirror/session.h"
#include "pg/mirror/source.h"
#include "pg/services/work_queue.h"

#define CHECK_MILLISECONDS 200
#define BATCHES_BEFORE_RETRY 5

PGDLLEXPORT void hudi_copier_main(Datum argument);

typedef struct Copy
{
	Mirror *mirror;
	Applier applier;
	TimestampTz next_check;
} Copy;

Mirror *
next_to_copy(const List *mirrors)
{
	TimestampTz long_ago =
		time_after(-(int64) mirror_settings.batch_milliseconds * BATCHES_BEFORE_RETRY);
	Mirror *next = NULL;
	ListCell *cell;

	foreach(cell, mirrors)
	{
		Mirror *mirror = lfirst(cell);

		if (mirror->state == MIRROR_COPYING && mirror->error_at < long_ago &&
			(next == NULL || mirror->error_at < next->error_at))
			next = mirror;
	}
	return next;
}

static _Noreturn void
give_up(const char *cause)
{
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE), errmsg("%s", cause));
}

static bool
blocks(const LockInstanceData *waiter, LOCKMODE mode)
{
	return DoLockModesConflict(waiter->waitLockMode, mode) &&
		   LockHeldByMe(&waiter->locktag, mode, false);
}

/* All other statements on that table would queue behind it. */
static bool
is_in_the_way_of_ddl(void)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "hudi_fdw locks", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	const LockData *all = GetLockStatusData();
	bool is_in_the_way = false;

	for (const LockInstanceData *at = all->locks; at < all->locks + all->nelements; at++)
		is_in_the_way |= at->waitLockMode != NoLock &&
						 at->locktag.locktag_type == LOCKTAG_RELATION &&
						 (blocks(at, AccessShareLock) || blocks(at, RowExclusiveLock));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return is_in_the_way;
}

static void
take_block(void *arg, StringInfo block)
{
	Copy *copy = arg;

	(void) applier_take(&copy->applier, block);
	if (GetCurrentTimestamp() < copy->next_check)
		return;
	copy->next_check = time_after(CHECK_MILLISECONDS);

	const Mirror *stored = mirror_find(copy->mirror->target);

	if (stored == NULL || stored->epoch != copy->mirror->epoch)
		give_up("the copy is no longer wanted");
	if (is_in_the_way_of_ddl())
		give_up("the copy has given way to a statement that needs a lock");
}

static void
copy_mirror(void *arg)
{
	Copy *copy = arg;
	Source *source = source_of(copy->mirror);

	/* The slot must have all changes after the snapshot, so it comes first. */
	if (source == NULL || !source->methods->inspect(source).is_usable)
		return;

	TimestampTz as_of = GetCurrentTimestamp();

	process_set_blocked(true);

	Definition *definition =
		source->methods->begin_copy(source, definition_parse(copy->mirror->definition));

	process_set_blocked(false);
	if (definition == NULL)
		give_up("the source was altered as the copy began");
	require_mirrorable(definition);
	copy->applier = (Applier){.mirror = copy->mirror, .definition = definition};
	applier_begin(&copy->applier);
	applier_restart(&copy->applier);
	source->methods->copy_rows(source, definition, take_block, copy);
	applier_end(&copy->applier);

	Mirror *mirror = mirror_reclaim(copy->mirror, true);

	if (mirror == NULL)
		give_up("the copy is no longer wanted");
	mirror_change_state(mirror, MIRROR_STREAMING);
	mirror->definition = definition_format(definition);
	mirror->applied = source->position;
	mirror->applied_as_of = as_of;
	mirror_save(mirror);
	transaction_commit();
}

void
hudi_copier_main(Datum argument)
{
	char *slot;
	Oid database;
	Copy copy = {0};

	if (!process_attach(argument, &slot, &database))
		return;
	session_connect(database);
	MemoryContextSwitchTo(TopMemoryContext);
	if (OidIsValid(database))
	{
		transaction_begin();
		copy.mirror = next_to_copy(mirrors_list(slot));
		transaction_commit();
	}
	if (copy.mirror != NULL)
	{
		pgstat_report_activity(
			STATE_RUNNING,
			psprintf("copy %s", definition_table_name(definition_parse(copy.mirror->definition))));

		const ErrorData *error = try_work(copy_mirror, &copy);

		process_set_blocked(false);
		if (error != NULL)
			(void) fault_record(copy.mirror, fault_of_error(error));
	}
	while (!process_finish(process_news()))
		continue;
}

/* Committing a transaction's writes. src/engine/commit/README.md has the protocol. */
#include "postgres.h"

#include "engine/settings.h"
#include "pg/bridge.h"
#include "pg/services/pins.h"
#include "pg/services/table_events.h"
#include "pg/transaction/commit_timeout.h"
#include "pg/transaction/intent.h"
#include "pg/transaction/location_lock.h"
#include "pg/transaction/recovery.h"
#include "pg/transaction/table_write.h"

void
writer_await_commit(const char *location)
{
	location_await(location, LOCATION_COMMITTER);
}

static int
compare_locations(const ListCell *left, const ListCell *right)
{
	return strcmp(((TableWrite *) lfirst(left))->location,
				  ((TableWrite *) lfirst(right))->location);
}

static void
begin_alone(TableWrite *write)
{
	(void) location_lock(write->location, LOCATION_COMMITTER, true);
	commit_begin(write->pool, &write->request, &write->pending);
}

/*
 * A commit claims its instant at the gate, while the one before it has the turn. It leaves the gate
 * only for the turn, so commits complete in the order of their times.
 */
static void
begin_in_line(TableWrite *write)
{
	const char *location = write->location;
	MemPool *scratch = pool_create(write->pool);
	const char *live_lock = commit_lock_name(write->pool, location, write->request.owner);

	(void) location_lock(location, LOCATION_GATE, true);
	location_share(location, LOCATION_WRITER);
	write->oldest_live = recover_location(scratch, location, ERROR);
	location_share(location, LOCATION_COMMITTER);
	(void) location_lock(live_lock, LOCATION_LIVE_COMMIT, true);
	write->live_lock = live_lock;
	commit_begin(write->pool, &write->request, &write->pending);
	if (write->pending != NULL)
	{
		(void) location_lock(location, LOCATION_TURN, true);
		if (instant_is_set(write->oldest_live))
			(void) recover_commits(scratch, write->pending->config, ERROR);
		commit_keep_order(write->pool, &write->request, &write->pending);
	}
	location_unlock(location, LOCATION_GATE);
	pool_destroy(scratch);
	if (write->pending != NULL)
		write_advance(write);
}

static void
write_files(TableWrite *write)
{
	write->request.options.afresh = location_is_taken(write->location, LOCATION_ERASING);
	write->request.options.evicts_old_files =
		engine_settings.evicts_old_files && !pins_are_held_by_others(write->location);
	commit_write(write->pool, &write->request, &write->pending);
}

/* Also writes the files of those commits that never need Hudi's lock for it. */
static void
begin_commits(List *writes)
{
	ListCell *cell;

	/* So that two commits never wait for each other's tables. */
	list_sort(writes, compare_locations);
	foreach(cell, writes)
	{
		TableWrite *write = lfirst(cell);
		ErrorContextCallback frame;

		table_errors_begin(&frame, write->table_name);
		write->request.owner = current_commit_owner();
		(write_is_alone(write) ? begin_alone : begin_in_line)(write);
		if (!write->request.options.is_non_blocking)
			write_files(write);
		table_errors_end(&frame);
	}
}

static int
compare_locks(const ListCell *left, const ListCell *right)
{
	const TableWrite *a = lfirst(left);
	const TableWrite *b = lfirst(right);

	return strcmp(commit_lock_path(a->pool, &a->request), commit_lock_path(b->pool, &b->request));
}

/* Writes the files of the rest. Lists the commits that have come to something, in lock order. */
static List *
stage_commits(List *writes)
{
	TableLock **locks = palloc((size_t) list_length(writes) * sizeof(TableLock *));
	List *staged = NIL;
	ListCell *cell;

	list_sort(writes, compare_locks);
	foreach(cell, writes)
	{
		TableWrite *write = lfirst(cell);
		ErrorContextCallback frame;

		write->request.earlier_locks = locks;
		write->request.earlier_lock_count = (size_t) list_length(staged);
		table_errors_begin(&frame, write->table_name);
		if (write->request.options.is_non_blocking)
			write_files(write);
		table_errors_end(&frame);
		if (write->pending == NULL)
			continue;
		locks[list_length(staged)] = write->pending->lock;
		staged = lappend(staged, write);
		workers_hear_of_commit(write->location);
	}
	return staged;
}

/*
 * No deadlock check sees a wait for one of Hudi's locks, and tables can share them. So they are
 * taken only once every table has been recovered and has its turn, and in the order of their paths.
 * That is after all files are written, unless a non-blocking commit needs its lock to write a base
 * file.
 */
void
writes_prepare(List *writes)
{
	if (writes == NIL)
		return;
	commit_timeout_resume();
	begin_commits(writes);

	List *staged = stage_commits(writes);
	ListCell *cell;

	foreach(cell, staged)
	{
		TableWrite *write = lfirst(cell);
		ErrorContextCallback frame;

		table_errors_begin(&frame, write->table_name);
		commit_seal(write->pool, &write->request, write->pending);
		intent_record(write->location, write->relation, write->pending->time, write->oldest_live);
		table_errors_end(&frame);
	}
	commit_timeout_stop();
}

static void
publish(void *arg)
{
	TableWrite *write = arg;

	pending_publish(write->pool, write->pending);
}

static void
finish(void *arg)
{
	TableWrite *write = arg;

	pending_finish(write->pool, write->pending);
}

static void
roll_back(void *arg)
{
	TableWrite *write = arg;

	pending_roll_back(write->pool, write->pending);
}

/* From here on, recovery may resolve whatever is left of the commit. */
static void
give_up_commit(TableWrite *write)
{
	write->pending = NULL;
	if (write->live_lock != NULL)
		location_unlock_if_held(write->live_lock, LOCATION_LIVE_COMMIT);
	write->live_lock = NULL;
}

static void
take_step(TableWrite *write, void (*step)(void *arg))
{
	Failure failure;

	if (write->pending == NULL || attempt(step, write, &failure))
		return;
	ereport(
		WARNING,
		errmsg(
			step == publish
				? "commit %s of Hudi table \"%s\" is durable, but other engines cannot see it yet"
			: step == finish
				? "could not tidy up after commit %s of Hudi table \"%s\""
				: "could not remove the files of aborted commit %s of Hudi table \"%s\"",
			write->pending->time.text, write->table_name),
		errdetail_internal("%s", failure.message),
		errhint("The next write to the table, or a restart of the server, tries again."));
	give_up_commit(write);
}

void
writes_end(TableWrite *newest, bool committed)
{
	for (TableWrite *write = newest; write != NULL; write = write->older)
		take_step(write, committed ? publish : roll_back);
	for (TableWrite *write = newest; write != NULL && committed; write = write->older)
		location_unlock_if_held(write->location, LOCATION_TURN);
	for (TableWrite *write = newest; write != NULL; write = write->older)
	{
		if (committed)
			take_step(write, finish);
		give_up_commit(write);
	}
}

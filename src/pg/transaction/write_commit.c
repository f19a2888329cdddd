/* Committing a transaction's writes. src/engine/README.md has the protocol. */
#include "postgres.h"

#include "pg/bridge.h"
#include "pg/services/table_events.h"
#include "pg/transaction/commit_timeout.h"
#include "pg/transaction/intent.h"
#include "pg/transaction/location_lock.h"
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

/* Writes the files of each commit, and lists those that have come to something. */
static List *
stage_commits(List *writes)
{
	List *staged = NIL;
	ListCell *cell;

	/* So that two commits never wait for each other's tables. */
	list_sort(writes, compare_locations);
	foreach(cell, writes)
	{
		TableWrite *write = lfirst(cell);
		ErrorContextCallback frame;

		if (!write_is_alone(write))
			write_lock_head(write);
		(void) location_lock(write->location, LOCATION_COMMITTER, true);
		table_errors_begin(&frame, write->table_name);
		write->request.owner = current_commit_owner();
		write->request.options.afresh = location_is_taken(write->location, LOCATION_ERASING);
		commit_stage(write->pool, &write->request, &write->pending);
		table_errors_end(&frame);
		if (write->pending == NULL)
			continue;
		staged = lappend(staged, write);
		workers_hear_of_commit(write->location);
	}
	return staged;
}

static int
compare_locks(const ListCell *left, const ListCell *right)
{
	const TableWrite *a = lfirst(left);
	const TableWrite *b = lfirst(right);

	return strcmp(commit_lock_path(a->pool, &a->request), commit_lock_path(b->pool, &b->request));
}

/* Hudi's locks are taken in one order, and only once no file is left to write. */
void
writes_prepare(List *writes)
{
	if (writes == NIL)
		return;
	commit_timeout_resume();

	List *staged = stage_commits(writes);
	ListCell *cell;

	list_sort(staged, compare_locks);
	foreach(cell, staged)
	{
		TableWrite *write = lfirst(cell);
		ErrorContextCallback frame;

		table_errors_begin(&frame, write->table_name);
		commit_seal(write->pool, &write->request, write->pending);
		intent_record(write->location, write->relation, write->pending->time);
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
roll_back(void *arg)
{
	TableWrite *write = arg;

	pending_roll_back(write->pool, write->pending);
}

/* The transaction's fate is settled. The writer's lock is still held. */
void
write_end(TableWrite *write, bool committed)
{
	Failure failure;

	if (write->pending != NULL && !attempt(committed ? publish : roll_back, write, &failure))
		ereport(WARNING,
				errmsg(committed
						   ? "commit %s of Hudi table \"%s\" is durable, but other engines cannot "
							 "see it yet"
						   : "could not remove the files of aborted commit %s of Hudi table \"%s\"",
					   write->pending->time.text, write->table_name),
				errdetail_internal("%s", failure.message),
				errhint("The next write to the table, or a restart of the server, tries again."));
}

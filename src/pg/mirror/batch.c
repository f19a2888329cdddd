/* Committing batches. All targets share one transaction, unless one of them fails. */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/mirror/applier.h"
#include "pg/mirror/batch.h"
#include "pg/mirror/faults.h"
#include "pg/mirror/obstacles.h"
#include "pg/mirror/remote_table.h"
#include "pg/mirror/session.h"
#include "pg/services/work_queue.h"

/* Saving a position writes to the log, which must not be a reason to save another. */
#define LEAST_QUIET_PROGRESS (64 * 1024)

#define MOST_DOUBLINGS 5
#define POLL_MILLISECONDS 1000

/* One follower's share of a batch. */
typedef struct Share
{
	Follower *follower;
	XLogRecPtr end;
	TimestampTz as_of;

	/* For another server: its definition if that has changed, as one of these. */
	Definition *adopted;
	Definition *unreachable;

	bool is_cut_short; /* before a source transaction that fails */
	bool is_written;
	Applier applier;
} Share;

static bool
is_ready(const Batch *batch, const Follower *follower)
{
	return batch->source->position >= follower->mirror->applied &&
		   GetCurrentTimestamp() >= follower->retry_at;
}

static bool
is_due(const Batch *batch, const Follower *follower)
{
	XLogRecPtr position = batch->source->position;
	XLogRecPtr applied = follower->mirror->applied;

	return !spool_is_empty(follower->spool) || follower->mirror->error != NULL ||
		   (applied < batch->wanted && position >= batch->wanted) ||
		   (batch->includes_quiet && position - applied >= LEAST_QUIET_PROGRESS);
}

static void
compare_definitions(Share *share, const Definition *before, const List *described)
{
	Definition *now = remote_table_among(described, before, false);

	if (strcmp(definition_format(now), share->follower->mirror->definition) == 0)
		return;
	if ((now->problem != NULL || obstacle_in_columns(before, now) != NULL) &&
		change_shows_in_stream(before, now))
		share->unreachable = now;
	else
		share->adopted = now;
}

/* After the changes have been read, so that no DDL among them goes unnoticed. */
static void
describe_sources(const Batch *batch, List *shares)
{
	List *known = NIL;
	ListCell *cell;

	transaction_begin();
	foreach(cell, shares)
		known = lappend(known,
						definition_parse(((Share *) lfirst(cell))->follower->mirror->definition));

	List *described = batch->source->methods->describe(batch->source, known);

	foreach(cell, shares)
		compare_definitions(lfirst(cell), list_nth(known, foreach_current_index(cell)), described);
	transaction_commit();
}

static List *
list_shares(const Batch *batch)
{
	bool asks_source = batch->source->methods->describe != NULL;
	List *shares = NIL;
	ListCell *cell;

	foreach(cell, batch->followers)
	{
		Follower *follower = lfirst(cell);

		if (!is_ready(batch, follower) ||
			!(is_due(batch, follower) || (asks_source && batch->includes_quiet)))
			continue;

		Share *share = palloc(sizeof(Share));

		*share =
			(Share){.follower = follower, .end = batch->source->position, .as_of = batch->as_of};
		shares = lappend(shares, share);
	}
	if (asks_source && shares != NIL)
		describe_sources(batch, shares);
	foreach(cell, shares)
	{
		const Share *share = lfirst(cell);

		if (share->adopted == NULL && share->unreachable == NULL && !is_due(batch, share->follower))
			shares = foreach_delete_current(shares, cell);
	}
	return shares;
}

static bool
has_unreachable(const List *shares)
{
	ListCell *cell;

	foreach(cell, shares)
		if (((Share *) lfirst(cell))->unreachable != NULL)
			return true;
	return false;
}

static void
read_to_present(Source *source)
{
	for (XLogRecPtr present = source->methods->mark(source); source->position < present;)
		if (!source->methods->read(source))
			source->methods->await(source, POLL_MILLISECONDS);
	source->methods->stop_reading(source);
}

static void
apply_spool(Share *share, Mirror *mirror)
{
	Applier *applier = &share->applier;

	*applier = (Applier){.mirror = mirror,
						 .definition = definition_parse(mirror->definition),
						 .until = share->end,
						 .unreachable = share->unreachable};
	applier_begin(applier);
	if (share->adopted != NULL)
		applier_adopt(applier, share->adopted);
	spool_replay(share->follower->spool, applier_take, applier);
	applier_end(applier);
	if (share->unreachable != NULL && !share->is_cut_short)
	{
		applier->at_work = share->end;
		require_followable(applier->definition, share->unreachable);
	}
	mirror->definition = definition_format(applier->definition);
}

static void
write_share(Share *share)
{
	bool changes_target = !spool_is_empty(share->follower->spool) || share->adopted != NULL ||
						  share->unreachable != NULL;

	/* In the order in which DROP TABLE takes the two locks. */
	share->applier.at_work = InvalidXLogRecPtr;
	if (changes_target)
		LockRelationOid(share->follower->target, RowExclusiveLock);

	Mirror *mirror = mirror_reclaim(share->follower->mirror, false);

	share->is_written = mirror != NULL;
	if (mirror == NULL)
		return;
	if (changes_target)
		apply_spool(share, mirror);
	mirror->applied = share->end;
	mirror->applied_as_of = Max(mirror->applied_as_of, share->as_of);
	mirror->error = mirror->remedy = NULL;
	mirror_save(mirror);
}

static void
commit_shares(void *shares)
{
	MemoryContext caller = CurrentMemoryContext;
	ListCell *cell;

	transaction_begin();
	transaction_limit_waits();
	MemoryContextSwitchTo(CurTransactionContext);
	foreach(cell, (List *) shares)
		write_share(lfirst(cell));
	MemoryContextSwitchTo(caller);
	transaction_commit();
}

static void
settle(const Share *share)
{
	if (share->is_written)
		spool_clear(share->follower->spool);
	share->follower->failures = share->is_written ? 0 : 1;
}

/* The target is left with all that came before the source transaction that fails. */
static void
commit_until_failure(Share *share)
{
	if (share->applier.at_work <= share->follower->mirror->applied)
		return;
	share->end = share->applier.at_work;
	share->as_of = 0;
	share->is_cut_short = true;
	if (try_work(commit_shares, list_make1(share)) != NULL)
		share->is_written = false;
}

static void
commit_alone(Share *share)
{
	Follower *follower = share->follower;
	const ErrorData *error = try_work(commit_shares, list_make1(share));

	if (error == NULL)
	{
		settle(share);
		return;
	}

	Fault fault = fault_of_error(error);

	share->is_written = false;
	if (fault.severity != FAULT_PASSES)
		commit_until_failure(share);
	follower->retry_at = time_after(
		(int64) mirror_settings.batch_milliseconds << Min(follower->failures, MOST_DOUBLINGS) >> 1);
	follower->failures++;
	(void) fault_record(follower->mirror, fault);

	/* Part of the spool has been applied, so the stream must be opened again in any case. */
	if (share->is_written)
		follower->epoch = -1;
}

void
batch_commit(const Batch *batch)
{
	List *shares = list_shares(batch);
	ListCell *cell;

	/* That mirror ends with this batch, which should have all that came before the change. */
	if (has_unreachable(shares))
	{
		read_to_present(batch->source);
		shares = list_shares(batch);
	}

	bool is_done = list_length(shares) > 1 && try_work(commit_shares, shares) == NULL;

	foreach(cell, shares)
	{
		if (is_done)
			settle(lfirst(cell));
		else
			commit_alone(lfirst(cell));
	}
}

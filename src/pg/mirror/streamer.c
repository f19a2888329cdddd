/*
 * The streamer: the worker that owns a slot. In each round it reads the mirrors anew, gathers a
 * batch and commits it. When none needs the slot, it drops that and ends.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "replication/slot.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/bytes.h"
#include "pg/catalog/hudi_table.h"
#include "pg/mirror/batch.h"
#include "pg/mirror/copier.h"
#include "pg/mirror/faults.h"
#include "pg/mirror/processes.h"
#include "pg/mirror/review.h"
#include "pg/mirror/session.h"
#include "pg/mirror/slot_records.h"
#include "pg/services/worker_slots.h"
#include "pg/transaction/fence.h"
#include "pg/transaction/server_identity.h"

/* How often the positions of mirrors without changes are saved, which lets the slot advance. */
#define BATCHES_PER_QUIET_SAVE 5

PGDLLEXPORT void hudi_streamer_main(Datum argument);

typedef struct Streamer
{
	const char *slot;
	Source *source;
	MemoryContext source_memory;
	uint64 news; /* as of the start of the round */

	/* While the stream is open. */
	MemoryContext stream_memory;
	List *followers;
	TimestampTz last_batch_at;
	TimestampTz last_quiet_save_at;

	/* Once the stream has come this far, it has all commits up to that time. */
	XLogRecPtr goal;
	TimestampTz goal_as_of;
	TimestampTz as_of;
} Streamer;

static List *
load_mirrors(const Streamer *streamer)
{
	if (!OidIsValid(MyDatabaseId))
		return NIL;
	transaction_begin();

	List *mirrors = mirrors_list(streamer->slot);

	transaction_commit();
	return mirrors;
}

/* The position from which the slot must keep the log, or 0 if no mirror has one. */
static XLogRecPtr
least_applied(const List *mirrors)
{
	XLogRecPtr least = InvalidXLogRecPtr;
	ListCell *cell;

	foreach(cell, mirrors)
	{
		const Mirror *mirror = lfirst(cell);

		if (mirror_holds_wal(mirror) && (XLogRecPtrIsInvalid(least) || mirror->applied < least))
			least = mirror->applied;
	}
	return least;
}

static List *
in_state(const List *mirrors, MirrorState state)
{
	List *found = NIL;
	ListCell *cell;

	foreach(cell, mirrors)
		if (((Mirror *) lfirst(cell))->state == state)
			found = lappend(found, lfirst(cell));
	return found;
}

static void
close_stream(Streamer *streamer)
{
	ListCell *cell;

	if (streamer->source == NULL || streamer->followers == NIL)
		return;
	streamer->source->methods->close(streamer->source);
	foreach(cell, streamer->followers)
		spool_clear(((Follower *) lfirst(cell))->spool);
	streamer->followers = NIL;
	MemoryContextReset(streamer->stream_memory);
}

static void
open_stream(Streamer *streamer, const List *streaming)
{
	MemoryContext caller = MemoryContextSwitchTo(streamer->stream_memory);
	ListCell *cell;

	foreach(cell, streaming)
	{
		Mirror *mirror = lfirst(cell);
		Follower *follower = palloc(sizeof(Follower));

		*follower = (Follower){.mirror = mirror,
							   .target = mirror->target,
							   .epoch = mirror->epoch,
							   .spool = spool_create()};
		streamer->followers = lappend(streamer->followers, follower);
	}
	streamer->source->methods->open(streamer->source, streamer->followers,
									least_applied(streaming));
	streamer->goal = InvalidXLogRecPtr;
	streamer->as_of = streamer->source->last_commit_time = 0;
	MemoryContextSwitchTo(caller);
}

/* Gives each follower its row. False if the mirrors are no longer the same. */
static bool
match_followers(const Streamer *streamer, const List *streaming)
{
	int matches = 0;
	ListCell *cell;
	ListCell *inner;

	foreach(cell, streamer->followers)
	{
		Follower *follower = lfirst(cell);

		foreach(inner, streaming)
		{
			Mirror *mirror = lfirst(inner);

			if (mirror->target != follower->target || mirror->epoch != follower->epoch)
				continue;
			follower->mirror = mirror;
			matches++;
		}
	}
	return matches == list_length(streaming) && matches == list_length(streamer->followers);
}

static void
drop_slot(const char *slot)
{
	char *address = NULL;

	if (OidIsValid(MyDatabaseId) && strcmp(slot, local_slot_name()) == 0)
		local_slot_drop(slot);
	if (!slot_record_read(slot, &address))
		return;
	if (address != NULL && server_is_copy())
		ereport(WARNING,
				errmsg("replication slot \"%s\" is left on its server, because this server is a "
					   "copy of another",
					   slot),
				errhint("Drop it there if the original no longer needs it."));
	else if (address != NULL)
		remote_slot_drop(slot, (Address){.options = address});
	slot_record_remove(slot);
}

static void
disconnect_source(Streamer *streamer)
{
	close_stream(streamer);
	streamer->source = NULL;
	MemoryContextReset(streamer->source_memory);
}

/* Returns whether the worker has finished. */
static bool
retire(Streamer *streamer)
{
	disconnect_source(streamer);
	drop_slot(streamer->slot);
	return process_finish(streamer->news);
}

static bool
is_awaited(const Streamer *streamer)
{
	XLogRecPtr mark = streamer_last_mark();
	ListCell *cell;

	foreach(cell, streamer->source->position >= mark ? streamer->followers : NIL)
	{
		const Follower *follower = lfirst(cell);

		if (follower->mirror->applied < mark && follower->failures == 0)
			return true;
	}
	return false;
}

static void
answer_ticket(const Streamer *streamer)
{
	uint64 ticket = streamer_unanswered_ticket();

	if (ticket != 0)
		streamer_answer(ticket, streamer->source->methods->mark(streamer->source));
}

/* Batches end at regular times, but a backlog is read for a whole batch's time. */
static void
gather(Streamer *streamer)
{
	Source *source = streamer->source;
	TimestampTz latest_end = time_after(mirror_settings.batch_milliseconds);
	TimestampTz end =
		TimestampTzPlusMilliseconds(streamer->last_batch_at, mirror_settings.batch_milliseconds);
	uint64 full = spool_total_bytes() + (uint64) mirror_settings.batch_kilobytes * KILOBYTE;

	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		answer_ticket(streamer);

		bool has_read = source->methods->read(source);
		TimestampTz now = GetCurrentTimestamp();

		if (now >= (has_read ? latest_end : end) || spool_total_bytes() >= full ||
			process_news() != streamer->news || is_awaited(streamer))
			break;
		if (!has_read)
			source->methods->await(source, TimestampDifferenceMilliseconds(now, end));
	}
	source->methods->stop_reading(source);
	streamer->last_batch_at = GetCurrentTimestamp();
}

static void
run_batch(Streamer *streamer, const SlotState *slot, TimestampTz inspected_at)
{
	Source *source = streamer->source;

	if (source->position >= streamer->goal)
	{
		streamer->goal = slot->wal_end;
		streamer->goal_as_of = inspected_at;
	}
	pgstat_report_activity(STATE_IDLE, NULL);
	gather(streamer);
	streamer->as_of = Max(streamer->as_of, Min(source->last_commit_time, streamer->last_batch_at));
	if (source->position >= streamer->goal)
		streamer->as_of = Max(streamer->as_of, streamer->goal_as_of);

	Batch batch = {.source = source,
				   .followers = streamer->followers,
				   .as_of = streamer->as_of,
				   .wanted = streamer_last_mark(),
				   .includes_quiet = TimestampDifferenceExceeds(
					   streamer->last_quiet_save_at, streamer->last_batch_at,
					   mirror_settings.batch_milliseconds * BATCHES_PER_QUIET_SAVE)};

	if (batch.includes_quiet)
		streamer->last_quiet_save_at = streamer->last_batch_at;
	pgstat_report_activity(STATE_RUNNING, streamer->slot);
	batch_commit(&batch);
	pgstat_report_stat(false);
	streamer_publish((StreamProgress){.wal_end = slot->wal_end,
									  .restart = slot->restart,
									  .position = source->position,
									  .as_of = streamer->as_of});
}

static void
rest(const Streamer *streamer)
{
	pgstat_report_activity(STATE_IDLE, NULL);
	for (TimestampTz end = time_after(mirror_settings.batch_milliseconds);
		 GetCurrentTimestamp() < end && process_news() == streamer->news;)
		sleep_until(end);
}

/* With a slot that serves every mirror that has a position. */
static void
serve(Streamer *streamer, const List *mirrors, const SlotState *slot, bool has_copier,
	  TimestampTz inspected_at)
{
	List *streaming = in_state(mirrors, MIRROR_STREAMING);

	if (!match_followers(streamer, streaming))
	{
		close_stream(streamer);
		if (streaming != NIL)
			open_stream(streamer, streaming);
	}

	/* A copier's snapshot is newer than what was confirmed before it began. */
	if (streaming != NIL && !has_copier && least_applied(mirrors) > slot->confirmed)
		streamer->source->methods->confirm(streamer->source, least_applied(mirrors));
	if (!has_copier && next_to_copy(mirrors) != NULL)
		process_want(streamer->slot, ROLE_COPIER);
	if (streaming != NIL)
		run_batch(streamer, slot, inspected_at);
	else
	{
		streamer_publish((StreamProgress){.wal_end = slot->wal_end, .restart = slot->restart});
		rest(streamer);
	}
	process_set_healthy();
}

static void
connect_source(Streamer *streamer, const Mirror *mirror)
{
	if (streamer->source != NULL && source_is_current(streamer->source, mirror))
		return;
	disconnect_source(streamer);

	MemoryContext caller = MemoryContextSwitchTo(streamer->source_memory);

	streamer->source = source_of(mirror);
	MemoryContextSwitchTo(caller);
}

static void
create_slot(Streamer *streamer)
{
	close_stream(streamer);
	process_set_blocked(true);
	if (process_news() == streamer->news)
		streamer->source->methods->create_slot(streamer->source);
	process_set_blocked(false);
}

/* A copy of the cluster has the name of the original's slot, and would take its changes away. */
static void
require_own_remote_slot(const List *mirrors)
{
	ListCell *cell;

	if (server_is_copy())
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("this server is a copy of another, whose replication slot it must not use"),
				errhint(FENCE_HINT));
	transaction_begin();
	foreach(cell, mirrors)
	{
		Oid target = ((Mirror *) lfirst(cell))->target;

		/* One that is locked is being dropped or altered, which the next round will see. */
		if (ConditionalLockRelationOid(target, AccessShareLock) &&
			OidIsValid(hudi_foreign_table_of(target)))
			fence_require_still_open(table_location_of(hudi_foreign_table_of(target)));
	}
	transaction_commit();
}

/* Returns whether the worker has finished. */
static bool
run_round(Streamer *streamer)
{
	streamer->news = process_news();

	/* Before the rows are read, so that they have the position of one that has just ended. */
	bool has_copier = process_is_wanted(streamer->slot, ROLE_COPIER);
	List *mirrors = load_mirrors(streamer);
	bool is_held = !XLogRecPtrIsInvalid(least_applied(mirrors));

	if (!is_held && in_state(mirrors, MIRROR_COPYING) == NIL)
		return retire(streamer);
	if (OidIsValid(((Mirror *) linitial(mirrors))->server))
		require_own_remote_slot(mirrors);
	connect_source(streamer, linitial(mirrors));
	if (streamer->source == NULL)
	{
		if (!detach_all(mirrors, "its server has been dropped", "Create the mirror anew."))
			rest(streamer);
		return false;
	}

	TimestampTz inspected_at = GetCurrentTimestamp();
	SlotState slot = streamer->source->methods->inspect(streamer->source);

	if (review_mirrors(mirrors, &slot))
		return false;
	warn_of_held_wal(streamer->slot, &slot);
	if (!is_held && !has_copier && (!slot.is_usable || is_over_wal_limit(slot.confirmed, &slot)))
		create_slot(streamer);
	else if (slot.is_usable && (!is_held || least_applied(mirrors) >= slot.confirmed))
		serve(streamer, mirrors, &slot, has_copier, inspected_at);
	else
	{
		close_stream(streamer);
		rest(streamer);
	}
	return false;
}

static void
run_rounds(void *streamer)
{
	MemoryContext memory =
		AllocSetContextCreate(TopMemoryContext, "hudi_fdw round", ALLOCSET_DEFAULT_SIZES);

	do
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(memory);
		MemoryContextReset(memory);
		session_follow_settings();
	} while (!run_round(streamer));
}

/* It is the stream's and no one mirror's. The worker ends, and the launcher starts another. */
static void
record_stream_error(const Streamer *streamer, const ErrorData *error)
{
	Fault fault = fault_of_error(error);
	bool is_recorded = false;
	ListCell *cell;

	if (MyReplicationSlot != NULL)
		ReplicationSlotRelease();
	InvalidateSystemCaches();
	fault.severity = FAULT_PASSES;
	if (ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_DATA_EXCEPTION)
		fault.hint = error->hint;
	foreach(cell, load_mirrors(streamer))
		if (mirror_is_running(lfirst(cell)))
			is_recorded |= fault_record(lfirst(cell), fault);
	if (!is_recorded)
		ereport(
			WARNING,
			errmsg("could not look after replication slot \"%s\": %s", streamer->slot, fault.cause),
			errhint("If no mirror needs it and its server is gone for good, remove the file "
					"\"%s\".",
					slot_record_path(streamer->slot)));
}

void
hudi_streamer_main(Datum argument)
{
	Streamer streamer = {0};
	char *slot;
	Oid database;

	if (!process_attach(argument, &slot, &database))
		return;
	session_connect(database);
	MemoryContextSwitchTo(TopMemoryContext);
	streamer.slot = slot;
	streamer.source_memory =
		AllocSetContextCreate(TopMemoryContext, "hudi_fdw source", ALLOCSET_SMALL_SIZES);
	streamer.stream_memory =
		AllocSetContextCreate(TopMemoryContext, "hudi_fdw stream", ALLOCSET_DEFAULT_SIZES);

	const ErrorData *error = try_work(run_rounds, &streamer);

	if (error != NULL)
	{
		process_set_blocked(false);
		record_stream_error(&streamer, error);
	}
}

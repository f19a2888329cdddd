/* What a transaction tells the workers when it commits. */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"

#include "pg/ddl/utility.h"
#include "pg/services/keeper.h"
#include "pg/services/service_errors.h"
#include "pg/services/table_events.h"
#include "pg/services/worker_settings.h"
#include "pg/services/worker_slots.h"
#include "pg/services/yielding.h"
#include "pg/transaction/fence.h"

typedef enum EventKind
{
	EVENT_COMMIT,
	EVENT_OPTIONS,
	EVENT_APPOINTMENT, /* the table is to become its folder's keeper */
	EVENT_SETTINGS,
	EVENT_PAUSE
} EventKind;

typedef struct Event
{
	EventKind kind;
	Oid database;
	Oid table;
	SubTransactionId subtransaction;
} Event;

/* In TopTransactionContext, oldest first. */
static List *events;

static void
add_event(EventKind kind, Oid database, Oid table)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Event *event = palloc(sizeof(Event));

	*event = (Event){kind, database, table, GetCurrentSubTransactionId()};
	events = lappend(events, event);
	MemoryContextSwitchTo(caller);
}

/* The keeper need not be the relation that was written to, nor in its database. */
void
workers_hear_of_commit(const char *location)
{
	Keeper keeper = keeper_of(location);

	if (OidIsValid(keeper.database) && !services_are_paused(keeper.database))
		add_event(EVENT_COMMIT, keeper.database, keeper.table);
}

void
workers_hear_of_options(Oid table, bool sets_services)
{
	Oid foreign_relid = hudi_foreign_table_of(table);

	if (is_plain_parquet_table(foreign_relid))
		return;

	const char *location = table_location_of(foreign_relid);

	/* A dump has the original's option, and the original may still be at work. */
	bool appoints = sets_services && !utility_is_restoring() && services_option_is_on(table);

	if (appoints)
	{
		fence_require_open(table_options_of(foreign_relid, true)->location);
		add_event(EVENT_APPOINTMENT, MyDatabaseId, table);
	}
	if (sets_services && appoints != keeper_is(keeper_of(location), table))
		workers_keep_out(location);
	if (!services_are_paused(MyDatabaseId))
		add_event(EVENT_OPTIONS, MyDatabaseId, table);
}

void
workers_hear_of_settings(Oid database, bool may_pause)
{
	bool is_paused = services_are_paused(database);

	if (!is_paused || may_pause)
		add_event(is_paused ? EVENT_PAUSE : EVENT_SETTINGS, database, EVERY_TABLE);
}

/* If the transaction then fails, the option is not on, and nobody looks after the folder. */
static void
make_appointment(Oid table)
{
	Oid foreign_relid = hudi_foreign_table_of(table);

	if (!OidIsValid(foreign_relid) || !services_option_is_on(table))
		return;

	const char *location = table_location_of(foreign_relid);

	if (table_config_exists(location) && !keeper_is(keeper_of(location), table))
		keeper_appoint(location, table, false);
}

static void
request_look(const Event *event, int64 delay, int commits)
{
	WorkRequest request = {event->database, event->table, LANE_TIDY, time_after(delay),
						   .commits = commits};

	work_queue_add(request);
	request.lane = LANE_REWRITE;
	if (event->table != EVERY_TABLE)
		work_queue_add(request);
}

/* No error may be raised. */
static void
announce(const Event *event)
{
	switch (event->kind)
	{
		case EVENT_COMMIT:
			request_look(event, worker_settings.delay_milliseconds, 1);
			break;
		case EVENT_OPTIONS:
			service_errors_retry(event->table);
			request_look(event, worker_settings.delay_milliseconds, 0);
			break;
		case EVENT_SETTINGS:
			workers_dismiss(event->database);
			request_look(event, 0, 0);
			break;
		case EVENT_PAUSE:
			workers_dismiss(event->database);
			workers_interrupt(event->database, NULL);
			break;
		case EVENT_APPOINTMENT:
			break;
	}
}

static void
on_transaction_event(XactEvent stage, void *arg)
{
	ListCell *cell;

	foreach(cell, events)
	{
		const Event *event = lfirst(cell);

		if (stage == XACT_EVENT_PRE_PREPARE && event->kind == EVENT_APPOINTMENT)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot PREPARE a transaction that has turned on the services of a Hudi "
						   "table"));
		if (stage == XACT_EVENT_PRE_COMMIT && event->kind == EVENT_APPOINTMENT)
			make_appointment(event->table);
		if (stage == XACT_EVENT_COMMIT)
			announce(event);
	}
	if (stage == XACT_EVENT_COMMIT || stage == XACT_EVENT_ABORT || stage == XACT_EVENT_PREPARE)
		events = NIL;
}

static void
on_subtransaction_event(SubXactEvent stage, SubTransactionId aborted, SubTransactionId parent,
						void *arg)
{
	while (stage == SUBXACT_EVENT_ABORT_SUB && events != NIL &&
		   ((Event *) llast(events))->subtransaction >= aborted)
		events = list_delete_last(events);
}

void
table_events_init(void)
{
	RegisterXactCallback(on_transaction_event, NULL);
	RegisterSubXactCallback(on_subtransaction_event, NULL);
}

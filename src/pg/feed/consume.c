/* hudi_consume_changes(): the changes since a consumer's cursor, which moves with the caller. */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/execnodes.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "engine/feed/erasure.h"
#include "pg/bridge.h"
#include "pg/catalog/location.h"
#include "pg/feed/consumer_access.h"
#include "pg/feed/feed_call.h"

PG_FUNCTION_INFO_V1(hudi_consume_changes);

/* A window that a running statement has been given, and gets again if it asks again. */
typedef struct GivenWindow
{
	/* These tell the statement, and stay the same when EvalPlanQual runs a part of it anew. */
	const PlannedStmt *plan;
	Snapshot statement_snapshot;

	Oid table;
	const char *name;
	bool needs_later_snapshot;
	CommittedWrites start;
	CommittedWrites end;
	struct GivenWindow *next;
} GivenWindow;

static GivenWindow *given_windows;

static void
forget_window(void *window)
{
	GivenWindow **link = &given_windows;

	while (*link != window)
		link = &(*link)->next;
	*link = (*link)->next;
}

static void
remember_window(const EState *statement, const Consumer *consumer, FeedWindow window,
				bool needs_later_snapshot)
{
	MemPool *pool = pool_of_context(statement->es_query_cxt);
	GivenWindow *given = POOL_NEW(pool, GivenWindow);

	*given = (GivenWindow){.plan = statement->es_plannedstmt,
						   .statement_snapshot = statement->es_snapshot,
						   .table = consumer->table,
						   .name = pool_strdup(pool, consumer->name),
						   .needs_later_snapshot = needs_later_snapshot,
						   .start = committed_writes_copy(pool, &window.start),
						   .end = committed_writes_copy(pool, &window.end),
						   .next = given_windows};
	pool_defer(pool, forget_window, given);
	given_windows = given;
}

static const GivenWindow *
find_window(const EState *statement, Oid table, const char *name)
{
	for (const GivenWindow *given = given_windows; given != NULL; given = given->next)
		if (given->plan == statement->es_plannedstmt &&
			given->statement_snapshot == statement->es_snapshot && given->table == table &&
			strcmp(given->name, name) == 0)
			return given;
	return NULL;
}

/* Whether it comes straight from the client, and reads no table. */
static bool
snapshot_is_immaterial(const PlannedStmt *plan)
{
	ListCell *cell;

	/* A function's loop over a query has a portal too, but with a text of its own. */
	if (ActivePortal == NULL || !list_member_ptr(ActivePortal->stmts, plan) ||
		debug_query_string == NULL || strcmp(ActivePortal->sourceText, debug_query_string) != 0)
		return false;
	if ((plan->commandType != CMD_SELECT && plan->commandType != CMD_INSERT) ||
		plan->hasModifyingCTE)
		return false;
	foreach(cell, plan->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION && entry->inFromCl)
			return false;
	}
	return true;
}

typedef enum Turn
{
	TURN_TAKEN,       /* the statement's snapshot sees the cursor */
	TURN_TAKEN_LATER, /* it does not, but a later snapshot will do */
	TURN_MISSED       /* it would not see what was done with the previous window */
} Turn;

/* `newest` is NULL if the consumer does not exist. */
static Turn
turn_of(const EState *statement, Oid table, const char *name, Consumer *newest)
{
	Consumer *seen = consumer_find(table, name, GetActiveSnapshot());

	if (seen == NULL || newest == NULL ? seen == newest
									   : ItemPointerEquals(&seen->row, &newest->row))
		return TURN_TAKEN;
	if (newest != NULL && newest->is_own_write)
		return TURN_MISSED;
	if (IsolationUsesXactSnapshot())
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent use of consumer \"%s\" of "
					   "table \"%s\"",
					   name, get_rel_name(table)));
	return snapshot_is_immaterial(statement->es_plannedstmt) ? TURN_TAKEN_LATER : TURN_MISSED;
}

static void
check_resumable(void *arg)
{
	const FeedWindow *window = arg;

	feed_require_resumable(window->order, &window->start);
}

static char *
reset_hint(const Consumer *consumer)
{
	return psprintf("To start again from the whole table, empty what it feeds and CALL "
					"hudi_consumer_reset() for consumer \"%s\".",
					consumer->name);
}

static void
require_resumable(const Consumer *consumer, FeedWindow window)
{
	const char *location = window.order->config->location;
	Failure failure;

	if (consumer->cursor.count == 0)
		return;
	if (strcmp(consumer->location, location_recorded_form(location)) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("consumer \"%s\" has read table \"%s\" at another location", consumer->name,
					   get_rel_name(consumer->table)),
				errhint("%s", reset_hint(consumer)));
	if (!attempt(check_resumable, &window, &failure))
		fail_with_hint(failure.sqlstate, reset_hint(consumer), "%s", failure.message);
}

static void
advance(Consumer *consumer, const CommitOrder *order)
{
	consumer->location = location_recorded_form(order->config->location);
	consumer->cursor = cursor_of_writes(&order->history.committed);
	if (order->history.count > 0)
		consumer->instant = order->commits[order->history.count - 1]->time;
	consumer->advanced_at = GetCurrentTimestamp();
	consumer_save(consumer);
}

/* With the active snapshot, which sees the consumer's cursor. */
static void
return_next_window(FunctionCallInfo fcinfo, const EState *statement, Consumer *consumer, Turn turn)
{
	FeedCall *call = feed_call_begin(fcinfo);
	CommitOrder order = feed_call_order(call, GetActiveSnapshot());
	FeedWindow window = {&order, erasure_carry_over(call->pool, &order.history, &consumer->cursor),
						 order.history.committed};

	require_resumable(consumer, window);

	bool has_news = !committed_writes_equal(&consumer->cursor, &window.end);

	if (has_news)
		feed_call_return_changes(call, window, FEED_DIFFERENCES, false);
	else
		window.start = window.end = (CommittedWrites){0};
	if (has_news || !ItemPointerIsValid(&consumer->row))
		advance(consumer, &order);
	remember_window(statement, consumer, window, turn == TURN_TAKEN_LATER);
	feed_call_end(call);
}

static void
return_window_again(FunctionCallInfo fcinfo, const GivenWindow *given)
{
	if (given->end.count == 0)
		return;
	PushActiveSnapshot(given->needs_later_snapshot ? GetLatestSnapshot() : GetActiveSnapshot());

	FeedCall *call = feed_call_begin(fcinfo);
	CommitOrder order = feed_call_order(call, GetActiveSnapshot());

	feed_call_return_changes(call, (FeedWindow){&order, given->start, given->end}, FEED_DIFFERENCES,
							 false);
	feed_call_end(call);
	PopActiveSnapshot();
}

/* Until it is given a tuplestore, a function in this mode returns no rows. */
static const EState *
begin_empty_result(FunctionCallInfo fcinfo)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	if (result == NULL || !IsA(result, ReturnSetInfo) ||
		(result->allowedModes & SFRM_Materialize) == 0 || result->econtext->ecxt_estate == NULL ||
		result->econtext->ecxt_estate->es_plannedstmt == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("set-valued function called in context that cannot accept a set"));
	result->returnMode = SFRM_Materialize;
	return result->econtext->ecxt_estate;
}

Datum
hudi_consume_changes(PG_FUNCTION_ARGS)
{
	const EState *statement = begin_empty_result(fcinfo);

	PreventCommandDuringRecovery("hudi_consume_changes()");
	PreventCommandIfReadOnly("hudi_consume_changes()");
	PreventCommandIfParallelMode("hudi_consume_changes()");

	Oid table = consumer_table_lock(feed_table_argument(fcinfo), ACL_SELECT);
	const char *name = consumer_name_argument(fcinfo, 1);
	const GivenWindow *given = find_window(statement, table, name);

	if (given != NULL)
	{
		return_window_again(fcinfo, given);
		return (Datum) 0;
	}

	Consumer *consumer = consumer_acquire(table, name, CONSUMER_ADVANCE);
	Turn turn = turn_of(statement, table, name, consumer);
	Consumer first = {.table = table, .name = name, .owner = GetUserId()};

	if (turn == TURN_MISSED)
		return (Datum) 0;
	PushActiveSnapshot(turn == TURN_TAKEN_LATER ? GetLatestSnapshot() : GetActiveSnapshot());
	return_next_window(fcinfo, statement, consumer != NULL ? consumer : &first, turn);
	PopActiveSnapshot();
	return (Datum) 0;
}

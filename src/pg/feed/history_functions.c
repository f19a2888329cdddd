/* hudi_table_changes, hudi_as_of and hudi_latest_instant. */
#include "postgres.h"

#include "access/table.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/bridge.h"
#include "pg/catalog/hudi_table.h"
#include "pg/feed/bound_argument.h"
#include "pg/feed/feed_call.h"
#include "pg/services/worker_slots.h"
#include "pg/transaction/snapshot.h"
#include "pg/transaction/writer.h"

PG_FUNCTION_INFO_V1(hudi_table_changes);
PG_FUNCTION_INFO_V1(hudi_as_of);
PG_FUNCTION_INFO_V1(hudi_latest_instant);

enum
{
	ARGUMENT_MODE = 1,
	ARGUMENT_START,
	ARGUMENT_END,
	ARGUMENT_INCLUDE_DELETES
};

#define MILLISECOND 1000

/* Hudi shows a completion time only after a pause for clock skew, of 200 ms by default. */
#define COMPLETION_DELAY USECS_PER_SEC

static FeedMode
mode_argument(FunctionCallInfo fcinfo)
{
	const char *mode =
		PG_ARGISNULL(ARGUMENT_MODE) ? "" : text_to_cstring(PG_GETARG_TEXT_PP(ARGUMENT_MODE));

	if (pg_strcasecmp(mode, "cdc") == 0)
		return FEED_CDC;
	if (pg_strcasecmp(mode, "latest_state") != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid mode \"%s\"", mode),
				errhint("The modes are 'latest_state' and 'cdc'."));
	return FEED_LATEST_STATE;
}

static size_t
settled_commits(const CommitOrder *order)
{
	if (order->settled < order->history.count)
		ereport(NOTICE,
				errmsg("commits after unfinished write %s are held back", order->unfinished.text),
				errdetail("At table version 6, commits count in the order in which they began."),
				errhint("If that write has failed, roll it back with the engine that began it."));
	return order->settled;
}

static void
await_moment(TimestampTz moment)
{
	while (GetCurrentTimestamp() < moment)
		sleep_until(moment);
}

static CommitOrder
published_order(const FeedCall *call, const TableConfig *config)
{
	return commit_order_of(call->pool, config,
						   history_read(call->pool, config, &published_commits));
}

/*
 * The commits up to an end. One that lies in the past must mean the same for ever, so it goes by
 * all commits, also those that the snapshot does not see, and waits for any that are completing.
 */
static size_t
locate_end(const FeedCall *call, CommitOrder *order, Bound end)
{
	const TableConfig *config = order->config;
	size_t count = bound_locate(order, end);
	bool names_write = end.kind == BOUND_INSTANT &&
					   timeline_find(&order->history.timeline, end.time, NULL) != NULL;

	if (end.kind == BOUND_EARLIEST ||
		(names_write ? bound_names_commit(order, end) && count <= order->settled
					 : count < order->settled))
		return count;
	if (end.kind == BOUND_LATEST ||
		(!names_write && timestamp_of_instant(config, end.time) > GetCurrentTimestamp()))
		return settled_commits(order);

	TimestampTz moment = Min(timestamp_of_instant(config, end.time), GetCurrentTimestamp());

	await_moment(moment + MILLISECOND);
	writer_await_commit(config->location);
	*order = published_order(call, config);
	if (timeline_has_completion_times(config) && order->history.committed.pending_count > 0 &&
		instant_compare(order->history.committed.pending[0], end.time) <= 0)
	{
		await_moment(moment + COMPLETION_DELAY);
		*order = published_order(call, config);
	}
	bound_require_settled(order, end);
	return bound_locate(order, end);
}

Datum
hudi_table_changes(PG_FUNCTION_ARGS)
{
	FeedMode mode = mode_argument(fcinfo);
	FeedCall *call = feed_call_begin(fcinfo);
	CommitOrder order = feed_call_order(call, GetActiveSnapshot());
	Bound start = bound_argument(fcinfo, ARGUMENT_START, "start_at", order.config);
	Bound end = PG_ARGISNULL(ARGUMENT_END)
					? (Bound){.kind = BOUND_LATEST}
					: bound_argument(fcinfo, ARGUMENT_END, "end_at", order.config);
	size_t end_count = locate_end(call, &order, end);
	size_t start_count = bound_locate(&order, start);

	if (PG_ARGISNULL(ARGUMENT_INCLUDE_DELETES))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("include_deletes must not be null"));
	if (start_count > bound_locate(&order, end))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("start_at must not be after end_at"));
	bound_require_known(call->pool, &order, start, true);
	bound_require_known(call->pool, &order, end, mode == FEED_CDC);
	feed_call_return_changes(
		call,
		(FeedWindow){&order, commit_order_prefix(call->pool, &order, Min(start_count, end_count)),
					 commit_order_prefix(call->pool, &order, end_count)},
		mode, mode == FEED_LATEST_STATE && !PG_GETARG_BOOL(ARGUMENT_INCLUDE_DELETES));
	feed_call_end(call);
	return (Datum) 0;
}

Datum
hudi_as_of(PG_FUNCTION_ARGS)
{
	FeedCall *call = feed_call_begin(fcinfo);
	CommitOrder order = feed_call_order(call, GetActiveSnapshot());
	Bound at = bound_argument(fcinfo, 1, "the time", order.config);
	size_t count = locate_end(call, &order, at);

	bound_require_known(call->pool, &order, at, false);
	feed_call_return_rows(
		call, (FeedWindow){.order = &order, .end = commit_order_prefix(call->pool, &order, count)});
	feed_call_end(call);
	return (Datum) 0;
}

Datum
hudi_latest_instant(PG_FUNCTION_ARGS)
{
	Relation table = hudi_table_open(PG_GETARG_OID(0), AccessShareLock, ACL_SELECT);
	MemPool *pool = pool_create(pool_of_context(CurrentMemoryContext));
	const char *location = table_options_of(RelationGetRelid(table), false)->location;
	ErrorContextCallback frame;

	table_errors_begin(&frame, source_name(RelationGetRelid(table)));

	/* Opening the version fixes which commits of other engines the snapshot sees. */
	const TableConfig *config = snapshot_view(pool, location, GetActiveSnapshot()).version->config;
	CommitOrder order =
		commit_order_of(pool, config, snapshot_history(pool, config, GetActiveSnapshot()));
	size_t count = settled_commits(&order);
	text *instant =
		cstring_to_text(count > 0 ? order.commits[count - 1]->time.text : INSTANT_BEFORE_ALL);

	table_errors_end(&frame);
	pool_destroy(pool);
	table_close(table, NoLock);
	PG_RETURN_TEXT_P(instant);
}

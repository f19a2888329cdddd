/* Another server as a source: one connection for its stream, and one for questions. */
#include "postgres.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/pg_lsn.h"
#include "utils/timestamp.h"

#include "pg/mirror/remote_stream.h"
#include "pg/mirror/remote_table.h"
#include "pg/mirror/session.h"
#include "pg/mirror/slot_records.h"
#include "pg/services/worker_slots.h"

#define MESSAGES_AT_A_TIME 256
#define POLL_MILLISECONDS 1000

/* Short enough that a walsender does not fill a Unix socket meanwhile. */
#define NAP_MICROSECONDS 150

/* The walsender of a connection that has just been closed needs a moment to let go of the slot. */
#define RELEASE_POLLS 250
#define RELEASE_POLL_MILLISECONDS 20

typedef struct RemoteSource
{
	Source source;
	Address address;
	const char *publication;
	Connection *control;
	Connection *replication;
	RemoteStream *stream;
	bool is_busy;
} RemoteSource;

static XLogRecPtr
position_of(const char *text)
{
	return text != NULL ? DatumGetLSN(DirectFunctionCall1(pg_lsn_in, CStringGetDatum(text)))
						: InvalidXLogRecPtr;
}

static SlotState
inspect(Source *source)
{
	RemoteSource *remote = (RemoteSource *) source;
	char **row = connection_query_row(
		remote->control,
		psprintf("SELECT wal_status <> 'lost' AND plugin = 'pgoutput' "
				 "AND database = current_database(), confirmed_flush_lsn, restart_lsn, "
				 "pg_current_wal_flush_lsn(), "
				 "EXISTS (SELECT FROM pg_publication WHERE pubname = %s) "
				 "FROM (SELECT) AS one LEFT JOIN pg_replication_slots ON slot_name = '%s'",
				 quote_literal_cstr(remote->publication), source->slot),
		5);

	return (SlotState){.is_usable = texts_equal(row[0], "t") && row[1] != NULL && row[2] != NULL,
					   .confirmed = position_of(row[1]),
					   .restart = position_of(row[2]),
					   .wal_end = position_of(row[3]),
					   .lacks_publication = !texts_equal(row[4], "t")};
}

static bool
has_slot(Connection *connection, const char *slot, const char *condition)
{
	return connection_query(
			   connection,
			   psprintf("SELECT FROM pg_replication_slots WHERE slot_name = '%s' AND %s", slot,
						condition),
			   0) != NIL;
}

static void
drop_slot(Connection *replication, const char *slot)
{
	if (has_slot(replication, slot, "true"))
		(void) connection_query(replication, psprintf("DROP_REPLICATION_SLOT %s WAIT", slot), 0);
}

void
remote_slot_drop(const char *slot, Address address)
{
	Connection *replication = connection_open(address, true);

	drop_slot(replication, slot);
	connection_close(replication);
}

static void
create_slot(Source *source)
{
	RemoteSource *remote = (RemoteSource *) source;
	Connection *replication = connection_open(remote->address, true);

	slot_record_write(source->slot, remote->address.options);
	drop_slot(replication, source->slot);
	(void) connection_query(
		replication,
		psprintf("CREATE_REPLICATION_SLOT %s LOGICAL pgoutput NOEXPORT_SNAPSHOT", source->slot), 0);
	connection_close(replication);
}

/* Replication commands know no escapes but the doubled quote. */
static char *
quoted(const char *text, char quote)
{
	StringInfo result = makeStringInfo();

	appendStringInfoChar(result, quote);
	for (const char *at = text; *at != '\0'; at++)
		for (int times = *at == quote ? 2 : 1; times > 0; times--)
			appendStringInfoChar(result, *at);
	appendStringInfoChar(result, quote);
	return result->data;
}

static void
open_stream(Source *source, List *followers, XLogRecPtr start)
{
	RemoteSource *remote = (RemoteSource *) source;

	remote->replication = connection_open(remote->address, true);

	/* The password may be another by now. */
	slot_record_write(source->slot, remote->address.options);
	for (int i = 0; i < RELEASE_POLLS && has_slot(remote->control, source->slot, "active"); i++)
		sleep_until(time_after(RELEASE_POLL_MILLISECONDS));
	connection_begin_copy(
		remote->replication,
		psprintf(
			"START_REPLICATION SLOT %s LOGICAL %X/%X (proto_version '1', publication_names %s)",
			source->slot, LSN_FORMAT_ARGS(start), quoted(quoted(remote->publication, '"'), '\'')));
	remote->stream = remote_stream_create(source, followers);
	source->position = start;
}

static void
close_stream(Source *source)
{
	connection_close(((RemoteSource *) source)->replication);
}

/*
 * A walsender delays its server's shutdown until all that it sent is confirmed, which a paused
 * mirror would prevent. If the last report confirms nothing, it waits only for the receipt.
 */
static void
report(const RemoteSource *remote, XLogRecPtr confirmed, bool wants_answer)
{
	StringInfoData message;

	initStringInfo(&message);
	pq_sendbyte(&message, 'r');
	pq_sendint64(&message, remote->source.position);
	pq_sendint64(&message, confirmed);
	pq_sendint64(&message, confirmed);
	pq_sendint64(&message, (uint64) GetCurrentTimestamp());
	pq_sendbyte(&message, wants_answer);
	connection_send(remote->replication, &message);
	pfree(message.data);
}

static void
confirm(Source *source, XLogRecPtr position)
{
	report((RemoteSource *) source, position, false);
}

static void
take_data(RemoteSource *remote, StringInfo data)
{
	int kind = pq_getmsgbyte(data);
	XLogRecPtr sent = (XLogRecPtr) pq_getmsgint64(data);

	(void) pq_getmsgint64(data);
	if (kind == 'w')
	{
		(void) pq_getmsgint64(data);
		remote_stream_take(remote->stream, data);
	}
	else if (kind == 'k')
	{
		if (!remote_stream_is_within_transaction(remote->stream))
			remote->source.position = Max(remote->source.position, sent);

		/* It sends no other until this one is answered. */
		report(remote, InvalidXLogRecPtr, false);
	}
}

/*
 * A walsender sends each message by itself, and is slowed by waking a reader for each. So a reader
 * that has just been busy naps once before it waits on the socket.
 */
static Arrival
receive_message(RemoteSource *remote, StringInfo data)
{
	Arrival arrival = connection_receive(remote->replication, data);

	if (arrival == NOT_YET && remote->is_busy)
	{
		pg_usleep(NAP_MICROSECONDS);
		arrival = connection_receive(remote->replication, data);
	}
	remote->is_busy = arrival == ARRIVED;
	return arrival;
}

static bool
read_messages(Source *source)
{
	RemoteSource *remote = (RemoteSource *) source;
	int count = 0;

	while (count < MESSAGES_AT_A_TIME || remote_stream_is_within_transaction(remote->stream))
	{
		StringInfoData data;
		Arrival arrival = receive_message(remote, &data);

		CHECK_FOR_INTERRUPTS();
		if (arrival == COPY_ENDED)
			ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
					errmsg("the source's server has ended the stream"));
		if (arrival == ARRIVED)
		{
			take_data(remote, &data);
			count = Min(count + 1, MESSAGES_AT_A_TIME);
		}
		else if (remote_stream_is_within_transaction(remote->stream))
			connection_await(remote->replication, POLL_MILLISECONDS);
		else
			break;
	}
	return count > 0;
}

static void
await_messages(Source *source, long milliseconds)
{
	connection_await(((RemoteSource *) source)->replication, milliseconds);
}

static void
stop_reading(Source *source)
{
}

/* Its commit flushes the log, and so also commits that did not wait for that. */
static XLogRecPtr
mark(Source *source)
{
	return position_of(connection_query_row(((RemoteSource *) source)->control,
											"SELECT pg_logical_emit_message(true, 'hudi_fdw', '')",
											1)[0]);
}

static List *
describe(Source *source, const List *known)
{
	RemoteSource *remote = (RemoteSource *) source;

	return remote_tables_describe(remote->control, remote->publication, known);
}

static Definition *
begin_copy(Source *source, const Definition *last)
{
	RemoteSource *remote = (RemoteSource *) source;

	remote->replication = connection_open(remote->address, true);
	(void) connection_query(remote->replication, "BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ",
							0);
	source->position = position_of(connection_query_row(
		remote->replication,
		psprintf("CREATE_REPLICATION_SLOT %s_%d TEMPORARY LOGICAL pgoutput USE_SNAPSHOT",
				 source->slot, MyProcPid),
		2)[1]);
	transaction_begin();

	Definition *definition =
		remote_table_among(remote_tables_describe(remote->replication, remote->publication,
												  list_make1(unconstify(Definition *, last))),
						   last, true);

	definition->dropped = NIL;
	return definition->problem != NULL || remote_table_lock(remote->replication, definition)
			   ? definition
			   : NULL;
}

static void
copy_rows(Source *source, const Definition *definition, CopyTaker take, void *arg)
{
	RemoteSource *remote = (RemoteSource *) source;
	int width = list_length(definition_mirrored_columns(definition));
	StringInfo block = makeStringInfo();
	StringInfoData line;

	connection_begin_copy(
		remote->replication,
		psprintf("COPY (%s) TO STDOUT",
				 remote_table_query(remote->replication, remote->publication, definition)));
	for (Arrival arrival; (arrival = connection_receive(remote->replication, &line)) != COPY_ENDED;)
	{
		if (arrival == ARRIVED)
		{
			int start = message_begin(block, MESSAGE_INSERT);

			tuple_add_line(block, &line, width);
			message_end(block, start);
		}
		if (arrival == NOT_YET || block->len >= BLOCK_BYTES)
		{
			take(arg, block);
			resetStringInfo(block);
		}
		if (arrival == NOT_YET)
			connection_await(remote->replication, POLL_MILLISECONDS);
	}
	take(arg, block);
	connection_close(remote->replication);
}

Source *
remote_source_create(const char *slot, Address address, const char *publication)
{
	static const SourceMethods methods = {.inspect = inspect,
										  .create_slot = create_slot,
										  .open = open_stream,
										  .close = close_stream,
										  .read = read_messages,
										  .await = await_messages,
										  .stop_reading = stop_reading,
										  .confirm = confirm,
										  .mark = mark,
										  .describe = describe,
										  .begin_copy = begin_copy,
										  .copy_rows = copy_rows};
	RemoteSource *remote = palloc(sizeof(RemoteSource));

	*remote = (RemoteSource){
		.source = {.methods = &methods, .slot = pstrdup(slot), .address = address.options},
		.address = address,
		.publication = pstrdup(publication),
		.control = connection_open(address, false)};

	/* One table's lock must not hold up the mirrors of all for long. */
	(void) connection_query(remote->control, "SET lock_timeout = '10s'", 0);
	return &remote->source;
}

/* Connections to another server. */
#include "postgres.h"

#include <libpq-fe.h>

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "pg/mirror/connection.h"
#include "pg/services/work_queue.h"

#define CONNECT_MILLISECONDS 30000
#define POLL_MILLISECONDS 1000

/*
 * Values must be spelled as this server reads them. A walsender must outwait a long commit here, so
 * it is left to keepalives to notice a lost peer. With no timeout at all, it would look for replies
 * after each message.
 */
#define SESSION_SETTINGS                                                                           \
	"SET search_path = pg_catalog, pg_temp; "                                                      \
	"SELECT set_config(name, value, false) FROM (VALUES ('DateStyle', 'ISO, MDY'), "               \
	"('IntervalStyle', 'postgres'), ('TimeZone', 'UTC'), ('extra_float_digits', '3'), "            \
	"('bytea_output', 'hex'), ('lc_monetary', 'C'), ('row_security', 'off'), "                     \
	"('default_transaction_read_only', 'off'), ('synchronous_commit', 'local'), "                  \
	"('statement_timeout', '0'), ('lock_timeout', '0'), ('transaction_timeout', '0'), "            \
	"('idle_session_timeout', '0'), ('idle_in_transaction_session_timeout', '0'), "                \
	"('wal_sender_timeout', '7d'), ('tcp_keepalives_idle', '30'), ('jit', 'off')) "                \
	"AS wanted (name, value) WHERE current_setting(name, true) IS NOT NULL"

struct Connection
{
	PGconn *libpq;
	PGresult *result;
	char *data;
	MemoryContextCallback closer;
};

static _Noreturn void
report_failure(const Connection *connection)
{
	const char *state = PQresultErrorField(connection->result, PG_DIAG_SQLSTATE);
	const char *message = PQresultErrorField(connection->result, PG_DIAG_MESSAGE_PRIMARY);
	const char *hint = PQresultErrorField(connection->result, PG_DIAG_MESSAGE_HINT);

	if (state == NULL || strlen(state) != 5 || message == NULL)
		ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
				errmsg("no connection to the source's server: %s",
					   pchomp(PQerrorMessage(connection->libpq))));
	ereport(ERROR, errcode(MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4])),
			errmsg("the source's server says: %s", message),
			hint != NULL ? errhint("%s", hint) : 0);
}

/* Returns whether the socket is ready. */
static bool
await_socket(const Connection *connection, int event, long milliseconds)
{
	if (PQsocket(connection->libpq) < 0)
		report_failure(connection);

	int events = WaitLatchOrSocket(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH | event,
								   PQsocket(connection->libpq), milliseconds, PG_WAIT_EXTENSION);

	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	return (events & event) != 0;
}

void
connection_await(Connection *connection, long milliseconds)
{
	(void) await_socket(connection, WL_SOCKET_READABLE, milliseconds);
}

static void
forget_results(Connection *connection)
{
	PQclear(connection->result);
	PQfreemem(connection->data);
	connection->result = NULL;
	connection->data = NULL;
}

void
connection_close(Connection *connection)
{
	if (connection->libpq == NULL)
		return;
	forget_results(connection);
	PQfinish(connection->libpq);
	ReleaseExternalFD();
	connection->libpq = NULL;
}

static void
close_with_memory(void *connection)
{
	connection_close(connection);
}

static void
complete_handshake(const Connection *connection)
{
	TimestampTz deadline = time_after(CONNECT_MILLISECONDS);

	for (PostgresPollingStatusType status = PGRES_POLLING_WRITING; status != PGRES_POLLING_OK;)
	{
		if (status == PGRES_POLLING_FAILED || PQstatus(connection->libpq) == CONNECTION_BAD)
			report_failure(connection);
		if (GetCurrentTimestamp() > deadline)
			ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
					errmsg("the source's server does not answer"));
		if (await_socket(connection,
						 status == PGRES_POLLING_READING ? WL_SOCKET_READABLE : WL_SOCKET_WRITEABLE,
						 POLL_MILLISECONDS))
			status = PQconnectPoll(connection->libpq);
	}
}

Connection *
connection_open(Address address, bool replicates)
{
	/* The address overrides what stands before it. */
	const char *names[] = {"application_name",
						   "keepalives_idle",
						   "tcp_user_timeout",
						   "dbname",
						   "replication",
						   "client_encoding",
						   NULL};
	const char *values[] = {"hudi_fdw mirror",
							"30",
							"120000",
							address.options,
							replicates ? "database" : "false",
							GetDatabaseEncodingName(),
							NULL};
	Connection *connection = palloc0(sizeof(Connection));

	connection->closer = (MemoryContextCallback){.func = close_with_memory, .arg = connection};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &connection->closer);
	connection->libpq = PQconnectStartParams(names, values, true);
	if (connection->libpq == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	ReserveExternalFD();
	complete_handshake(connection);
	if (address.needs_password && !PQconnectionUsedPassword(connection->libpq))
		report_missing_password();
	if (connection_server_version(connection) < 130000)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the source's server must have PostgreSQL 13 or later"));
	(void) connection_query(connection, SESSION_SETTINGS, 1);
	return connection;
}

int
connection_server_version(const Connection *connection)
{
	return PQserverVersion(connection->libpq);
}

static bool
is_copying(const PGresult *result)
{
	return PQresultStatus(result) == PGRES_COPY_OUT || PQresultStatus(result) == PGRES_COPY_BOTH;
}

/* Keeps the last. */
static void
await_results(Connection *connection)
{
	forget_results(connection);
	while (!is_copying(connection->result))
	{
		while (PQisBusy(connection->libpq))
		{
			connection_await(connection, POLL_MILLISECONDS);
			if (!PQconsumeInput(connection->libpq))
				report_failure(connection);
		}

		PGresult *next = PQgetResult(connection->libpq);

		if (next == NULL)
			break;
		PQclear(connection->result);
		connection->result = next;
		if (PQresultStatus(next) != PGRES_COMMAND_OK && PQresultStatus(next) != PGRES_TUPLES_OK &&
			!is_copying(next))
			report_failure(connection);
	}
}

static void
run(Connection *connection, const char *sql)
{
	forget_results(connection);
	if (!PQsendQuery(connection->libpq, sql))
		report_failure(connection);
	await_results(connection);
}

static void
require_expected(bool is_expected)
{
	if (!is_expected)
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("unexpected answer from the source's server"));
}

List *
connection_query(Connection *connection, const char *sql, int width)
{
	List *rows = NIL;

	run(connection, sql);
	require_expected(!is_copying(connection->result) && PQnfields(connection->result) >= width);
	for (int row = 0; row < PQntuples(connection->result); row++)
	{
		char **values = palloc0((size_t) width * sizeof(char *));

		for (int i = 0; i < width; i++)
			if (!PQgetisnull(connection->result, row, i))
				values[i] = pstrdup(PQgetvalue(connection->result, row, i));
		rows = lappend(rows, values);
	}
	return rows;
}

char **
connection_query_row(Connection *connection, const char *sql, int width)
{
	List *rows = connection_query(connection, sql, width);

	require_expected(list_length(rows) == 1);
	return linitial(rows);
}

void
connection_begin_copy(Connection *connection, const char *sql)
{
	run(connection, sql);
	require_expected(is_copying(connection->result));
}

Arrival
connection_receive(Connection *connection, StringInfo data)
{
	forget_results(connection);

	int size = PQgetCopyData(connection->libpq, &connection->data, true);

	if (size == 0)
		size = PQconsumeInput(connection->libpq)
				   ? PQgetCopyData(connection->libpq, &connection->data, true)
				   : -2;
	if (size < -1)
		report_failure(connection);
	if (size == -1)
	{
		await_results(connection);
		return COPY_ENDED;
	}
	*data = (StringInfoData){.data = connection->data, .len = size};
	return size > 0 ? ARRIVED : NOT_YET;
}

void
connection_send(Connection *connection, const StringInfoData *data)
{
	if (PQputCopyData(connection->libpq, data->data, data->len) <= 0 ||
		PQflush(connection->libpq) != 0)
		report_failure(connection);
}

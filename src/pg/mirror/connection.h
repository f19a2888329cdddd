/* Connections to another server. Every wait serves interrupts, and every failure is an error. */
#pragma once

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#include "pg/mirror/address.h"

typedef struct Connection Connection;

/* It is closed with the current memory context, at the latest. */
Connection *connection_open(Address address, bool replicates);
void connection_close(Connection *connection);

int connection_server_version(const Connection *connection);

/* The rows of the last statement, each an array of `width` C strings. NULL is null. */
List *connection_query(Connection *connection, const char *sql, int width);

/* The same for exactly one row. */
char **connection_query_row(Connection *connection, const char *sql, int width);

/* Runs a statement that sends copy data. */
void connection_begin_copy(Connection *connection, const char *sql);

typedef enum Arrival
{
	ARRIVED,
	NOT_YET,
	COPY_ENDED
} Arrival;

/* Does not wait. The data lasts until the next call. */
Arrival connection_receive(Connection *connection, StringInfo data);

/* Until there may be data, the latch is set, or the time has passed. */
void connection_await(Connection *connection, long milliseconds);

void connection_send(Connection *connection, const StringInfoData *data);

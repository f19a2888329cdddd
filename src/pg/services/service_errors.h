/* The services that are failing, in shared memory, and when each is tried again. */
#pragma once

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

typedef struct ServiceError
{
	Oid database;
	Oid table; /* the relation that users name */
	char service[16];
	int failures; /* in a row */
	TimestampTz failed_at;
	TimestampTz retry_at;
	char message[512];
} ServiceError;

void service_errors_init(void);

/* All these are about the present database. Returns the time of the next try. */
TimestampTz service_error_record(Oid table, const char *service, const char *message);

void service_error_clear(Oid table, const char *service);

/* The latest, of one service or, for NULL, of any. False if there is none. */
bool service_error_find(Oid table, const char *service, ServiceError *error);

/* Ends the waits of the table's services. */
void service_errors_retry(Oid table);

/* Clears those of all other tables. */
void service_errors_keep_only(const List *tables);

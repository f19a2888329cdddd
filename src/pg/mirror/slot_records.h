/*
 * A file in the data directory for each slot, written before the slot is made. It outlasts the
 * mirrors, the extension and the database, so that the slot is dropped whatever became of those.
 */
#pragma once

#include "nodes/pg_list.h"

char *local_slot_name(void);
char *remote_slot_name(Oid server, Oid role, const char *publication);

/* InvalidOid if the name is not one of ours. */
Oid database_of_slot(const char *slot);

/* `address` is the connection string of another server, or NULL. */
void slot_record_write(const char *slot, const char *address);

/* False if there is none. */
bool slot_record_read(const char *slot, char **address);
void slot_record_remove(const char *slot);
char *slot_record_path(const char *slot);

/* The names of their slots. */
List *slot_records_list(void);

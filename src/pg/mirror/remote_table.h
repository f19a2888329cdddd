/* Source tables in a publication of another server. */
#pragma once

#include "pg/mirror/connection.h"
#include "pg/mirror/definition.h"

/*
 * The definitions of the published tables among `known`, or of all if that is NIL. They have
 * inherited nothing. Takes no lock there, except on a partition that is not known.
 */
List *remote_tables_describe(Connection *connection, const char *publication, const List *known);

/* The table's successor among those, with what it inherits. */
Definition *remote_table_among(const List *described, const Definition *last, bool may_go_by_name);

/* In a transaction: locks the table, and says whether the snapshot still shows it as it is. */
bool remote_table_lock(Connection *connection, const Definition *definition);

/* A query for the mirrored columns of the published rows. */
char *remote_table_query(Connection *connection, const char *publication,
						 const Definition *definition);

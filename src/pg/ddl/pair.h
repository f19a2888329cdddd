/* Making a front and its foreign table, and keeping the two alike. */
#pragma once

#include "pg/ddl/declaration.h"

/*
 * The PRIMARY KEY that a front with these ColumnDefs gets when none is written. NULL if the table
 * has no key, or its key columns are not all declared and free of nulls.
 */
Constraint *pair_implied_primary_key(const Declaration *declaration, List *columns);

/* What a front is partitioned by. It never routes a row, since the one partition takes them all. */
PartitionElem *pair_partition_key(const char *name, List *columns, const Constraint *primary_key);

/* Gives a partitioned table without partitions its foreign table, and the primary key if any. */
void pair_complete(Oid front, Oid server, List *options, Constraint *primary_key);

/* Makes whatever drops the foreign table's server drop the front too. */
void pair_tie_to_server(Oid front, Oid server);

/* Gives the foreign table the name that its front now has. */
void pair_follow_name(Oid front);

/* Gives it the front's owner and row security, and takes away what was granted on it. */
void pair_follow_access(Oid front);

/* Makes the key promise no more than the stored table keeps. */
void pair_qualify_primary_key(const Declaration *declaration, Constraint *primary_key);

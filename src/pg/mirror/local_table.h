/* A source table in this database. */
#pragma once

#include "pg/mirror/definition.h"

/* As the catalog snapshot has it, which may be historic. Takes no lock. NULL if it is gone. */
Definition *local_table_describe(Oid id);

/* Adds the bounds of partitions. This locks them, and so may wait. */
void local_table_add_bounds(Definition *definition);

/* Locks the table that was mirrored, or else one of its name, and describes it whole. */
Definition *local_table_find(const Definition *last);

/* What reading the table and creating a slot would need. A table that is gone needs nothing. */
void local_table_require_rights(const Definition *definition, Oid role);

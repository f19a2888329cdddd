/* Lists of OIDs from the catalog, as it is now. */
#pragma once

#include "nodes/pg_list.h"

/* Those that accept connections. It needs no connection to any of them. */
List *open_databases(void);

/* Likewise, with those that accept none. */
List *all_databases(void);

/* The relations that users name, without those of plain Parquet files. */
List *hudi_tables_of_database(void);

/* All of ours: those behind fronts, those without one, and those of plain Parquet files. */
List *hudi_foreign_tables_of_database(void);

List *hudi_servers_of_database(void);

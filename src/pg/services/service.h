/* What a table's services have in common, whether a user or a worker runs them. */
#pragma once

#include "fmgr.h"

#include "engine/services/service_lock.h"
#include "pg/catalog/hudi_table.h"

/* All that a service needs of the catalog, so that a worker can do without a lock on the table. */
typedef struct ServiceTable
{
	Oid relid;        /* of the foreign table */
	const char *name; /* as users know it */
	const TableOptions *options;
} ServiceTable;

typedef enum ServiceMode
{
	SERVICE_NOW,    /* all that there is to do, after waiting for any other service */
	SERVICE_IF_DUE, /* only what is due, and nothing while another service runs */

	/* As the last, but it only finishes or undoes what this cluster has begun. */
	SERVICE_IF_BEGUN
} ServiceMode;

/* For a transaction that has locked the foreign table. Palloc'd. */
ServiceTable *service_table_of(Oid foreign_relid);

/*
 * For a procedure that runs a service on its first argument: checks ownership, locks the table, and
 * refuses on a standby, or if the transaction is read-only or has written to the table.
 */
ServiceTable *service_table_argument(FunctionCallInfo fcinfo);

#define VERB_ERASE "erase"
#define VERB_RESTORE "restore"

/* For the engine, with the table's properties as they are now. */
Service service_describe(MemPool *pool, const ServiceTable *table, const char *role,
						 const char *verb);

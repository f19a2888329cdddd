/* How workers get out of the way of statements. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/syscache.h"

#include "pg/compat.h"
#include "pg/mirror/processes.h"
#include "pg/services/activity.h"
#include "pg/services/table_events.h"
#include "pg/services/worker_settings.h"
#include "pg/services/worker_slots.h"
#include "pg/services/yielding.h"
#include "pg/transaction/location_lock.h"

#define POLL_MILLISECONDS 5

/* A worker needs some time to undo its work. */
#define POLLS_BETWEEN_INTERRUPTS 200

static ProcessUtility_hook_type next_hook;

/* Each of the two modes conflicts with the other, and not with itself. */
void
workers_keep_out(const char *location)
{
	for (int polls = 0; !location_try_lock_as(location, LOCATION_WORKERS, ShareLock); polls++)
	{
		if (polls % POLLS_BETWEEN_INTERRUPTS == 0)
			workers_interrupt(EVERY_DATABASE, location);
		sleep_until(time_after(POLL_MILLISECONDS));
	}
}

bool
worker_try_location(const char *location)
{
	worker_enter_location(location);
	return location_try_lock_as(location, LOCATION_WORKERS, RowExclusiveLock);
}

static bool
is_template(Oid database)
{
	HeapTuple row = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(database));
	bool is_marked = row != NULL && ((Form_pg_database) GETSTRUCT(row))->datistemplate;

	if (row != NULL)
		ReleaseSysCache(row);
	return is_marked;
}

/* Only recent minor releases export have_createdb_privilege(). */
static bool
may_create_databases(void)
{
	HeapTuple row = SearchSysCache1(AUTHOID, ObjectIdGetDatum(GetUserId()));
	bool has_right = row != NULL && ((Form_pg_authid) GETSTRUCT(row))->rolcreatedb;

	if (row != NULL)
		ReleaseSysCache(row);
	return has_right || superuser();
}

/* The lock is the one that the statement is about to take, and no worker can connect past it. */
static void
clear_database(const char *name, bool is_only_copied)
{
	Oid database = get_database_oid(name, true);

	if (!OidIsValid(database) || XactReadOnly ||
		!(object_ownercheck(DatabaseRelationId, database, GetUserId()) ||
		  (is_only_copied && is_template(database) && may_create_databases())))
		return;
	LockSharedObject(DatabaseRelationId, database, 0,
					 is_only_copied ? ShareLock : AccessExclusiveLock);
	workers_terminate(database);
	mirror_processes_terminate(database);
}

static DefElem *
find_option(List *options, const char *name)
{
	ListCell *cell;

	foreach(cell, options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return lfirst(cell);
	return NULL;
}

/* PostgreSQL ends autovacuum's workers for these statements, and fails on any other process. */
static void
prepare_for(Node *statement)
{
	if (IsA(statement, CreatedbStmt))
	{
		DefElem *source = find_option(((CreatedbStmt *) statement)->options, "template");

		clear_database(source != NULL && source->arg != NULL ? defGetString(source) : "template1",
					   true);
	}
	else if (IsA(statement, DropdbStmt))
		clear_database(((DropdbStmt *) statement)->dbname, false);
	else if (IsA(statement, RenameStmt) &&
			 ((RenameStmt *) statement)->renameType == OBJECT_DATABASE)
		clear_database(((RenameStmt *) statement)->subname, false);
	else if (IsA(statement, AlterDatabaseStmt) &&
			 find_option(((AlterDatabaseStmt *) statement)->options, "tablespace") != NULL)
		clear_database(((AlterDatabaseStmt *) statement)->dbname, false);
}

static void
follow_up(Node *statement)
{
	if (IsA(statement, AlterDatabaseSetStmt))
	{
		const AlterDatabaseSetStmt *alter = (AlterDatabaseSetStmt *) statement;
		const char *name = alter->setstmt->name;

		if (name != NULL && pg_strncasecmp(name, "hudi_fdw.", strlen("hudi_fdw.")) != 0)
			return;
		CommandCounterIncrement();
		workers_hear_of_settings(get_database_oid(alter->dbname, false),
								 name == NULL || pg_strcasecmp(name, SETTING_SERVICES) == 0);
	}
	else if (IsA(statement, AlterDatabaseStmt) &&
			 find_option(((AlterDatabaseStmt *) statement)->options, "allow_connections") != NULL)
		workers_hear_of_settings(get_database_oid(((AlterDatabaseStmt *) statement)->dbname, false),
								 false);
}

static void
process_utility(PlannedStmt *planned, const char *query_text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo params, QueryEnvironment *environment,
				DestReceiver *destination, QueryCompletion *completion)
{
	Node *statement = planned->utilityStmt;
	bool is_call = IsA(statement, CallStmt);

	prepare_for(statement);
	PG_TRY();
	{
		next_hook(planned, query_text, read_only_tree, context, params, environment, destination,
				  completion);
	}
	PG_FINALLY();
	{
		/* However a procedure of ours ends, its row leaves hudi_stat_progress. */
		if (is_call)
			activity_end();
	}
	PG_END_TRY();
	if (!is_call)
		follow_up(statement);
}

void
yielding_init(void)
{
	next_hook = ProcessUtility_hook != NULL ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
}

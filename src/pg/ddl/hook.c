/* The utility hook: routes statements that concern Hudi tables, and passes on all others. */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "pg/catalog/location.h"
#include "pg/catalog/state_guard.h"
#include "pg/compat.h"
#include "pg/ddl/drop.h"
#include "pg/ddl/files.h"
#include "pg/ddl/guards.h"
#include "pg/ddl/signposts.h"
#include "pg/ddl/utility.h"
#include "pg/module.h"
#include "pg/types/type_guard.h"

static ProcessUtility_hook_type next_hook;

void
utility_run(const UtilityCall *call, Node *statement)
{
	PlannedStmt *planned = makeNode(PlannedStmt);

	*planned = *call->planned;
	planned->utilityStmt = statement;
	next_hook(planned, call->query_text, false, call->context, call->params, call->environment,
			  call->destination, call->completion);
	CommandCounterIncrement();
}

void
utility_alter_table(Oid relid, List *commands, bool recurse)
{
	AlterTableStmt *statement = makeNode(AlterTableStmt);
	UtilityCall call = {.planned = makeNode(PlannedStmt),
						.query_text = "",
						.context = PROCESS_UTILITY_SUBCOMMAND,
						.destination = None_Receiver};

	call.planned->commandType = CMD_UTILITY;
	call.planned->stmt_location = -1;
	statement->relation =
		makeRangeVar(get_namespace_name(get_rel_namespace(relid)), get_rel_name(relid), -1);
	statement->relation->inh = recurse;
	statement->cmds = commands;
	statement->objtype = OBJECT_TABLE;
	utility_run(&call, (Node *) statement);
}

uint64
utility_execute(const UtilityCall *call, PlannedStmt *plan, uint64 limit)
{
	QueryDesc *run = CreateQueryDesc(plan, call->query_text, GetActiveSnapshot(), InvalidSnapshot,
									 None_Receiver, call->params, call->environment, 0);

	ExecutorStart(run, 0);
	ExecutorRun(run, ForwardScanDirection, limit);

	uint64 rows = run->estate->es_processed;

	ExecutorFinish(run);
	ExecutorEnd(run);
	FreeQueryDesc(run);
	return rows;
}

bool
utility_is_restoring(void)
{
	return !check_function_bodies && !row_security;
}

bool
is_hudi_access_method(const char *name)
{
	return name != NULL && strcmp(name, "hudi") == 0;
}

static bool
take_over(const UtilityCall *call, Node *statement)
{
	if (IsA(statement, CopyStmt))
		return copy_table_out(call, (CopyStmt *) statement);
	if (IsA(statement, VacuumStmt))
		return vacuum_tables(call, (VacuumStmt *) statement);

	if (IsBinaryUpgrade)
		return upgrade_statement(call, statement);

	/* PostgreSQL refuses all DDL then. */
	if (XactReadOnly || IsInParallelMode())
		return false;
	guard_types_in_use(statement);
	switch (nodeTag(statement))
	{
		case T_CreateStmt:
			return create_table(call, (CreateStmt *) statement);
		case T_CreateForeignTableStmt:
			return create_foreign_table(call, (CreateForeignTableStmt *) statement);
		case T_CreateTableAsStmt:
			return create_table_as(call, (CreateTableAsStmt *) statement);
		case T_AlterTableStmt:
			return alter_table(call, (AlterTableStmt *) statement);
		case T_RenameStmt:
			return rename_table(call, (RenameStmt *) statement);
		case T_TruncateStmt:
			return truncate_only(call, (TruncateStmt *) statement);
		case T_ImportForeignSchemaStmt:
			signpost_missing_extension(((ImportForeignSchemaStmt *) statement)->server_name);
			return false;
		case T_ReindexStmt:
			signpost_reindex((ReindexStmt *) statement);
			return false;
		default:
			guard_statement(statement);
			return false;
	}
}

static void
process_utility(PlannedStmt *planned, const char *query_text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo params, QueryEnvironment *environment,
				DestReceiver *destination, QueryCompletion *completion)
{
	UtilityCall call = {planned, query_text, context, params, environment, destination, completion};
	bool may_cascade =
		IsA(planned->utilityStmt, DropStmt) || IsA(planned->utilityStmt, DropOwnedStmt);

	if (!take_over(&call, planned->utilityStmt))
		next_hook(planned, query_text, read_only_tree, context, params, environment, destination,
				  completion);
	if (may_cascade)
		drop_refuse_lost_columns();
}

void
ddl_init(void)
{
	location_init();
	state_guard_install();
	create_init();
	files_init();
	drop_init();
	signposts_init();
	next_hook = ProcessUtility_hook != NULL ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
}

/* One call of the utility hook, and the statements that the extension takes part in. */
#pragma once

#include "tcop/utility.h"

typedef struct UtilityCall
{
	PlannedStmt *planned;
	const char *query_text;
	ProcessUtilityContext context;
	ParamListInfo params;
	QueryEnvironment *environment;
	DestReceiver *destination;
	QueryCompletion *completion;
} UtilityCall;

/* Has PostgreSQL run this statement in place of the call's own. It may scribble on it. */
void utility_run(const UtilityCall *call, Node *statement);

/* Runs AlterTableCmds as a part of the current statement, past the guards of the hook. */
void utility_alter_table(Oid relid, List *commands, bool recurse);

/*
 * Runs a plan under the active snapshot, for at most `limit` rows unless that is 0, and returns how
 * many it processed. The call gives only the text, the parameters and the environment.
 */
uint64 utility_execute(const UtilityCall *call, PlannedStmt *plan, uint64 limit);

/* Whether the session has the settings with which pg_dump begins a script. */
bool utility_is_restoring(void);

/*
 * Each either runs the call's statement and returns true, or leaves it to PostgreSQL. None changes
 * the statement, which may belong to a cached plan.
 */
bool create_table(const UtilityCall *call, const CreateStmt *statement);
bool create_foreign_table(const UtilityCall *call, const CreateForeignTableStmt *statement);
bool create_table_as(const UtilityCall *call, const CreateTableAsStmt *statement);
bool alter_table(const UtilityCall *call, const AlterTableStmt *statement);
bool rename_table(const UtilityCall *call, const RenameStmt *statement);
bool copy_table_out(const UtilityCall *call, const CopyStmt *statement);
bool truncate_only(const UtilityCall *call, const TruncateStmt *statement);
bool vacuum_tables(const UtilityCall *call, const VacuumStmt *statement);
bool upgrade_statement(const UtilityCall *call, const Node *statement);

/* Defines the setting hudi_fdw.restore_empty. */
void create_init(void);

/* Whether the name after USING is ours. It may be NULL. */
bool is_hudi_access_method(const char *name);

/* CREATE TABLE ... USING hudi. InvalidOid if IF NOT EXISTS skipped it. */
Oid create_pair(const UtilityCall *call, const CreateStmt *statement, bool must_be_new);

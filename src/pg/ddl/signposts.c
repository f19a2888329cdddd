/* Leading a user on from what PostgreSQL itself says of Hudi tables. */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/namespace.h"
#include "fmgr.h"
#include "foreign/foreign.h"
#include "utils/lsyscache.h"

#include "pg/catalog/hudi_table.h"
#include "pg/ddl/signposts.h"

static emit_log_hook_type next_hook;

static bool
refuses_merge_on_foreign_table(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_FEATURE_NOT_SUPPORTED && error->message_id != NULL &&
		   strcmp(error->message_id, "cannot execute MERGE on relation \"%s\"") == 0 &&
		   error->detail != NULL &&
		   strcmp(error->detail, _("This operation is not supported for foreign tables.")) == 0;
}

/*
 * The parser refuses the statement before any other hook sees it. This one runs before the client
 * is told, but too late to ask the catalog whose table it is. PostgreSQL does not promise to pass
 * a change on; if it stops doing so, only the hint is lost.
 */
static void
add_merge_hint(ErrorData *error)
{
	if (error->hint == NULL && refuses_merge_on_foreign_table(error))
		error->hint = pstrdup("If it is a Hudi table, CALL hudi_enable_merge(table) once. Tables "
							  "made with USING hudi need no call.");
	if (next_hook != NULL)
		next_hook(error);
}

void
signposts_init(void)
{
	next_hook = emit_log_hook;
	emit_log_hook = add_merge_hint;
}

void
signpost_missing_extension(const char *server_name)
{
	if (strcmp(server_name, BUILT_IN_SERVER) == 0 &&
		!OidIsValid(get_foreign_server_oid(server_name, true)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("server \"%s\" does not exist", server_name),
				errhint("Run CREATE EXTENSION hudi_fdw in this database."));
}

void
signpost_reindex(const ReindexStmt *statement)
{
	if (statement->relation == NULL)
		return;

	Oid relid = RangeVarGetRelid(statement->relation, NoLock, true);

	if (statement->kind == REINDEX_OBJECT_INDEX)
		relid = IndexGetRelation(relid, true);
	if (OidIsValid(foreign_table_behind(relid)))
		ereport(NOTICE, errmsg("Hudi table \"%s\" has no B-tree to rebuild", get_rel_name(relid)),
				errdetail("That is why psql marks its primary key INVALID. The key is kept unique "
						  "all the same."),
				errhint("To build its record index anew, CALL hudi_reindex(table)."));
}

PG_FUNCTION_INFO_V1(hudi_access_method);

/*
 * The utility hook takes every USING hudi, so no table has this method. It is there for psql to
 * list and complete, and so that a server without the hook loads the library, which says what is
 * wrong. With the hook, only the default leads here.
 */
Datum
hudi_access_method(PG_FUNCTION_ARGS)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("hudi cannot be the default access method"),
			errhint("Run RESET default_table_access_method, and write USING hudi in each CREATE "
					"TABLE that needs it."));
}

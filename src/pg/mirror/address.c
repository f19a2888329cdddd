/* The address of another server, from the options of a foreign server and a user mapping. */
#include "postgres.h"

#include <libpq-fe.h>

#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "pg/compat.h"
#include "pg/mirror/address.h"

static bool
is_libpq_option(const char *name)
{
	PQconninfoOption *known = PQconndefaults();
	bool is_known = false;

	for (const PQconninfoOption *at = known; at != NULL && at->keyword != NULL; at++)
		is_known |= strcmp(at->keyword, name) == 0;
	PQconninfoFree(known);
	return is_known;
}

static void
append_option(StringInfo text, const char *name, const char *value)
{
	appendStringInfo(text, "%s='", name);
	for (const char *at = value; *at != '\0'; at++)
		appendStringInfo(text, "%s%c", *at == '\'' || *at == '\\' ? "\\" : "", *at);
	appendStringInfoString(text, "' ");
}

/* Its validator keeps options that name files of this server for superusers. */
static void
require_postgres_fdw(const ForeignServer *server)
{
	const char *validator = get_func_name(GetForeignDataWrapper(server->fdwid)->fdwvalidator);

	if (validator == NULL || strcmp(validator, "postgres_fdw_validator") != 0)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("server \"%s\" does not use the wrapper postgres_fdw", server->servername));
}

void
report_missing_password(void)
{
	ereport(ERROR, errcode(ERRCODE_S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED),
			errmsg("password is required"),
			errdetail("A role that is no superuser must have a password in its user mapping, and "
					  "the other server must ask for it."));
}

Address
address_of_server(Oid server_id, Oid role)
{
	const ForeignServer *server = GetForeignServer(server_id);
	AclResult usage = object_aclcheck(ForeignServerRelationId, server_id, role, ACL_USAGE);
	StringInfo text = makeStringInfo();
	bool needs_password = !superuser_arg(role);
	bool has_password = false;
	ListCell *cell;

	require_postgres_fdw(server);
	if (usage != ACLCHECK_OK)
		aclcheck_error(usage, OBJECT_FOREIGN_SERVER, server->servername);
	foreach(cell, list_concat_copy(server->options, GetUserMapping(role, server_id)->options))
	{
		DefElem *option = lfirst(cell);

		if (strcmp(option->defname, "password_required") == 0)
			needs_password &= defGetBoolean(option);
		else if (is_libpq_option(option->defname))
			append_option(text, option->defname, defGetString(option));
		has_password |= strcmp(option->defname, "password") == 0 && *defGetString(option) != '\0';
	}
	if (needs_password && !has_password)
		report_missing_password();
	return (Address){text->data, needs_password};
}

/* The wrapper's validator, which sees the options of every kind of object. */
#include "postgres.h"

#include "access/reloptions.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_user_mapping.h"
#include "commands/defrem.h"

#include "pg/catalog/location.h"
#include "pg/catalog/options.h"
#include "pg/module.h"

PG_FUNCTION_INFO_V1(hudi_fdw_validator);

static void
check_root(const char *root)
{
	location_require_root_setter();
	if (!is_absolute_path(location_local_path(root)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for option \"root\": \"%s\"", root),
				errhint("Give an absolute path."));
}

static void
check_option(Oid catalog, DefElem *option)
{
	static const struct
	{
		Oid catalog;
		const char *name;
		void (*check)(const char *value); /* NULL if not supported */
	} known[] = {
		{ForeignServerRelationId, "root", check_root},
		{ForeignServerRelationId, "endpoint", NULL},
		{ForeignServerRelationId, "region", NULL},
		{ForeignServerRelationId, "url_style", NULL},
		{UserMappingRelationId, "access_key_id", NULL},
		{UserMappingRelationId, "secret_access_key", NULL},
		{UserMappingRelationId, "session_token", NULL},
	};
	List *valid = NIL;

	for (size_t i = 0; i < COUNT_OF(known); i++)
	{
		if (known[i].catalog != catalog)
			continue;
		if (strcmp(known[i].name, option->defname) == 0)
		{
			if (known[i].check == NULL)
				option_refuse_unsupported(known[i].name);
			known[i].check(defGetString(option));
			return;
		}
		valid = lappend(valid, (void *) known[i].name);
	}
	option_refuse_unknown(option->defname, valid);
}

Datum
hudi_fdw_validator(PG_FUNCTION_ARGS)
{
	require_preload();

	List *options = options_normalize(untransformRelOptions(PG_GETARG_DATUM(0)));
	Oid catalog = PG_GETARG_OID(1);
	ListCell *cell;

	if (catalog == ForeignTableRelationId)
		options_parse(options);
	else
	{
		foreach(cell, options)
			check_option(catalog, lfirst(cell));
	}
	PG_RETURN_VOID();
}

/* The wrapper's validator, which sees the options of every kind of object. */
#include "postgres.h"

#include "access/reloptions.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_user_mapping.h"
#include "commands/defrem.h"

#include "pg/catalog/location.h"
#include "pg/catalog/object_store.h"
#include "pg/catalog/options.h"

PG_FUNCTION_INFO_V1(hudi_fdw_validator);

static void
check_root(const char *name, const char *root)
{
	option_require_file_rights(name);
	if (object_store_path(root) == NULL && !is_absolute_path(location_local_path(root)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for option \"root\": \"%s\"", root),
				errhint("Give an absolute path, or s3://bucket/folder."));
}

static void
check_option(Oid catalog, DefElem *option)
{
	static const struct
	{
		Oid catalog;
		const char *name;
		void (*check)(const char *name, const char *value);
	} known[] = {
		{ForeignServerRelationId, "root", check_root},
		{ForeignServerRelationId, "endpoint", object_store_check_endpoint},
		{ForeignServerRelationId, "region", object_store_check_region},
		{ForeignServerRelationId, "url_style", object_store_check_url_style},
		{ForeignServerRelationId, "dialect", object_store_check_dialect},
		{ForeignServerRelationId, "ca_file", object_store_check_ca_file},
		{ForeignServerRelationId, "use_process_credentials",
		 object_store_check_process_credentials},
		{UserMappingRelationId, "access_key_id", object_store_check_credential},
		{UserMappingRelationId, "secret_access_key", object_store_check_credential},
		{UserMappingRelationId, "session_token", object_store_check_credential},
	};
	List *valid = NIL;

	for (size_t i = 0; i < COUNT_OF(known); i++)
	{
		if (known[i].catalog != catalog)
			continue;
		if (strcmp(known[i].name, option->defname) == 0)
		{
			known[i].check(known[i].name, defGetString(option));
			return;
		}
		valid = lappend(valid, (void *) known[i].name);
	}
	option_refuse_unknown(option->defname, valid);
}

Datum
hudi_fdw_validator(PG_FUNCTION_ARGS)
{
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
	if (catalog == UserMappingRelationId && options != NIL &&
		(options_get(options, "access_key_id") == NULL ||
		 options_get(options, "secret_access_key") == NULL))
		ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
				errmsg("a user mapping needs both access_key_id and secret_access_key"),
				errhint("For a public bucket, give it no options."));
	PG_RETURN_VOID();
}

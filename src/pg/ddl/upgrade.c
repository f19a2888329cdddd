/* What pg_upgrade would leave out as it rebuilds the catalog in the new cluster. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "foreign/foreign.h"
#include "utils/lsyscache.h"

#include "pg/catalog/hudi_table.h"
#include "pg/catalog/location.h"
#include "pg/catalog/options.h"
#include "pg/ddl/pair.h"
#include "pg/ddl/utility.h"
#include "pg/transaction/server_identity.h"
#include "storage/storage.h"

/* pg_upgrade carries over only PostgreSQL's files, and offers a script that deletes the rest. */
static void
require_folder(Oid foreign_relid)
{
	const ForeignTable *table = GetForeignTable(foreign_relid);
	const char *written = options_get(options_normalize(table->options), "location");

	if (written == NULL)
		return;

	const char *path = location_resolve(table->serverid, written).path;

	if (location_within_data_directory(path) != NULL && !storage_exists(path))
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_FILE),
			errmsg("the new data directory lacks \"%s\", the folder of Hudi table \"%s\"",
				   location_within_data_directory(path), get_rel_name(foreign_relid)),
			errdetail("pg_upgrade does not copy the folders of Hudi tables."),
			errhint("Make the new cluster again, and before pg_upgrade copy the folders into it, "
					"or give it the old cluster's hudi_fdw.root."));
}

bool
upgrade_statement(const UtilityCall *call, const Node *statement)
{
	bool creates = IsA(statement, CreateForeignTableStmt);

	if (!creates && !IsA(statement, AlterTableStmt))
		return false;

	const RangeVar *name = creates ? ((const CreateStmt *) statement)->relation
								   : ((const AlterTableStmt *) statement)->relation;

	utility_run(call, copyObject(unconstify(Node *, statement)));

	Oid relid = RangeVarGetRelid(name, NoLock, true);

	if (creates && is_hudi_foreign_table(relid))
	{
		server_note_upgrade();
		require_folder(relid);
	}
	else if (OidIsValid(foreign_table_behind(relid)))
	{
		pair_tie_to_server(relid, GetForeignTable(foreign_table_behind(relid))->serverid);
		pair_follow_access(relid);
	}
	return true;
}

/* Lists of OIDs from the catalog. */
#include "postgres.h"

#include "access/heapam.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/partition.h"
#include "catalog/pg_database.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_foreign_table.h"
#include "utils/snapmgr.h"

#include "pg/catalog/hudi_table.h"
#include "pg/catalog/listing.h"
#include "pg/catalog/options.h"

/* What `oid_of` gives for each row of the catalog, unless that is InvalidOid. */
static List *
catalog_oids(Oid catalog, Oid (*oid_of)(Relation catalog, HeapTuple row))
{
	Relation table = table_open(catalog, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(table, 0, NULL);
	List *oids = NIL;

	for (HeapTuple row; (row = heap_getnext(scan, ForwardScanDirection)) != NULL;)
	{
		Oid oid = oid_of(table, row);

		if (OidIsValid(oid))
			oids = lappend_oid(oids, oid);
	}
	table_endscan(scan);
	table_close(table, AccessShareLock);
	return oids;
}

static Oid
open_database(Relation catalog, HeapTuple row)
{
	Form_pg_database database = (Form_pg_database) GETSTRUCT(row);

	return database->datallowconn && !database_is_invalid_form(database) ? database->oid
																		 : InvalidOid;
}

List *
open_databases(void)
{
	(void) GetTransactionSnapshot();
	return catalog_oids(DatabaseRelationId, open_database);
}

static Oid
valid_database(Relation catalog, HeapTuple row)
{
	Form_pg_database database = (Form_pg_database) GETSTRUCT(row);

	return database_is_invalid_form(database) ? InvalidOid : database->oid;
}

List *
all_databases(void)
{
	(void) GetTransactionSnapshot();
	return catalog_oids(DatabaseRelationId, valid_database);
}

/* Nothing here fails if the table is being dropped. */
static Oid
hudi_table(Relation catalog, HeapTuple row)
{
	Form_pg_foreign_table table = (Form_pg_foreign_table) GETSTRUCT(row);
	bool is_null;
	Datum options =
		heap_getattr(row, Anum_pg_foreign_table_ftoptions, RelationGetDescr(catalog), &is_null);

	if (is_null || !is_hudi_server(table->ftserver) ||
		options_parse(untransformRelOptions(options))->table.is_plain_parquet)
		return InvalidOid;

	List *parents = get_partition_ancestors(table->ftrelid);

	return parents != NIL ? linitial_oid(parents) : table->ftrelid;
}

List *
hudi_tables_of_database(void)
{
	return catalog_oids(ForeignTableRelationId, hudi_table);
}

static Oid
hudi_foreign_table(Relation catalog, HeapTuple row)
{
	Oid relid = ((Form_pg_foreign_table) GETSTRUCT(row))->ftrelid;

	return is_hudi_foreign_table(relid) ? relid : InvalidOid;
}

List *
hudi_foreign_tables_of_database(void)
{
	return catalog_oids(ForeignTableRelationId, hudi_foreign_table);
}

static Oid
hudi_server(Relation catalog, HeapTuple row)
{
	Oid server = ((Form_pg_foreign_server) GETSTRUCT(row))->oid;

	return is_hudi_server(server) ? server : InvalidOid;
}

List *
hudi_servers_of_database(void)
{
	return catalog_oids(ForeignServerRelationId, hudi_server);
}

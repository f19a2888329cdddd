/* The samples of a table's values that ANALYZE has left in the catalog. */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/partition.h"
#include "catalog/pg_foreign_table.h"
#include "commands/defrem.h"
#include "utils/catcache.h"
#include "utils/inval.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/catalog/hudi_table.h"
#include "pg/services/statistics.h"

static List *
relations_at(const char *location)
{
	Relation catalog = table_open(ForeignTableRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	List *relations = NIL;

	for (HeapTuple row; (row = systable_getnext(scan)) != NULL;)
	{
		Oid relid = ((Form_pg_foreign_table) GETSTRUCT(row))->ftrelid;

		if (is_hudi_foreign_table(relid) && strcmp(table_location_of(relid), location) == 0)
			relations =
				list_concat_unique_oid(lcons_oid(relid, relations), get_partition_ancestors(relid));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);

	/* Parents first, as others lock them. */
	List *reversed = NIL;
	ListCell *cell;

	foreach(cell, relations)
		reversed = lcons_oid(lfirst_oid(cell), reversed);
	return reversed;
}

static bool
has_statistics(Oid relid)
{
	CatCList *rows = SearchSysCacheList1(STATRELATTINH, ObjectIdGetDatum(relid));
	bool has_any = rows->n_members > 0;

	ReleaseSysCacheList(rows);
	return has_any;
}

static void
forget(Oid relid)
{
	/* The lock of ANALYZE, which lets readers and writers be. */
	Relation relation = try_relation_open(relid, ShareUpdateExclusiveLock);
	ListCell *cell;

	if (relation == NULL)
		return;
	RemoveStatistics(relid, 0);
	foreach(cell, RelationGetStatExtList(relation))
	{
		RemoveStatisticsDataById(lfirst_oid(cell), false);
		RemoveStatisticsDataById(lfirst_oid(cell), true);
	}
	CacheInvalidateRelcache(relation);
	relation_close(relation, NoLock);
}

bool
statistics_forget(const char *location, Oid foreign_relid)
{
	bool had_any = has_statistics(foreign_relid);
	ListCell *cell;

	foreach(cell, relations_at(location))
		forget(lfirst_oid(cell));
	CommandCounterIncrement();
	return had_any;
}

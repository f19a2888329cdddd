/* Lists of options, as statements and the catalog have them. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_foreign_table.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "utils/formatting.h"
#include "utils/inval.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/catalog/options.h"

static DefElem *
make_option(const char *name, const char *value)
{
	return makeDefElem(pstrdup(name), (Node *) makeString(pstrdup(value)), -1);
}

List *
options_normalize(List *options)
{
	List *normalized = NIL;
	ListCell *cell;

	foreach(cell, options)
	{
		DefElem *option = lfirst(cell);
		const char *name = option->defnamespace == NULL
							   ? option->defname
							   : psprintf("%s.%s", option->defnamespace, option->defname);
		DefElem *copy = make_option(asc_tolower(name, strlen(name)),
									option->arg == NULL ? "true" : defGetString(option));

		copy->defaction = option->defaction;
		normalized = lappend(normalized, copy);
	}
	return normalized;
}

const char *
options_get(List *options, const char *name)
{
	ListCell *cell;

	foreach(cell, options)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return defGetString(lfirst(cell));
	}
	return NULL;
}

List *
options_set(List *options, const char *name, const char *value)
{
	List *result = list_copy(options);
	ListCell *cell;

	foreach(cell, result)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) != 0)
			continue;
		if (value == NULL)
			return list_delete_cell(result, cell);
		lfirst(cell) = make_option(name, value);
		return result;
	}
	return value == NULL ? result : lappend(result, make_option(name, value));
}

void
options_store(Oid foreign_relid, List *options)
{
	Relation catalog = table_open(ForeignTableRelationId, RowExclusiveLock);
	HeapTuple row = SearchSysCacheCopy1(FOREIGNTABLEREL, ObjectIdGetDatum(foreign_relid));

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for foreign table %u", foreign_relid);

	int column = Anum_pg_foreign_table_ftoptions;
	Datum array =
		transformGenericOptions(ForeignTableRelationId, PointerGetDatum(NULL), options, InvalidOid);
	bool is_null = options == NIL;

	row = heap_modify_tuple_by_cols(row, RelationGetDescr(catalog), 1, &column, &array, &is_null);
	CatalogTupleUpdate(catalog, &row->t_self, row);
	table_close(catalog, RowExclusiveLock);

	/* Cached plans may have been built from the old options. */
	CacheInvalidateRelcacheByRelid(foreign_relid);
	CacheInvalidateRelcacheByRelid(user_table_of(foreign_relid));
	CommandCounterIncrement();
}

/*
 * hudi_enable_merge(): turns a foreign table into a front.
 *
 * Neither kind of relation has storage, so the table changes its kind in place and gets a new
 * foreign table behind it. It keeps its OID, and with that everything that refers to it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/indexing.h"
#include "catalog/pg_am.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/ddl/columns.h"
#include "pg/ddl/guards.h"
#include "pg/ddl/pair.h"
#include "pg/ddl/utility.h"

PG_FUNCTION_INFO_V1(hudi_enable_merge);

static void
require_convertible(Relation table)
{
	const char *name = RelationGetRelationName(table);
	const TupleConstr *constraints = RelationGetDescr(table)->constr;

	CheckTableNotInUse(table, "hudi_enable_merge");

	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
	{
		if (constraints->check[i].ccnoinherit)
			refuse_for_table(name, "hudi_enable_merge with a NO INHERIT constraint",
							 "Add the constraint again without NO INHERIT.");
	}
}

static HeapTuple
catalog_row(int cache, Oid relid)
{
	HeapTuple row = SearchSysCacheCopy1(cache, ObjectIdGetDatum(relid));

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	return row;
}

static void
change_relation_kind(Oid relid)
{
	Relation classes = table_open(RelationRelationId, RowExclusiveLock);
	Relation foreign_tables = table_open(ForeignTableRelationId, RowExclusiveLock);
	HeapTuple row = catalog_row(RELOID, relid);
	Form_pg_class form = (Form_pg_class) GETSTRUCT(row);

	form->relkind = RELKIND_PARTITIONED_TABLE;
	form->relreplident = REPLICA_IDENTITY_DEFAULT;
	CatalogTupleUpdate(classes, &row->t_self, row);
	CatalogTupleDelete(foreign_tables, &catalog_row(FOREIGNTABLEREL, relid)->t_self);
	table_close(foreign_tables, RowExclusiveLock);
	table_close(classes, RowExclusiveLock);
}

static Node *
analyze_partition_key(Relation table, const PartitionElem *key)
{
	ParseState *parser = make_parsestate(NULL);
	ParseNamespaceItem *item =
		addRangeTableEntryForRelation(parser, table, AccessShareLock, NULL, false, true);

	addNSItemToQuery(parser, item, true, true, true);
	if (key->name != NULL)
		return scanNSItemForColumn(parser, item, 0, key->name, -1);
	return transformExpr(parser, key->expr, EXPR_KIND_PARTITION_EXPRESSION);
}

static void
become_partitioned(Relation table, const PartitionElem *key)
{
	Node *expression = analyze_partition_key(table, key);
	AttrNumber attribute = IsA(expression, Var) ? ((Var *) expression)->varattno : 0;
	Oid operator_class = GetDefaultOpClass(exprType(expression), BTREE_AM_OID);
	Oid collation = exprCollation(expression);

	change_relation_kind(RelationGetRelid(table));
	CommandCounterIncrement();
	StorePartitionKey(table, PARTITION_STRATEGY_LIST, 1, &attribute,
					  attribute == 0 ? list_make1(expression) : NIL, &operator_class, &collation);
	CommandCounterIncrement();
}

/*
 * A new partition would number its attributes without the gaps that dropped columns leave. So these
 * come back while it is made. Returns their numbers.
 */
static List *
revive_dropped_columns(Relation table)
{
	Relation attributes = table_open(AttributeRelationId, RowExclusiveLock);
	List *revived = NIL;

	for (int number = 1; number <= RelationGetNumberOfAttributes(table); number++)
	{
		if (!TupleDescAttr(RelationGetDescr(table), number - 1)->attisdropped)
			continue;

		HeapTuple row = SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(RelationGetRelid(table)),
											Int16GetDatum(number));
		Form_pg_attribute form = (Form_pg_attribute) GETSTRUCT(row);

		form->attisdropped = false;
		form->atttypid = BYTEAOID;
		form->atttypmod = -1;
		form->attcollation = InvalidOid;
		form->attidentity = '\0';
		CatalogTupleUpdate(attributes, &row->t_self, row);
		revived = lappend_int(revived, number);
	}
	table_close(attributes, RowExclusiveLock);
	CommandCounterIncrement();
	return revived;
}

static void
drop_revived_columns(Oid front, List *revived)
{
	ListCell *cell;

	foreach(cell, revived)
	{
		RemoveAttributeById(foreign_table_behind(front), (AttrNumber) lfirst_int(cell));
		RemoveAttributeById(front, (AttrNumber) lfirst_int(cell));
		CommandCounterIncrement();
	}
}

Datum
hudi_enable_merge(PG_FUNCTION_ARGS)
{
	Relation table = hudi_table_open_argument(fcinfo, AccessExclusiveLock);
	Oid relid = RelationGetRelid(table);

	if (table->rd_rel->relispartition)
	{
		ereport(NOTICE, errmsg("table \"%s\" already accepts MERGE, skipping",
							   get_rel_name(user_table_of(relid))));
		table_close(table, NoLock);
		PG_RETURN_VOID();
	}

	const Declaration *declaration = declaration_for_existing(relid);
	List *columns = columns_of_relation(table);
	Constraint *primary_key = pair_implied_primary_key(declaration, columns);

	require_convertible(table);
	become_partitioned(table, pair_partition_key(declaration->name, columns, primary_key));

	List *revived = revive_dropped_columns(table);

	table_close(table, NoLock);
	pair_complete(relid, declaration->location.server, declaration->options, primary_key);
	drop_revived_columns(relid, revived);
	PG_RETURN_VOID();
}

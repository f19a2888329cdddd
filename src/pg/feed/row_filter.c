/*
 * Row security for rows that no scan has returned.
 *
 * The rewriter is asked for the conditions that it adds to SELECT on the table. They are then run
 * by the executor, over a tuplestore that holds one row at a time. So a sub-select has its own
 * privileges and policies checked, and one that does not depend on the row is run once.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "pg/catalog/hudi_table.h"
#include "pg/compat.h"
#include "pg/feed/row_filter.h"

#define TABLE_ENTRY 1

struct RowFilter
{
	Tuplestorestate *row;
	QueryDesc *query;
};

/* SELECT FROM the table, with its policies. */
static Query *
rewritten_select(Oid relid)
{
	ParseState *parser = make_parsestate(NULL);
	Relation table = table_open(relid, AccessShareLock);
	Query *query = makeNode(Query);
	RangeTblRef *reference = makeNode(RangeTblRef);

	addRangeTableEntryForRelation(parser, table, AccessShareLock, NULL, false, true);
	table_close(table, NoLock);
	reference->rtindex = TABLE_ENTRY;
	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query_take_unchecked_entries(query, parser);
	query->jointree = makeFromExpr(list_make1(reference), NULL);
	return linitial_node(Query, QueryRewrite(query));
}

static Node *
replace_system_column(Var *column, replace_rte_variables_context *context)
{
	Oid relid = *(const Oid *) context->callback_arg;

	if (column->varattno >= 0)
		return (Node *) copyObject(column);
	if (column->varattno != TableOidAttributeNumber)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a row security policy of table \"%s\" uses system column \"%s\", which "
					   "earlier rows do not have",
					   get_rel_name(relid), get_attname(relid, column->varattno, false)));
	return (Node *) makeConst(OIDOID, -1, InvalidOid, sizeof(Oid),
							  ObjectIdGetDatum(hudi_foreign_table_of(relid)), false, true);
}

/* Puts the tuplestore in the table's place. */
static QueryEnvironment *
read_from_store(Query *query, Oid relid, Tuplestorestate *store)
{
	ParseState *parser = make_parsestate(NULL);
	EphemeralNamedRelation named = palloc(sizeof(EphemeralNamedRelationData));
	List *conditions = linitial_node(RangeTblEntry, query->rtable)->securityQuals;

	*named = (EphemeralNamedRelationData){.md = {.name = get_rel_name(relid),
												 .reliddesc = relid,
												 .enrtype = ENR_NAMED_TUPLESTORE,
												 .enrtuples = 1},
										  .reldata = store};
	parser->p_queryEnv = create_queryEnv();
	register_ENR(parser->p_queryEnv, named);

	RangeTblEntry *entry =
		addRangeTableEntryForENR(parser, makeRangeVar(NULL, named->md.name, -1), true)->p_rte;

	entry->securityQuals = (List *) replace_rte_variables(
		(Node *) conditions, TABLE_ENTRY, 0, replace_system_column, &relid, &query->hasSubLinks);
	query_take_unchecked_entries(query, parser);
	return parser->p_queryEnv;
}

RowFilter *
row_filter_begin(Oid user_relid)
{
	if (check_enable_rls(user_relid, InvalidOid, false) != RLS_ENABLED)
		return NULL;

	const char *text = "row security policies of a Hudi table";
	RowFilter *filter = palloc(sizeof(RowFilter));
	Query *query = rewritten_select(user_relid);

	filter->row = tuplestore_begin_heap(false, false, MAX_KILOBYTES);

	QueryEnvironment *environment = read_from_store(query, user_relid, filter->row);

	filter->query = CreateQueryDesc(pg_plan_query(query, text, 0, NULL), text, GetActiveSnapshot(),
									InvalidSnapshot, None_Receiver, NULL, environment, 0);
	ExecutorStart(filter->query, EXEC_FLAG_REWIND | EXEC_FLAG_SKIP_TRIGGERS);
	return filter;
}

bool
row_filter_passes(RowFilter *filter, HeapTuple row)
{
	MemoryContext caller = MemoryContextSwitchTo(filter->query->estate->es_query_cxt);

	tuplestore_clear(filter->row);
	tuplestore_puttuple(filter->row, row);
	ExecReScan(filter->query->planstate);

	const TupleTableSlot *passed = ExecProcNode(filter->query->planstate);

	MemoryContextSwitchTo(caller);
	return !TupIsNull(passed);
}

void
row_filter_end(RowFilter *filter)
{
	ExecutorFinish(filter->query);
	ExecutorEnd(filter->query);
	FreeQueryDesc(filter->query);
	tuplestore_end(filter->row);
}

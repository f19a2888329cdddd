/* CREATE TABLE ... USING hudi AS: an empty table, and then an ordinary INSERT ... SELECT. */
#include "postgres.h"

#include "access/table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "pg/compat.h"
#include "pg/ddl/guards.h"
#include "pg/ddl/utility.h"

static ColumnDef *
column_for(const char *name, Node *expression)
{
	Oid type = exprType(expression);

	if (type_is_collatable(type) && !OidIsValid(exprCollation(expression)))
		ereport(ERROR, errcode(ERRCODE_INDETERMINATE_COLLATION),
				errmsg("no collation was derived for column \"%s\" with collatable type %s", name,
					   format_type_be(type)),
				errhint("Use the COLLATE clause to set the collation explicitly."));
	return makeColumnDef(name, type, exprTypmod(expression), exprCollation(expression));
}

static List *
columns_for(const Query *query, List *names)
{
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, query->targetList)
	{
		const TargetEntry *target = lfirst(cell);
		int position = list_length(columns);

		if (!target->resjunk)
			columns = lappend(columns, column_for(position < list_length(names)
													  ? strVal(list_nth(names, position))
													  : target->resname,
												  (Node *) target->expr));
	}
	if (list_length(names) > list_length(columns))
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("too many column names were specified"));
	return columns;
}

static Query *
insert_from(Oid relid, Query *source)
{
	ParseState *parser = make_parsestate(NULL);
	Relation table = table_open(relid, RowExclusiveLock);
	Query *insert = makeNode(Query);
	RangeTblRef *reference = makeNode(RangeTblRef);
	ListCell *cell;

	/* As for a heap table, the creator needs no privilege to fill it. */
	addRangeTableEntryForRelation(parser, table, RowExclusiveLock, NULL, false, false);
	reference->rtindex =
		addRangeTableEntryForSubquery(parser, source, makeAlias("*SELECT*", NIL), false, false)
			->p_rtindex;
	table_close(table, NoLock);
	insert->commandType = CMD_INSERT;
	insert->canSetTag = true;
	insert->resultRelation = 1;
	query_take_unchecked_entries(insert, parser);
	insert->jointree = makeFromExpr(list_make1(reference), NULL);
	foreach(cell, source->targetList)
	{
		TargetEntry *target = lfirst(cell);
		AttrNumber attribute = (AttrNumber) (list_length(insert->targetList) + 1);

		if (!target->resjunk)
			insert->targetList =
				lappend(insert->targetList,
						makeTargetEntry((Expr *) makeVarFromTargetEntry(reference->rtindex, target),
										attribute, get_attname(relid, attribute, false), false));
	}
	return insert;
}

static uint64
run_insert(const UtilityCall *call, Query *insert)
{
	List *rewritten = QueryRewrite(insert);

	if (list_length(rewritten) != 1)
		elog(ERROR, "unexpected rewrite result for CREATE TABLE AS");

	PlannedStmt *plan = pg_plan_query(linitial(rewritten), call->query_text, 0, call->params);

	PushCopiedSnapshot(GetActiveSnapshot());
	UpdateActiveSnapshotCommandId();

	uint64 rows = utility_execute(call, plan, 0);

	PopActiveSnapshot();
	return rows;
}

bool
create_table_as(const UtilityCall *call, const CreateTableAsStmt *statement)
{
	const IntoClause *into = statement->into;

	if (!is_hudi_access_method(into->accessMethod))
		return false;

	Query *source = copyObject(castNode(Query, statement->query));
	CreateStmt *create = makeNode(CreateStmt);

	if (statement->objtype == OBJECT_MATVIEW)
		refuse_for_table(into->rel->relname, "CREATE MATERIALIZED VIEW",
						 "Use CREATE TABLE ... USING hudi AS, and refresh it with MERGE.");
	if (source->commandType != CMD_SELECT || source->hasModifyingCTE)
		refuse_for_table(into->rel->relname, "AS with EXECUTE or a data-modifying WITH",
						 "Create the table first, and fill it with INSERT.");
	create->relation = into->rel;
	create->tableElts = columns_for(source, into->colNames);
	create->options = into->options;
	create->oncommit = into->onCommit;
	create->tablespacename = into->tableSpaceName;
	create->if_not_exists = statement->if_not_exists;

	Oid relid = create_pair(call, create, true);

	if (!OidIsValid(relid) || into->skipData)
		return true;

	uint64 rows = run_insert(call, insert_from(relid, source));

	if (call->completion != NULL)
		SetQueryCompletion(call->completion, CMDTAG_SELECT, rows);
	return true;
}

/* COPY TO and TRUNCATE ONLY, which PostgreSQL refuses on a table without storage of its own. */
#include "postgres.h"

#include "access/table.h"
#include "commands/copy.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/ddl/guards.h"
#include "pg/ddl/utility.h"

/* PostgreSQL copies only from tables that have storage of their own, but from any query. */
bool
copy_table_out(const UtilityCall *call, const CopyStmt *statement)
{
	if (statement->is_from || !OidIsValid(hudi_table_named(statement->relation)))
		return false;

	CopyStmt *copy = copyObject(unconstify(CopyStmt *, statement));
	SelectStmt *query = makeNode(SelectStmt);
	Relation table = table_openrv(copy->relation, AccessShareLock);
	ListCell *cell;

	foreach(cell, CopyGetAttnums(RelationGetDescr(table), table, copy->attlist))
	{
		ResTarget *target = makeNode(ResTarget);
		ColumnRef *column = makeNode(ColumnRef);

		column->fields =
			list_make1(makeString(get_attname(RelationGetRelid(table), lfirst_int(cell), false)));
		column->location = target->location = -1;
		target->val = (Node *) column;
		query->targetList = lappend(query->targetList, target);
	}
	query->fromClause = list_make1(makeRangeVar(get_namespace_name(RelationGetNamespace(table)),
												pstrdup(RelationGetRelationName(table)), -1));
	table_close(table, NoLock);
	copy->query = (Node *) query;
	copy->relation = NULL;
	copy->attlist = NIL;
	utility_run(call, (Node *) copy);
	return true;
}

/* To users a pair is one table, so ONLY changes nothing. */
bool
truncate_only(const UtilityCall *call, const TruncateStmt *statement)
{
	TruncateStmt *copy = copyObject(unconstify(TruncateStmt *, statement));
	bool changed = false;
	ListCell *cell;

	foreach(cell, copy->relations)
	{
		RangeVar *name = lfirst(cell);

		if (!name->inh && OidIsValid(hudi_table_named(name)))
			name->inh = changed = true;
	}
	if (changed)
		utility_run(call, (Node *) copy);
	return changed;
}

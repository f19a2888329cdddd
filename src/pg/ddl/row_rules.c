/* Checking stored rows against new NOT NULL and CHECK constraints. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "nodes/makefuncs.h"
#include "parser/parse_relation.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/catalog/hudi_table.h"
#include "pg/compat.h"
#include "pg/ddl/row_rules.h"
#include "pg/ddl/utility.h"

static int
check_count(Relation table)
{
	const TupleConstr *constraints = RelationGetDescr(table)->constr;

	return constraints == NULL ? 0 : constraints->num_check;
}

/* InvalidOid if the constraint is NOT VALID. */
static Oid
valid_check_at(Relation table, int position)
{
	const ConstrCheck *check = &RelationGetDescr(table)->constr->check[position];

	return check->ccvalid
			   ? get_relation_constraint_oid(RelationGetRelid(table), check->ccname, false)
			   : InvalidOid;
}

RowRules
row_rules_of(Oid foreign_relid)
{
	Relation table = table_open(foreign_relid, AccessShareLock);
	RowRules rules = {0};

	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		if (column_is_proven_not_null(RelationGetDescr(table), i))
			rules.not_null = bms_add_member(rules.not_null, i + 1);
	}
	for (int i = 0; i < check_count(table); i++)
		rules.checks = lappend_oid(rules.checks, valid_check_at(table, i));
	table_close(table, NoLock);
	return rules;
}

/* Built by hand, so that neither privileges nor row security can hide a row. */
static Query *
query_for_rows(Relation table, Expr *condition)
{
	ParseState *parser = make_parsestate(NULL);
	Query *query = makeNode(Query);
	RangeTblRef *reference = makeNode(RangeTblRef);

	addRangeTableEntryForRelation(parser, table, AccessShareLock, NULL, false, true);
	reference->rtindex = 1;
	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query_take_unchecked_entries(query, parser);
	query->jointree = makeFromExpr(list_make1(reference), (Node *) condition);
	return query;
}

static bool
any_row_matches(Relation table, Expr *condition)
{
	int level = NewGUCNestLevel();

	/* Or the planner would prove from the new constraint itself that no row breaks it. */
	set_config_option("constraint_exclusion", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
					  true, 0, false);

	PlannedStmt *plan = pg_plan_query(query_for_rows(table, condition), "", 0, NULL);

	AtEOXact_GUC(true, level);
	PushActiveSnapshot(GetLatestSnapshot());

	bool found = utility_execute(&(UtilityCall){.query_text = ""}, plan, 1) > 0;

	PopActiveSnapshot();
	return found;
}

static void
validate_not_null(Relation table, Relation named, Form_pg_attribute attribute)
{
	NullTest *test = makeNode(NullTest);

	test->arg = (Expr *) makeVar(1, attribute->attnum, attribute->atttypid, attribute->atttypmod,
								 attribute->attcollation, 0);
	test->nulltesttype = IS_NULL;
	test->location = -1;
	if (any_row_matches(table, (Expr *) test))
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("column \"%s\" of relation \"%s\" contains null values",
					   NameStr(attribute->attname), RelationGetRelationName(named)),
				errtablecol(named, attribute->attnum));
}

static void
validate_check(Relation table, Relation named, const ConstrCheck *check)
{
	const char *name = pstrdup(check->ccname);

	if (any_row_matches(table, make_notclause(stringToNode(check->ccbin))))
		ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
				errmsg("check constraint \"%s\" of relation \"%s\" is violated by some row", name,
					   RelationGetRelationName(named)),
				errtableconstraint(named, name));
}

void
row_rules_validate(Oid foreign_relid, RowRules known)
{
	Relation table = table_open(foreign_relid, AccessShareLock);
	Relation named = table_open(user_table_of(foreign_relid), AccessShareLock);
	TupleDesc description = CreateTupleDescCopyConstr(RelationGetDescr(table));

	for (int i = 0; i < description->natts; i++)
	{
		if (column_is_proven_not_null(RelationGetDescr(table), i) &&
			!bms_is_member(i + 1, known.not_null))
			validate_not_null(table, named, TupleDescAttr(description, i));
	}
	for (int i = 0; i < check_count(table); i++)
	{
		Oid check = valid_check_at(table, i);

		if (OidIsValid(check) && !list_member_oid(known.checks, check))
			validate_check(table, named, &description->constr->check[i]);
	}
	table_close(named, NoLock);
	table_close(table, NoLock);
}

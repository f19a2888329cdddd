/* What a query asks of a table, for every kind of path. */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_statistic.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg/compat.h"
#include "pg/scan/planned_table.h"

List *
attributes_in(RelOptInfo *rel, List *expressions)
{
	Bitmapset *used = NULL;
	List *attributes = NIL;

	pull_varattnos((Node *) expressions, rel->relid, &used);
	for (int member = -1; (member = bms_next_member(used, member)) >= 0;)
		attributes = lappend_int(attributes, member + FirstLowInvalidHeapAttributeNumber);
	return attributes;
}

bool
usable_condition(PlannerInfo *root, RelOptInfo *rel, RestrictInfo *clause, Condition *condition)
{
	const PlannedTable *table = rel->fdw_private;

	/* Row security's clauses must come before any that could reveal the rows that they hide. */
	return !clause->pseudoconstant && restriction_is_securely_promotable(clause, rel) &&
		   condition_from_clause(root, rel->relid, table->binding, clause->clause, condition);
}

bool
is_equality_on(PlannerInfo *root, RelOptInfo *rel, RestrictInfo *clause, int attribute,
			   Condition *condition)
{
	return usable_condition(root, rel, clause, condition) && condition->attribute == attribute &&
		   condition->kind == PREDICATE_ONE_OF;
}

List *
clauses_given(PlannerInfo *root, RelOptInfo *rel, Relids outer)
{
	const ParamPathInfo *parameters = get_baserel_parampathinfo(root, rel, outer);

	return list_concat_copy(rel->baserestrictinfo,
							parameters != NULL ? parameters->ppi_clauses : NIL);
}

ScanPlan *
plan_attributes(RelOptInfo *rel, List *filter)
{
	Size size = offsetof(ScanPlan, needs_attribute) + rel->max_attr * sizeof(bool);
	ScanPlan *plan = palloc0(Max(size, sizeof(ScanPlan)));
	const int offset = FirstLowInvalidHeapAttributeNumber;
	Bitmapset *used = NULL;

	pull_varattnos((Node *) rel->reltarget->exprs, rel->relid, &used);
	pull_varattnos((Node *) extract_actual_clauses(filter, false), rel->relid, &used);

	bool whole_row = bms_is_member(InvalidAttrNumber - offset, used);

	SET_VARSIZE(plan, size);
	plan->table_rows = rel->tuples;
	plan->needs_ctid = bms_is_member(SelfItemPointerAttributeNumber - offset, used);
	for (int attribute = 1; attribute <= rel->max_attr; attribute++)
		plan->needs_attribute[attribute - 1] = whole_row || bms_is_member(attribute - offset, used);
	return plan;
}

double
column_disorder(PlannerInfo *root, RelOptInfo *rel, AttrNumber attribute)
{
	HeapTuple statistics =
		SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(planner_rt_fetch(rel->relid, root)->relid),
						Int16GetDatum(attribute), BoolGetDatum(false));
	AttStatsSlot slot;
	double correlation = 0;

	if (!HeapTupleIsValid(statistics))
		return 1;
	if (get_attstatsslot(&slot, statistics, STATISTIC_KIND_CORRELATION, InvalidOid,
						 ATTSTATSSLOT_NUMBERS))
	{
		correlation = slot.numbers[0];
		free_attstatsslot(&slot);
	}
	ReleaseSysCache(statistics);
	return 1 - correlation * correlation;
}

/*
 * Keeping the planner from trusting a table's constraints.
 *
 * Other engines know nothing of NOT NULL and CHECK, so constraint exclusion could prove away rows
 * that they have written. It cannot be turned off for one relation, so it is off for the rest of a
 * plan in which it would be applied to one of ours. What newer planners take from NOT NULL alone
 * can be withheld for one relation.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"

#include "pg/catalog/hudi_table.h"
#include "pg/compat.h"
#include "pg/scan/constraints.h"

static planner_hook_type next_planner_hook;
static get_relation_info_hook_type next_relation_info_hook;

static void
distrust_constraints(PlannerInfo *root, Oid relid, bool is_parent, RelOptInfo *rel)
{
	bool would_apply = constraint_exclusion == CONSTRAINT_EXCLUSION_ON ||
					   rel->reloptkind == RELOPT_OTHER_MEMBER_REL;

	if (next_relation_info_hook != NULL)
		next_relation_info_hook(root, relid, is_parent, rel);
	if (would_apply && is_hudi_foreign_table(relid))
		constraint_exclusion = CONSTRAINT_EXCLUSION_OFF;
	if (planner_trusts_not_null(rel) && OidIsValid(hudi_foreign_table_of(relid)))
		planner_forget_not_null(rel);
}

static PlannedStmt *
plan_and_restore_setting(Query *query, const char *text, int options, ParamListInfo parameters)
{
	int setting = constraint_exclusion;
	PlannedStmt *volatile statement = NULL;

	PG_TRY();
	{
		statement = next_planner_hook(query, text, options, parameters);
	}
	PG_FINALLY();
	{
		constraint_exclusion = setting;
	}
	PG_END_TRY();
	return statement;
}

void
constraints_init(void)
{
	next_planner_hook = planner_hook != NULL ? planner_hook : standard_planner;
	planner_hook = plan_and_restore_setting;
	next_relation_info_hook = get_relation_info_hook;
	get_relation_info_hook = distrust_constraints;
}

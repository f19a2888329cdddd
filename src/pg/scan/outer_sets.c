/* The sets of outer relations from which a join could give a table's columns their values. */
#include "postgres.h"

#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"

#include "pg/scan/outer_sets.h"
#include "pg/scan/planned_table.h"

/* Bounds the planning time when many relations could supply each of many key columns. */
#define MAX_PARAMETERIZATIONS 32

static bool
member_is_attribute(PlannerInfo *root, RelOptInfo *rel, EquivalenceClass *class,
					EquivalenceMember *member, void *attribute)
{
	const Var *column = as_table_column(rel->relid, member->em_expr);

	return column != NULL && column->varattno == *(const int *) attribute;
}

/* The restrictions and the join clauses that might compare the attribute with something. */
static List *
clauses_about(PlannerInfo *root, RelOptInfo *rel, int attribute)
{
	List *clauses = list_copy(rel->baserestrictinfo);
	ListCell *cell;

	foreach(cell, rel->joininfo)
		if (join_clause_is_movable_to(lfirst(cell), rel))
			clauses = lappend(clauses, lfirst(cell));
	if (rel->has_eclass_joins)
		clauses = list_concat(
			clauses, generate_implied_equalities_for_column(root, rel, member_is_attribute,
															&attribute, rel->lateral_referencers));
	return clauses;
}

List *
append_unique_relids(List *sets, Relids relids)
{
	ListCell *cell;

	foreach(cell, sets)
		if (bms_equal(lfirst(cell), relids))
			return sets;
	return list_length(sets) < MAX_PARAMETERIZATIONS ? lappend(sets, relids) : sets;
}

List *
supply_attribute(PlannerInfo *root, RelOptInfo *rel, List *sets, int attribute)
{
	List *widened = NIL;
	ListCell *cell;

	foreach(cell, clauses_about(root, rel, attribute))
	{
		RestrictInfo *clause = lfirst(cell);
		Condition condition;
		ListCell *set;

		if (!is_equality_on(root, rel, clause, attribute, &condition))
			continue;

		Relids others = bms_difference(clause->clause_relids, rel->relids);

		foreach(set, sets)
		{
			Relids outer = bms_union(lfirst(set), others);

			widened = append_unique_relids(widened, bms_is_empty(outer) ? NULL : outer);
		}
	}
	return widened;
}

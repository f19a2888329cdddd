/* Offering a HudiAggregate for a query that aggregates one table. */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planner.h"
#include "optimizer/prep.h"
#include "optimizer/tlist.h"
#include "utils/selfuncs.h"

#include "pg/aggregate/node.h"
#include "pg/aggregate/partial.h"
#include "pg/compat.h"
#include "pg/scan/cost.h"
#include "pg/scan/scan_path.h"

/* Making a group's states and handing them up, in cpu_operator_cost for each. */
#define OPERATORS_PER_STATE 8

typedef struct Pushdown
{
	PlannerInfo *root;
	RelOptInfo *table;
	RelOptInfo *grouped;
	const GroupPathExtraData *extra;
	PathTarget *target; /* what the Finalize Aggregate takes */
	List *keys;         /* Vars */
	List *calls;        /* partial Aggrefs */
	bool depends_on_order;
} Pushdown;

static bool
add_keys(Pushdown *pushdown, Node *expression)
{
	ListCell *cell;

	foreach(cell, pull_var_clause(expression, PVC_INCLUDE_PLACEHOLDERS))
	{
		Var *column = lfirst(cell);

		if (!IsA(column, Var) || column->varattno <= 0)
			return false;
		pushdown->keys = list_append_unique(pushdown->keys, column);
	}
	return true;
}

static bool
add_call(Pushdown *pushdown, Aggref *call)
{
	const PlannedTable *table = pushdown->table->fdw_private;
	Aggref *partial_call = copyObject(call);
	Partial partial;

	if (!partial_from_call(&(ScannedTable){pushdown->table->relid, table->binding, NULL}, call,
						   &partial))
		return false;
	mark_partial_aggref(partial_call, AGGSPLIT_INITIAL_SERIAL);
	pushdown->calls = list_append_unique(pushdown->calls, partial_call);
	add_new_column_to_pathtarget(pushdown->target, (Expr *) partial_call);
	pushdown->depends_on_order |= aggregate_depends_on_order(&partial.aggregate);
	return partial.form != PARTIAL_DISTINCT_VALUE ||
		   add_keys(pushdown, (Node *) partial.column.var);
}

/* It is evaluated once for all rows that agree in its columns. */
static bool
add_group_expression(Pushdown *pushdown, Expr *expression, Index reference)
{
	add_column_to_pathtarget(pushdown->target, expression, reference);
	return !contain_volatile_functions((Node *) expression) &&
		   !contain_subplans((Node *) expression) && add_keys(pushdown, (Node *) expression);
}

/* Finds what the grouped relation's expressions need from below. False if we cannot give it. */
static bool
describe_outputs(Pushdown *pushdown)
{
	const PathTarget *final = pushdown->grouped->reltarget;
	List *group_clause = planned_group_clause(pushdown->root);
	List *others = list_make1(pushdown->extra->havingQual);
	ListCell *cell;

	foreach(cell, final->exprs)
	{
		Index reference = get_pathtarget_sortgroupref(final, foreach_current_index(cell));

		if (reference == 0 || get_sortgroupref_clause_noerr(reference, group_clause) == NULL)
			others = lappend(others, lfirst(cell));
		else if (!add_group_expression(pushdown, lfirst(cell), reference))
			return false;
	}
	foreach(cell,
			pull_var_clause((Node *) others, PVC_INCLUDE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS |
												 PVC_INCLUDE_PLACEHOLDERS))
	{
		Node *part = lfirst(cell);

		if (IsA(part, Var))
			add_new_column_to_pathtarget(pushdown->target, (Expr *) part);
		if (!(IsA(part, Aggref) ? add_call(pushdown, (Aggref *) part)
								: IsA(part, Var) && add_keys(pushdown, part)))
			return false;
	}
	set_pathtarget_cost_width(pushdown->root, pushdown->target);
	return true;
}

static Plan *
plan_aggregate(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *target_list,
			   List *clauses, List *children)
{
	CustomScan *plan = makeNode(CustomScan);

	plan->scan.plan.targetlist = target_list;
	plan->scan.plan.lefttree = linitial(children);
	plan->custom_scan_tlist = add_to_flat_tlist(NIL, copyObject(path->custom_private));
	plan->methods = &aggregate_plan_methods;
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {.CustomName = "HudiAggregate",
											   .PlanCustomPath = plan_aggregate};

static double
count_groups(const Pushdown *pushdown, List *expressions, double rows)
{
	return expressions != NIL ? estimate_num_groups(pushdown->root, expressions, rows, NULL, NULL)
							  : 1;
}

/* A group whose rows lie together is met by one thread alone. */
static double
threads_for_each_group(const Pushdown *pushdown, int threads)
{
	double disorder = 1;
	ListCell *cell;

	foreach(cell, pushdown->keys)
	{
		double own =
			column_disorder(pushdown->root, pushdown->table, lfirst_node(Var, cell)->varattno);

		disorder = Min(disorder, own);
	}
	return 1 + (threads - 1) * disorder;
}

static Path *
partial_path(const Pushdown *pushdown, int workers, int threads)
{
	Path *scan = (Path *) scan_path_create(pushdown->root, pushdown->table, NULL, workers, false);
	CustomPath *path = makeNode(CustomPath);
	List *outputs = list_concat_copy(pushdown->keys, pushdown->calls);
	double groups = count_groups(pushdown, pushdown->keys, scan->rows);
	Cost grouping = cost_of_vector_step(scan->rows) * list_length(outputs);
	Cost per_group = cpu_tuple_cost + pushdown->target->cost.per_tuple +
					 cpu_operator_cost * OPERATORS_PER_STATE * list_length(outputs);

	path->path.pathtype = T_CustomScan;
	path->path.parent = pushdown->grouped;
	path->path.pathtarget = pushdown->target;

	/* A worker has no threads, and each would repeat all the work. */
	path->path.parallel_safe =
		threads == 1 && scan->parallel_safe && pushdown->grouped->consider_parallel;
	path->path.parallel_workers = workers;
	path->path.rows =
		clamp_row_est(Min(groups * threads_for_each_group(pushdown, threads), scan->rows));
	path->path.startup_cost = (scan->total_cost + grouping) / threads;
	path->path.total_cost = path->path.startup_cost + path->path.rows * per_group;
	path->custom_paths = list_make1(scan);
	path->custom_private = outputs;
	path->methods = &path_methods;
	return &path->path;
}

static void
add_final_path(const Pushdown *pushdown, Path *partial, AggStrategy strategy)
{
	PlannerInfo *root = pushdown->root;
	RelOptInfo *grouped = pushdown->grouped;
	List *group_clause = planned_group_clause(root);
	double groups =
		count_groups(pushdown, get_sortgrouplist_exprs(group_clause, pushdown->extra->targetList),
					 pushdown->table->rows);
	AggClauseCosts costs = {0};

	get_agg_clause_costs(root, AGGSPLIT_FINAL_DESERIAL, &costs);
	if (strategy == AGG_SORTED && root->group_pathkeys != NIL)
		partial = (Path *) create_sort_path(root, grouped, partial, root->group_pathkeys, -1);
	add_path(grouped,
			 (Path *) create_agg_path(root, grouped, partial, grouped->reltarget, strategy,
									  AGGSPLIT_FINAL_DESERIAL, group_clause,
									  (List *) pushdown->extra->havingQual, &costs, groups));
}

static void
add_final_paths(const Pushdown *pushdown, Path *partial)
{
	int flags = pushdown->extra->flags;

	if (pushdown->root->parse->groupClause == NIL)
		add_final_path(pushdown, partial, AGG_PLAIN);
	else if ((flags & GROUPING_CAN_USE_SORT) != 0)
		add_final_path(pushdown, partial, AGG_SORTED);
	if ((flags & GROUPING_CAN_USE_HASH) != 0)
		add_final_path(pushdown, partial, AGG_HASHED);
}

/* Threads serve where the whole filter runs on vectors, and processes where it needs PostgreSQL. */
static void
add_paths(const Pushdown *pushdown)
{
	RelOptInfo *table = pushdown->table;
	List *filter = table->baserestrictinfo;
	bool runs_on_vectors =
		list_length(scan_conditions(pushdown->root, table, filter)) == list_length(filter);
	bool may_divide = !pushdown->depends_on_order;
	int workers = may_divide && !runs_on_vectors && pushdown->grouped->consider_parallel
					  ? scan_parallel_workers(table)
					  : 0;

	add_final_paths(
		pushdown,
		partial_path(pushdown, 0, may_divide && runs_on_vectors ? aggregate_threads() : 1));
	if (workers == 0)
		return;

	Path *shared = partial_path(pushdown, workers, 1);
	double rows = shared->rows * workers;

	add_final_paths(pushdown, (Path *) create_gather_path(pushdown->root, pushdown->grouped, shared,
														  pushdown->target, NULL, &rows));
}

/* A clause that does not depend on the row would put a node between the two. */
static bool
is_plain_scan(RelOptInfo *rel)
{
	ListCell *cell;

	if (rel->reloptkind != RELOPT_BASEREL || rel->rtekind != RTE_RELATION || IS_DUMMY_REL(rel) ||
		((const PlannedTable *) rel->fdw_private)->needs_no_scan)
		return false;
	foreach(cell, rel->baserestrictinfo)
		if (lfirst_node(RestrictInfo, cell)->pseudoconstant)
			return false;
	return scan_filters_early(rel, rel->baserestrictinfo);
}

void
hudiGetForeignUpperPaths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
						 RelOptInfo *output, void *extra)
{
	if (stage != UPPERREL_GROUP_AGG || !is_plain_scan(input) || root->parse->hasTargetSRFs)
		return;

	Pushdown pushdown = {root, input, output, extra, create_empty_pathtarget(), NIL, NIL, false};

	if ((pushdown.extra->flags & GROUPING_CAN_PARTIAL_AGG) != 0 && describe_outputs(&pushdown))
		add_paths(&pushdown);
}

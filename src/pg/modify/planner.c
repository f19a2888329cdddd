/*
 * Getting statements on Hudi tables past the planner.
 *
 * Before planning, each front is replaced by its foreign table, and what the planner would refuse
 * on a foreign table is hidden from it. Afterwards, each ModifyTable on one of our tables becomes
 * a custom node, which takes over the expressions that the planner has made ready.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/bridge.h"
#include "pg/catalog/binding.h"
#include "pg/catalog/hudi_table.h"
#include "pg/modify/front.h"
#include "pg/modify/node.h"
#include "pg/module.h"
#include "pg/transaction/snapshot.h"

static planner_hook_type next_planner_hook;
static get_relation_info_hook_type next_relation_info_hook;
static create_upper_paths_hook_type next_upper_paths_hook;

static bool
is_our_entry(const RangeTblEntry *entry)
{
	return entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_FOREIGN_TABLE &&
		   is_hudi_foreign_table(entry->relid);
}

static bool
writes_our_table(const Query *query)
{
	return query->resultRelation > 0 &&
		   is_our_entry(rt_fetch(query->resultRelation, query->rtable));
}

static Bitmapset *
key_attributes(Oid relid)
{
	MemPool *pool = pool_create(pool_of_context(CurrentMemoryContext));
	Relation table = table_open(relid, NoLock);
	const KeyLayout *keys =
		snapshot_recent_version(pool, table_options_of(relid, true)->location)->keys;
	const TableBinding *binding = bind_table(table, keys);
	Bitmapset *attributes = NULL;

	for (int i = 0; i < keys->unique.count; i++)
		attributes =
			bms_add_member(attributes, binding->attribute_of_column[keys->unique.columns[i]]);
	table_close(table, NoLock);
	pool_destroy(pool);
	return attributes;
}

static bool
names_the_key(List *elements, Oid relid)
{
	Bitmapset *named = NULL;
	ListCell *cell;

	foreach(cell, elements)
	{
		const Var *column = (const Var *) lfirst_node(InferenceElem, cell)->expr;

		if (!IsA(column, Var) || column->varattno <= 0)
			return false;
		named = bms_add_member(named, column->varattno);
	}
	return bms_equal(named, key_attributes(relid));
}

/* The planner would look for a unique index. Without a conflict target, it looks for none. */
static void
take_over_conflict_target(OnConflictExpr *clause, Oid relid)
{
	if (OidIsValid(clause->constraint) && !OidIsValid(get_constraint_index(clause->constraint)))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("constraint in ON CONFLICT clause has no associated index"));
	if (clause->arbiterElems != NIL && !names_the_key(clause->arbiterElems, relid))
		ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
				errmsg("there is no unique or exclusion constraint matching the ON CONFLICT "
					   "specification"),
				errhint(key_attributes(relid) != NULL
							? "On Hudi table \"%s\", the conflict target is the columns of its key."
							: "Hudi table \"%s\" has no key. Use MERGE, or copy it with CREATE "
							  "TABLE ... USING hudi WITH (record_key = '...') AS SELECT.",
						get_rel_name(user_table_of(relid))));
	clause->constraint = InvalidOid;
	clause->arbiterElems = NIL;
	clause->arbiterWhere = NULL;
}

static bool
prepare_queries(Node *node, bool *writes_ours)
{
	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, prepare_queries, writes_ours);

	Query *query = (Query *) node;

	replace_fronts(query);
	if (writes_our_table(query))
	{
		*writes_ours = true;
		if (query->onConflict != NULL)
			take_over_conflict_target(query->onConflict,
									  rt_fetch(query->resultRelation, query->rtable)->relid);
	}
	return query_tree_walker(query, prepare_queries, writes_ours, 0);
}

static bool
note_function(Oid function, void *arg)
{
	Volatility *volatility = arg;

	if (func_volatile(function) != PROVOLATILE_VOLATILE)
		return false;
	*volatility =
		function >= FirstUnpinnedObjectId || function == F_CURRVAL || function == F_LASTVAL
			? VOLATILITY_ANY
			: VOLATILITY_BUILT_IN;
	return *volatility == VOLATILITY_ANY;
}

static bool
find_volatility(Node *node, Volatility *volatility)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_volatility, volatility, 0);
	if (IsA(node, NextValueExpr))
		*volatility = VOLATILITY_BUILT_IN;
	return check_functions_in_node(node, note_function, volatility) ||
		   expression_tree_walker(node, find_volatility, volatility);
}

static Plan *
take_over_plan(Plan *plan, List *range_table, Volatility volatility)
{
	if (plan == NULL || !IsA(plan, ModifyTable))
		return plan;

	ModifyTable *modify = (ModifyTable *) plan;

	if (modify->rootRelation != 0 || list_length(modify->resultRelations) != 1 ||
		!is_our_entry(rt_fetch(linitial_int(modify->resultRelations), range_table)))
		return plan;
	if (modify->mergeActionLists != NIL)
		modify->operation = CMD_MERGE;
	return modify_node_plan(modify, volatility);
}

static PlannedStmt *
plan_statement(Query *query, const char *text, int options, ParamListInfo parameters)
{
	Volatility volatility = VOLATILITY_NONE;
	bool writes_ours = false;
	ListCell *cell;

	(void) prepare_queries((Node *) query, &writes_ours);
	if (writes_ours)
		(void) find_volatility((Node *) query, &volatility);

	PlannedStmt *statement = (next_planner_hook != NULL ? next_planner_hook : standard_planner)(
		query, text, options, parameters);

	if (!writes_ours)
		return statement;
	statement->planTree = take_over_plan(statement->planTree, statement->rtable, volatility);
	foreach(cell, statement->subplans)
		lfirst(cell) = take_over_plan(lfirst(cell), statement->rtable, volatility);
	return statement;
}

/* The planner wants the whole old row of a foreign table, which would read every column. */
static void
drop_whole_row(PlannerInfo *root, Oid relid, bool is_parent, RelOptInfo *rel)
{
	ListCell *cell;

	if (next_relation_info_hook != NULL)
		next_relation_info_hook(root, relid, is_parent, rel);
	if (is_parent || rel->relid != (Index) root->parse->resultRelation ||
		!writes_our_table(root->parse))
		return;
	foreach(cell, root->processed_tlist)
	{
		TargetEntry *entry = lfirst_node(TargetEntry, cell);

		if (entry->resjunk && entry->resname != NULL && strcmp(entry->resname, "wholerow") == 0)
			entry->expr = (Expr *) makeNullConst(BOOLOID, -1, InvalidOid);
	}
}

/* The planner refuses MERGE on a foreign table only when it turns this path into a plan. */
static void
disguise_merge(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
			   void *extra)
{
	ListCell *cell;

	if (next_upper_paths_hook != NULL)
		next_upper_paths_hook(root, stage, input, output, extra);
	if (stage != UPPERREL_FINAL || root->parse->commandType != CMD_MERGE ||
		!writes_our_table(root->parse))
		return;
	foreach(cell, output->pathlist)
	{
		ModifyTablePath *path = lfirst(cell);

		if (IsA(path, ModifyTablePath) && path->rootRelation == 0 &&
			list_length(path->resultRelations) == 1)
			path->operation = CMD_DELETE;
	}
}

void
modify_init(void)
{
	next_planner_hook = planner_hook;
	planner_hook = plan_statement;
	next_relation_info_hook = get_relation_info_hook;
	get_relation_info_hook = drop_whole_row;
	next_upper_paths_hook = create_upper_paths_hook;
	create_upper_paths_hook = disguise_merge;
	front_guards_install();
	modify_node_register();
}

/* The paths that read through a table: what they can leave out, and what the rest costs. */
#include "postgres.h"

#include "access/htup_details.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"

#include "engine/scan/estimates.h"
#include "engine/scan/kept_rows.h"
#include "engine/scan/pruning.h"
#include "engine/settings.h"
#include "pg/bridge.h"
#include "pg/compat.h"
#include "pg/scan/cost.h"
#include "pg/scan/outer_sets.h"
#include "pg/scan/scan_path.h"

/* As for a heap, the leader gives this share of its time to each worker. */
#define LEADER_SHARE_PER_WORKER 0.3

/* Opening a file and a row group takes about as long as testing so many rows. */
#define ROWS_WORTH_OPENING 65536

List *
scan_conditions(PlannerInfo *root, RelOptInfo *rel, List *filter)
{
	List *conditions = NIL;
	ListCell *cell;
	Condition condition;

	foreach(cell, filter)
		if (pushdown_is_enabled && usable_condition(root, rel, lfirst(cell), &condition))
			conditions = lappend(conditions, lfirst(cell));
	return conditions;
}

bool
scan_filters_early(RelOptInfo *rel, List *filter)
{
	List *clauses = extract_actual_clauses(filter, false);
	List *attributes = attributes_in(rel, clauses);

	return pushdown_is_enabled && !contain_volatile_functions((Node *) clauses) &&
		   !contain_subplans((Node *) clauses) &&
		   (attributes == NIL || linitial_int(attributes) > 0);
}

double
scan_estimate_unpruned_rows(PlannerInfo *root, RelOptInfo *rel, const TableVersion *version)
{
	/* A small table costs little either way, and may well grow under a cached plan. */
	if (version->rows <= engine_settings.row_group_rows)
		return rel->tuples;

	const PlannedTable *table = rel->fdw_private;
	List *clauses = scan_conditions(root, rel, rel->baserestrictinfo);
	MemPool *pool = pool_of_context(CurrentMemoryContext);
	Predicate *predicates = POOL_ARRAY(pool, Predicate, list_length(clauses));
	int count = 0;
	ListCell *cell;
	Condition condition;

	foreach(cell, clauses)
		if (usable_condition(root, rel, lfirst(cell), &condition))
			count += condition_estimate(root, &condition, table->binding, pool, &predicates[count]);
	if (count == 0)
		return rel->tuples;

	double ruled_out =
		(1 - pruning_estimate_share(pool, version, predicates, count)) * (double) version->rows;

	return clamp_row_est(rel->tuples - ruled_out);
}

int
scan_parallel_workers(RelOptInfo *rel)
{
	const PlannedTable *table = rel->fdw_private;
	double heap_row_bytes = MAXALIGN(SizeofHeapTupleHeader) + table->row_bytes;

	if (!rel->consider_parallel || rel->lateral_relids != NULL)
		return 0;
	return compute_parallel_worker(rel, table->unpruned_rows * heap_row_bytes / BLCKSZ, -1,
								   max_parallel_workers_per_gather);
}

static double
parallel_divisor(int workers)
{
	double leader = 1 - LEADER_SHARE_PER_WORKER * workers;

	return workers + (workers == 0 || parallel_leader_participation ? Max(leader, 0) : 0);
}

static int
count_columns(RelOptInfo *rel, List *attributes)
{
	return list_member_int(attributes, InvalidAttrNumber) ? rel->max_attr : list_length(attributes);
}

/* Page statistics prune where a column follows the rows' order, whatever the value turns out as. */
static double
rows_to_read(PlannerInfo *root, RelOptInfo *rel, List *conditions)
{
	double unpruned = ((const PlannedTable *) rel->fdw_private)->unpruned_rows;
	double rows = unpruned;
	ListCell *cell;
	Condition condition;

	foreach(cell, conditions)
	{
		if (unpruned <= ROWS_WORTH_OPENING ||
			!usable_condition(root, rel, lfirst(cell), &condition))
			continue;

		double disorder = column_disorder(root, rel, condition.attribute);
		Selectivity kept =
			clause_selectivity(root, lfirst(cell), (int) rel->relid, JOIN_INNER, NULL);

		rows = Min(rows, ROWS_WORTH_OPENING + rel->tuples * (kept + disorder));
	}
	return rows;
}

ForeignPath *
scan_path_create(PlannerInfo *root, RelOptInfo *rel, Relids outer, int workers, bool forms_tuples)
{
	const PlannedTable *table = rel->fdw_private;
	List *filter = clauses_given(root, rel, outer);
	List *conditions = scan_conditions(root, rel, filter);
	List *others = list_difference_ptr(filter, conditions);
	List *tested = attributes_in(rel, extract_actual_clauses(conditions, false));
	List *filtered = attributes_in(rel, extract_actual_clauses(others, false));
	List *wanted = attributes_in(rel, rel->reltarget->exprs);
	Selectivity kept = clauselist_selectivity(root, conditions, (int) rel->relid, JOIN_INNER, NULL);
	const ParamPathInfo *parameters = get_baserel_parampathinfo(root, rel, outer);
	double rows = parameters != NULL ? parameters->ppi_rows : rel->rows;
	double read = rows_to_read(root, rel, conditions);
	double candidates = Max(rows, Min(read, rel->tuples * kept));
	double divisor = parallel_divisor(workers);
	QualCost filtering;

	cost_qual_eval(&filtering, others, root);

	int late_columns =
		count_columns(rel, list_difference_int(list_union_int(filtered, wanted), tested));
	Cost run = cost_of_decoding(read, list_length(tested)) +
			   cost_of_vector_step(read) * list_length(conditions) +
			   cost_of_decoding(Min(read, candidates * table->page_rows), late_columns) +
			   cost_of_datums(candidates, count_columns(rel, filtered)) +
			   candidates * filtering.per_tuple;

	if (forms_tuples)
		run += cost_of_datums(rows, count_columns(rel, list_difference_int(wanted, filtered))) +
			   candidates * cpu_tuple_cost + rows * rel->reltarget->cost.per_tuple;

	Cost startup = filtering.startup + rel->reltarget->cost.startup;
	ForeignPath *path = foreign_path_create(
		root, rel, forms_tuples ? NULL : create_empty_pathtarget(), clamp_row_est(rows / divisor),
		startup, startup + seq_page_cost + run / divisor, outer, NIL);

	path->path.parallel_aware = workers > 0;
	path->path.parallel_workers = workers;
	return path;
}

/*
 * Scans that test a join's equality on vectors, for each outer row. Each is costed in full, so they
 * win where outer rows are few, or spare a dear filter. Should there be many, the rows are kept.
 */
static void
add_joining_scan_paths(PlannerInfo *root, RelOptInfo *rel)
{
	const PlannedTable *table = rel->fdw_private;
	List *attributes = attributes_in(rel, rel->reltarget->exprs);
	List *outer_sets = NIL;
	ListCell *cell;
	ListCell *set;

	if (!pushdown_is_enabled || (rel->joininfo == NIL && !rel->has_eclass_joins) ||
		attributes == NIL || linitial_int(attributes) <= 0)
		return;
	foreach(cell, attributes)
		if (kept_rows_can_hash(table->binding->attributes[lfirst_int(cell) - 1].codec.stored))
			foreach(set,
					supply_attribute(root, rel, list_make1(rel->lateral_relids), lfirst_int(cell)))
				outer_sets = append_unique_relids(outer_sets, lfirst(set));
	foreach(set, outer_sets)
		if (!bms_equal(lfirst(set), rel->lateral_relids))
			add_path(rel, (Path *) scan_path_create(root, rel, lfirst(set), 0, true));
}

void
add_scan_paths(PlannerInfo *root, RelOptInfo *rel)
{
	int workers = scan_parallel_workers(rel);

	add_path(rel, (Path *) scan_path_create(root, rel, rel->lateral_relids, 0, true));
	if (workers > 0)
		add_partial_path(rel, (Path *) scan_path_create(root, rel, NULL, workers, true));
	add_joining_scan_paths(root, rel);
}

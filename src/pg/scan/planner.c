/*
 * Planning reads. A table offers a scan and, where equalities cover its key, lookups by
 * key: with the query's own clauses, or as the inner side of a nested loop.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "utils/memutils.h"

#include "engine/scan/estimates.h"
#include "pg/bridge.h"
#include "pg/catalog/hudi_table.h"
#include "pg/scan/lookup_path.h"
#include "pg/scan/scan_path.h"
#include "pg/scan/source.h"
#include "pg/transaction/head_index.h"
#include "pg/transaction/writer.h"

/* An empty table is usually about to be filled, perhaps while the plan is cached. */
#define ROWS_ASSUMED_IF_EMPTY 1000

/* Sets the relation's tuples and fdw_private from the stored table. */
static void
describe_table(PlannerInfo *root, RelOptInfo *rel, Oid foreign_relid)
{
	MemoryContext files =
		AllocSetContextCreate(CurrentMemoryContext, "hudi_fdw planning", ALLOCSET_SMALL_SIZES);
	const TableOptions *options = table_options_of(foreign_relid, false);
	MemPool *pool = pool_of_context(files);
	const TableVersion *version = source_recent_version(pool, foreign_relid, options);
	bool is_truncated;
	const ChangeSet *changes = writer_changes_if_any(pool, options->location, &is_truncated);
	uint64 rows = view_scan_estimate_rows(version, changes);
	Relation relation = table_open(foreign_relid, NoLock);
	PlannedTable *table = palloc0(sizeof(PlannedTable));

	table->binding = bind_table(relation, version->keys);
	table->page_rows = options->page_rows;
	table->row_bytes = get_rel_data_width(relation, NULL);
	describe_lookups(table, version, index_choice_of(options, version->config),
					 bms_is_member((int) rel->relid, root->all_result_relids));
	rel->tuples = rows > 0 ? (double) rows : ROWS_ASSUMED_IF_EMPTY;
	rel->fdw_private = table;

	/* Workers lack the transaction's changes, and each would list plain files for itself. */
	rel->consider_parallel &= changes == NULL && !options->is_plain_parquet;

	table->needs_no_scan = lookup_beats_any_scan(root, rel);
	table->unpruned_rows =
		table->needs_no_scan ? rel->tuples : scan_estimate_unpruned_rows(root, rel, version);
	table_close(relation, NoLock);
	MemoryContextDelete(files);
}

/*
 * Tells selectivity estimation that a column is unique. Like a deferrable constraint, this proves
 * nothing to the planner, for another engine may store a key twice while the plan is cached.
 */
static void
declare_unique(RelOptInfo *rel, int attribute)
{
	IndexOptInfo *index = makeNode(IndexOptInfo);

	index->rel = rel;
	index->ncolumns = index->nkeycolumns = 1;
	index->indexkeys = palloc(sizeof(int));
	index->indexkeys[0] = attribute;
	index->unique = true;
	index->immediate = false;
	index->hypothetical = true;
	rel->indexlist = lappend(rel->indexlist, index);
}

void
hudiGetForeignRelSize(PlannerInfo *root, RelOptInfo *rel, Oid foreign_relid)
{
	ErrorContextCallback frame;
	KeyMatch match;

	table_errors_begin(&frame, source_name(foreign_relid));
	describe_table(root, rel, foreign_relid);
	table_errors_end(&frame);

	const PlannedTable *table = rel->fdw_private;

	if (list_length(table->key) == 1)
		declare_unique(rel, linitial_int(table->key));
	rel->rows =
		rel->tuples * clauselist_selectivity(root, rel->baserestrictinfo, 0, JOIN_INNER, NULL);
	rel->rows = Min(rel->rows, table->unpruned_rows);
	if (match_key(root, rel, rel->baserestrictinfo, &match))
		rel->rows = Min(rel->rows, match.keys);
}

void
hudiGetForeignPaths(PlannerInfo *root, RelOptInfo *rel, Oid foreign_relid)
{
	const PlannedTable *table = rel->fdw_private;

	if (!table->needs_no_scan)
		add_scan_paths(root, rel);
	add_lookup_paths(root, rel);
}

ForeignScan *
hudiGetForeignPlan(PlannerInfo *root, RelOptInfo *rel, Oid foreign_relid, ForeignPath *path,
				   List *target_list, List *clauses, Plan *outer_plan)
{
	KeyMatch match = {0};

	if (path->fdw_private != NIL && !match_key(root, rel, clauses, &match))
		match = (KeyMatch){0};

	List *filter = list_difference_ptr(clauses, match.decided);
	List *quals = extract_actual_clauses(filter, false);
	List *pruning = extract_actual_clauses(scan_conditions(root, rel, filter), false);
	List *wanted = attributes_in(rel, rel->reltarget->exprs);
	List *filter_only = list_member_int(wanted, InvalidAttrNumber)
							? NIL
							: list_difference_int(attributes_in(rel, quals), wanted);
	ScanPlan *plan = plan_attributes(rel, filter);

	plan->filters_early = match.clauses == NIL && scan_filters_early(rel, filter);
	return make_foreignscan(
		target_list, quals, rel->relid, copyObject(pruning),
		list_make2(makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(plan), false, false),
				   filter_only),
		NIL, extract_actual_clauses(match.clauses, false), outer_plan);
}

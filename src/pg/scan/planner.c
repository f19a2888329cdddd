/*
 * Planning reads. A table offers a scan and, where equalities cover its key, lookups by
 * key: with the query's own clauses, or as the inner side of a nested loop.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/selfuncs.h"

#include "engine/scan/estimates.h"
#include "engine/scan/kept_rows.h"
#include "pg/bridge.h"
#include "pg/catalog/hudi_table.h"
#include "pg/compat.h"
#include "pg/scan/planned_table.h"
#include "pg/scan/source.h"
#include "pg/transaction/head_index.h"
#include "pg/transaction/writer.h"

/* An empty table is usually about to be filled, perhaps while the plan is cached. */
#define ROWS_ASSUMED_IF_EMPTY 1000

/* Bounds the planning time when many relations could supply each of many key columns. */
#define MAX_PARAMETERIZATIONS 32

/* Putting a file's keys in a hash table costs as much as scanning them this many times. */
#define GATHERING_SCANS 3

/* Equalities that cover the key. A ForeignPath is a lookup if it has some as its fdw_private. */
typedef struct KeyMatch
{
	List *clauses; /* RestrictInfos, in the key's order */
	List *decided; /* those of them that every row found satisfies */
	double keys;   /* how many they are expected to give */
	bool has_array;
} KeyMatch;

static bool
is_equality_on(PlannerInfo *root, RelOptInfo *rel, RestrictInfo *clause, int attribute,
			   Condition *condition)
{
	return usable_condition(root, rel, clause, condition) && condition->attribute == attribute &&
		   condition->kind == PREDICATE_ONE_OF;
}

/* Adds the equality on the attribute that gives the fewest values, if there is any. */
static bool
match_key_column(PlannerInfo *root, RelOptInfo *rel, List *clauses, int attribute, KeyMatch *match)
{
	const PlannedTable *table = rel->fdw_private;
	bool is_folder = list_member_int(table->folder_key, attribute);
	RestrictInfo *best = NULL;
	int best_count = 0;
	bool best_is_array = false;
	ListCell *cell;

	foreach(cell, clauses)
	{
		Condition condition;

		/* Two times in one folder would find a row twice. */
		if (!is_equality_on(root, rel, lfirst(cell), attribute, &condition) ||
			(is_folder && condition.is_array))
			continue;

		int count =
			condition.is_array ? estimate_array_length(root, (Node *) condition.operand) : 1;

		if (best == NULL || count < best_count)
		{
			best = lfirst(cell);
			best_count = count;
			best_is_array = condition.is_array;
		}
	}
	if (best == NULL)
		return false;
	match->clauses = lappend(match->clauses, best);
	if (!is_folder)
		match->decided = lappend(match->decided, best);
	match->keys = clamp_row_est(match->keys * best_count);
	match->has_array |= best_is_array;
	return true;
}

static bool
match_key(PlannerInfo *root, RelOptInfo *rel, List *clauses, KeyMatch *match)
{
	const PlannedTable *table = rel->fdw_private;
	ListCell *cell;

	*match = (KeyMatch){.keys = 1};
	foreach(cell, table->key)
		if (!match_key_column(root, rel, clauses, lfirst_int(cell), match))
			return false;
	return table->key != NIL;
}

/* Keys are found by their bytes, and a float's two zeros differ in those. */
static bool
describe_key(PlannedTable *table, const KeyLayout *keys)
{
	for (int i = 0; i < keys->unique.count; i++)
	{
		int column = keys->unique.columns[i];
		AttrNumber attribute = table->binding->attribute_of_column[column];
		ValueKind kind = keys->schema->fields[column].type.kind;

		if (attribute == InvalidAttrNumber || kind == KIND_FLOAT || kind == KIND_DOUBLE)
			return false;
		table->key = lappend_int(table->key, attribute);
		if (stands_for_folder(keys, column))
			table->folder_key = lappend_int(table->folder_key, attribute);
	}
	return true;
}

/* A simple index reads all files that a key's partition allows; the other two mostly read one. */
static double
count_searched_files(const TableVersion *version, IndexType type)
{
	double files = 0;
	double partitions = 0;

	for (uint32 i = 0; i < version->group_count; i++)
	{
		files += version->groups[i].rows > 0;
		partitions +=
			i == 0 || strcmp(version->groups[i].partition, version->groups[i - 1].partition) != 0;
	}
	if (type != INDEX_SIMPLE)
		return Max(files, 1);
	return version->keys->unique.count > version->keys->key.count ? Max(partitions, 1) : 1;
}

static void
describe_lookups(PlannedTable *table, const TableVersion *version, IndexChoice choice,
				 bool is_written)
{
	/* A writer brings the index up to date. */
	if (!(version_index_serves(version, choice) || is_written) ||
		!describe_key(table, version->keys))
		table->key = NIL;
	table->reads_keys = choice.type != INDEX_RECORD;
	if (table->reads_keys)
		table->searched_files = count_searched_files(version, choice.type);
}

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
	KeyMatch match;

	table->binding = bind_table(relation, version->keys);
	table->page_rows = options->page_rows;
	table->row_bytes = get_rel_data_width(relation, NULL);
	describe_lookups(table, version, index_choice_of(options, version->config),
					 bms_is_member((int) rel->relid, root->all_result_relids));
	rel->tuples = rows > 0 ? (double) rows : ROWS_ASSUMED_IF_EMPTY;
	rel->fdw_private = table;

	/* Workers lack the transaction's changes, and each would list plain files for itself. */
	rel->consider_parallel &= changes == NULL && !options->is_plain_parquet;

	/* For one key a scan never wins by much, and a cached one would lose as the table grows. */
	table->needs_no_scan = match_key(root, rel, rel->baserestrictinfo, &match) &&
						   !match.has_array &&
						   (!table->reads_keys || table->searched_files > GATHERING_SCANS);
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

/* What the query needs of the table, given the RestrictInfos that the node evaluates. */
static ScanPlan *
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

/* `known` are attributes that need not be read. */
static ReadShape
shape_of_read(RelOptInfo *rel, List *filter, List *known)
{
	const PlannedTable *table = rel->fdw_private;
	const ScanPlan *plan = plan_attributes(rel, filter);
	ReadShape shape = {.table_rows = rel->tuples, .page_rows = table->page_rows};

	shape.page_rows = Min(shape.page_rows, shape.table_rows);
	for (int attribute = 1; attribute <= rel->max_attr; attribute++)
	{
		const BoundAttribute *bound = &table->binding->attributes[attribute - 1];
		int32 width = rel->attr_widths[attribute - rel->min_attr];

		if (bound->column < 0 || !plan->needs_attribute[attribute - 1] ||
			list_member_int(known, attribute))
			continue;
		shape.columns++;
		shape.row_bytes +=
			width > 0 ? width : get_typavgwidth(bound->codec.type, bound->codec.typmod);
	}
	return shape;
}

/* As for an index scan, the smallest outer relation is the guess. */
static double
loop_count(PlannerInfo *root, Relids outer)
{
	double loops = 0;

	for (int relid = -1; (relid = bms_next_member(outer, relid)) >= 0;)
	{
		const RelOptInfo *other = root->simple_rel_array[relid];

		if (other != NULL && other->rows > 0 && (loops == 0 || other->rows < loops))
			loops = other->rows;
	}
	return Max(loops, 1);
}

/* For all the lookups of one plan node. */
static Cost
cost_of_reading_keys(const RelOptInfo *rel, double lookups)
{
	const PlannedTable *table = rel->fdw_private;
	ReadShape shape = {.table_rows = rel->tuples, .columns = list_length(table->key)};

	return table->reads_keys
			   ? GATHERING_SCANS * cost_of_scan(&shape) * Min(1, lookups / table->searched_files)
			   : 0;
}

static void
add_lookup_path(PlannerInfo *root, RelOptInfo *rel, Relids outer)
{
	const PlannedTable *table = rel->fdw_private;
	List *clauses = clauses_given(root, rel, outer);
	KeyMatch match;

	if (!match_key(root, rel, clauses, &match))
		return;

	List *filter = list_difference_ptr(clauses, match.decided);
	ReadShape shape =
		shape_of_read(rel, filter, list_difference_int(table->key, table->folder_key));
	double lookups = match.keys * loop_count(root, outer);
	double found = Min(match.keys, rel->tuples);
	Selectivity kept = clauselist_selectivity(root, filter, (int) rel->relid, JOIN_INNER, NULL);
	double rows = clamp_row_est(found * kept);
	Cost finding = match.keys *
				   (cost_of_lookup(&shape, lookups) + cost_of_reading_keys(rel, lookups) / lookups);
	QualCost filtering;

	cost_qual_eval(&filtering, filter, root);

	Cost startup = filtering.startup + rel->reltarget->cost.startup;
	Cost total =
		startup + finding + found * filtering.per_tuple + rows * rel->reltarget->cost.per_tuple;

	add_path(rel, (Path *) foreign_path_create(root, rel, NULL, rows, startup, total, outer,
											   match.clauses));
}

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

static List *
append_unique_relids(List *sets, Relids relids)
{
	ListCell *cell;

	foreach(cell, sets)
		if (bms_equal(lfirst(cell), relids))
			return sets;
	return list_length(sets) < MAX_PARAMETERIZATIONS ? lappend(sets, relids) : sets;
}

/* Widens each set of outer relations in every way that gives the attribute a value. */
static List *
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

static void
add_scan_paths(PlannerInfo *root, RelOptInfo *rel)
{
	int workers = scan_parallel_workers(rel);

	add_path(rel, (Path *) scan_path_create(root, rel, rel->lateral_relids, 0, true));
	if (workers > 0)
		add_partial_path(rel, (Path *) scan_path_create(root, rel, NULL, workers, true));
	add_joining_scan_paths(root, rel);
}

void
hudiGetForeignPaths(PlannerInfo *root, RelOptInfo *rel, Oid foreign_relid)
{
	const PlannedTable *table = rel->fdw_private;
	List *outer_sets = list_make1(rel->lateral_relids);
	ListCell *cell;

	if (!table->needs_no_scan)
		add_scan_paths(root, rel);
	foreach(cell, table->key)
		outer_sets = supply_attribute(root, rel, outer_sets, lfirst_int(cell));
	foreach(cell, outer_sets)
		add_lookup_path(root, rel, lfirst(cell));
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

/* The paths that fetch rows by key: when there are any, and what they cost. */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "pg/compat.h"
#include "pg/scan/cost.h"
#include "pg/scan/lookup_path.h"
#include "pg/scan/outer_sets.h"

/* Putting a file's keys in a hash table costs as much as scanning them this many times. */
#define GATHERING_SCANS 3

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

bool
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

void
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

/* For one key a scan never wins by much, and a cached one would lose as the table grows. */
bool
lookup_beats_any_scan(PlannerInfo *root, RelOptInfo *rel)
{
	const PlannedTable *table = rel->fdw_private;
	KeyMatch match;

	return match_key(root, rel, rel->baserestrictinfo, &match) && !match.has_array &&
		   (!table->reads_keys || table->searched_files > GATHERING_SCANS);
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

void
add_lookup_paths(PlannerInfo *root, RelOptInfo *rel)
{
	const PlannedTable *table = rel->fdw_private;
	List *outer_sets = list_make1(rel->lateral_relids);
	ListCell *cell;

	foreach(cell, table->key)
		outer_sets = supply_attribute(root, rel, outer_sets, lfirst_int(cell));
	foreach(cell, outer_sets)
		add_lookup_path(root, rel, lfirst(cell));
}

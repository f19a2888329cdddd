/* Choosing the file groups that clustering should rewrite. */
#include "engine/services/cluster_planner.h"

#include <stdlib.h>

#include "engine/columns.h"
#include "engine/services/row_sorter.h"
#include "engine/version/group_names.h"

/* Opening a file takes as long as reading this many bytes of one. */
#define FILE_COST (8 * KILOBYTE)

typedef struct Planner
{
	MemPool *pool;
	const TableVersion *version;
	const ClusterPolicy *policy;
	const SortRecord *record;
	uint64_t cost_limit;
	ClusterPlan plan;
} Planner;

/* Of one partition, the smallest first. */
typedef struct Candidates
{
	const FileSlice **slices;
	size_t count;
} Candidates;

const char *
cluster_obstacle(MemPool *pool, const TableVersion *version)
{
	if (version->config->index.type == INDEX_BUCKET)
		return "its bucket index decides which file each row is in";
	if (!version->config->populate_meta_fields && version->keys->unique.count == 0)
		return "it has neither a key nor meta fields to know its rows by";

	const char *unreadable = first_unreadable_column(version->schema);

	return unreadable != NULL
			   ? pool_printf(pool, "column \"%s\" has an unsupported type", unreadable)
			   : NULL;
}

bool
slice_is_spoken_for(const FileSlice *slice, const PlannedCompactions *compactions)
{
	return slice->awaits_clustering ||
		   instant_is_set(planned_compaction_of(compactions,
												(FileGroupName){slice->partition, slice->file_id}));
}

PlannedCompactions
compactions_pending_on(MemPool *pool, const TableConfig *config)
{
	if (!config->merge_on_read)
		return (PlannedCompactions){0};

	Timeline timeline = timeline_read(pool, config);

	return plans_of_compaction(pool, config, &timeline);
}

static void
resolve_order(Planner *planner)
{
	const TableVersion *version = planner->version;
	NameList names = planner->policy->columns;
	ClusterPlan *plan = &planner->plan;

	plan->order = (ColumnList){POOL_ARRAY(planner->pool, int, names.count), names.count};
	plan->order_names =
		(NameList){POOL_ARRAY(planner->pool, const char *, names.count), names.count};
	for (int i = 0; i < names.count; i++)
	{
		int column = schema_find(version->schema, names.names[i]);

		if (column < 0)
			fail(SQLSTATE_NO_SUCH_COLUMN, "there is no column \"%s\" to cluster by",
				 names.names[i]);
		if (!type_is_sortable(version->schema->fields[column].type))
			fail(SQLSTATE_NOT_SUPPORTED,
				 "cannot cluster by column \"%s\": arrays, maps and structs have no order",
				 names.names[i]);
		plan->order.columns[i] = column;
		plan->order_names.names[i] = version->schema->fields[column].name;
	}
}

/* Deleted rows count, since they are read. */
static uint64_t
rows_of(const FileSlice *slice)
{
	uint64_t rows = slice->rows;

	for (size_t i = 0; i < slice->log_count; i++)
		rows += slice->logs[i].inserts;
	return rows;
}

static uint64_t
bytes_of(const FileSlice *slice)
{
	return slice->bytes + slice_log_bytes(slice);
}

static uint64_t
cost_of(const FileSlice *slice)
{
	return bytes_of(slice) + (1 + slice->log_count) * FILE_COST;
}

static int
compare_slices(const void *left, const void *right)
{
	const FileSlice *a = *(const FileSlice *const *) left;
	const FileSlice *b = *(const FileSlice *const *) right;
	int order = strcmp(a->partition, b->partition);

	if (order == 0)
		order = (rows_of(a) > rows_of(b)) - (rows_of(a) < rows_of(b));
	return order != 0 ? order : (a > b) - (a < b);
}

static int
compare_numbers(const void *left, const void *right)
{
	uint32_t a = *(const uint32_t *) left;
	uint32_t b = *(const uint32_t *) right;

	return (a > b) - (a < b);
}

/* How many of the first candidates the limit has room for. */
static size_t
count_affordable(Planner *planner, Candidates candidates)
{
	uint64_t cost = planner->plan.cost;
	size_t count = 0;

	while (count < candidates.count &&
		   (cost += cost_of(candidates.slices[count])) <= planner->cost_limit)
		count++;
	planner->plan.is_cut_short |= count < candidates.count;
	return count;
}

/* Groups are read in the order of their numbers, which keeps older rows before newer ones. */
static void
add_bin(Planner *planner, Candidates inputs, bool sorts_partition)
{
	ClusterBin bin = {{POOL_ARRAY(planner->pool, uint32_t, inputs.count), (uint32_t) inputs.count},
					  sorts_partition};

	for (size_t i = 0; i < inputs.count; i++)
	{
		bin.inputs.groups[i] = (uint32_t) (inputs.slices[i] - planner->version->groups);
		planner->plan.cost += cost_of(inputs.slices[i]);
	}
	qsort(bin.inputs.groups, inputs.count, sizeof(uint32_t), compare_numbers);
	*POOL_PUSH(planner->pool, planner->plan.bins, planner->plan.count) = bin;
}

static bool
needs_sorting(const Planner *planner, Candidates all)
{
	const ClusterPolicy *policy = planner->policy;
	uint64_t rows = 0;
	uint64_t unsorted = 0;
	bool is_untouched = true;

	for (size_t i = 0; i < all.count; i++)
	{
		const FileSlice *slice = all.slices[i];
		const SortedGroup *sorted = sort_record_find(planner->record, slice->file_id);
		SortedGroup now =
			sorted_group_of(slice->file_id, planner->plan.order_names, slice->time, rows_of(slice));

		if (sorted != NULL && sorted->order != now.order)
			sorted = NULL;
		rows += now.rows;
		unsorted += now.rows - (sorted != NULL ? LESSER(sorted->rows, now.rows) : 0);
		is_untouched &= sorted != NULL && sorted->time == now.time && slice->log_count == 0 &&
						instant_compare(slice->time, all.slices[0]->time) == 0;
	}
	if (!policy->only_if_due)
		return !is_untouched;

	/* Statistics cannot prune less than a page. */
	return unsorted >= policy->options.page_rows && unsorted * 100 >= rows * policy->due_percent;
}

/* The most candidates of which the largest has no more rows than the others together. */
static size_t
count_of_one_tier(Candidates candidates)
{
	uint64_t rows = 0;
	size_t count = 0;

	for (size_t i = 0; i < candidates.count; i++)
	{
		if (rows_of(candidates.slices[i]) <= rows)
			count = i + 1;
		rows += rows_of(candidates.slices[i]);
	}
	return count;
}

static Candidates
choose_small(Planner *planner, Candidates all)
{
	const ClusterPolicy *policy = planner->policy;
	Candidates small = {POOL_ARRAY(planner->pool, const FileSlice *, all.count), 0};

	for (size_t i = 0; i < all.count; i++)
		if (bytes_of(all.slices[i]) < policy->options.max_file_size / SMALL_FILE_DIVISOR)
			small.slices[small.count++] = all.slices[i];
	if (policy->only_if_due)
		small.count = count_of_one_tier(small);
	if (small.count < (policy->only_if_due ? policy->due_files : 2))
		return (Candidates){0};
	small.count = count_affordable(planner, small);
	if (!policy->only_if_due)
		return small;
	small.count = count_of_one_tier(small);

	uint64_t cost = 0;

	for (size_t i = 0; i < small.count; i++)
		cost += cost_of(small.slices[i]);

	/* Fewer will do if the limit could never take as many as are due. */
	return small.count >= policy->due_files || cost >= planner->cost_limit / 2 ? small
																			   : (Candidates){0};
}

/* A bin gives about one file, so that a conflict costs no more than that. */
static void
plan_merges(Planner *planner, Candidates all)
{
	Candidates small = choose_small(planner, all);

	for (size_t first = 0, end = 0; first + 1 < small.count; first = end)
	{
		for (uint64_t bytes = 0; end < small.count && (bytes += bytes_of(small.slices[end])) <=
														  planner->policy->options.max_file_size;)
			end++;
		add_bin(planner, (Candidates){small.slices + first, end - first},
				end - first == all.count && planner->plan.order.count > 0);
	}
}

static void
plan_partition(Planner *planner, Candidates all)
{
	if (planner->plan.order.count > 0 && needs_sorting(planner, all) &&
		count_affordable(planner, all) == all.count)
		add_bin(planner, all, true);
	else
		plan_merges(planner, all);
}

ClusterPlan
cluster_plan(MemPool *pool, const TableVersion *version, const ClusterPolicy *policy,
			 const SortRecord *record, uint64_t cost_limit, const TableVersion *quiet_since)
{
	Planner planner = {pool, version, policy, record, cost_limit, {.count = 0}};
	const FileSlice **slices = POOL_ARRAY(pool, const FileSlice *, version->group_count);
	bool *is_quiet = POOL_ARRAY(pool, bool, version->group_count);
	GroupNames *names = quiet_since != NULL ? group_names_of(pool, version) : NULL;
	PlannedCompactions compactions = compactions_pending_on(pool, version->config);
	size_t count = 0;

	resolve_order(&planner);
	for (uint32_t group = 0; names != NULL && group < quiet_since->group_count; group++)
	{
		uint32_t same = group_names_find_unchanged(names, &quiet_since->groups[group]);

		if (same != NO_GROUP)
			is_quiet[same] = true;
	}
	for (uint32_t group = 0; group < version->group_count; group++)
		if (!slice_is_retired(&version->groups[group]) &&
			!slice_is_spoken_for(&version->groups[group], &compactions) &&
			(names == NULL || is_quiet[group]))
			slices[count++] = &version->groups[group];
	qsort((void *) slices, count, sizeof(const FileSlice *), compare_slices);
	for (size_t first = 0, end = 0; first < count; first = end)
	{
		while (end < count && strcmp(slices[end]->partition, slices[first]->partition) == 0)
			end++;
		plan_partition(&planner, (Candidates){slices + first, end - first});
	}
	return planner.plan;
}

/* What other engines have announced on the timeline, and not yet done. */
#include "hudi/timeline/plans.h"

#include <stdlib.h>

#include "hudi/timeline/cluster_instant.h"
#include "hudi/timeline/instant_file.h"

/* A plan is in its instant's requested file, which is blamed for damage. */
typedef struct Plan
{
	const char *path;
	struct json_object *record; /* NULL if the file is empty, or has gone */
} Plan;

static Plan
read_plan(MemPool *pool, const TableConfig *config, const Instant *instant)
{
	const char *path = instant_path(
		pool, config,
		&(Instant){.time = instant->time, .action = instant->action, .state = INSTANT_REQUESTED});

	return (Plan){path, instant_file_read(pool, path, true)};
}

static size_t
length_of(struct json_object *array)
{
	return array != NULL ? json_object_array_length(array) : 0;
}

static const char *
copy_text(MemPool *pool, struct json_object *record, const char *key, const Plan *plan)
{
	return pool_strdup(pool, jsonc_text(json_object_object_get(record, key), key, plan->path));
}

static void
add_clustered_groups(MemPool *pool, const Plan *plan, PlannedGroups *planned)
{
	struct json_object *clustering =
		jsonc_member(plan->record, "clusteringPlan", json_type_object, plan->path);
	struct json_object *inputs =
		jsonc_member(clustering, "inputGroups", json_type_array, plan->path);

	for (size_t i = 0; i < length_of(inputs); i++)
	{
		struct json_object *slices = jsonc_member(json_object_array_get_idx(inputs, i), "slices",
												  json_type_array, plan->path);

		for (size_t j = 0; j < length_of(slices); j++)
		{
			struct json_object *slice = json_object_array_get_idx(slices, j);
			FileGroupName name = {copy_text(pool, slice, "partitionPath", plan),
								  copy_text(pool, slice, "fileId", plan)};

			*POOL_PUSH(pool, planned->groups, planned->count) = name;
		}
	}
}

bool
instant_may_plan_clustering(const Instant *instant)
{
	return instant->state != INSTANT_COMPLETED &&
		   (instant_has_action(instant, ACTION_CLUSTERING) ||
			instant_has_action(instant, ACTION_REPLACE_COMMIT));
}

bool
plans_is_service(MemPool *pool, const TableConfig *config, const Instant *instant)
{
	if (!instant_has_action(instant, ACTION_REPLACE_COMMIT))
		return !instant_is_commit(instant);

	Plan plan = read_plan(pool, config, instant);

	return jsonc_member(plan.record, "clusteringPlan", json_type_object, plan.path) != NULL ||
		   jsonc_member(jsonc_member(plan.record, "extraMetadata", json_type_object, plan.path),
						EXTRA_CLUSTERER, json_type_string, plan.path) != NULL;
}

PlannedGroups
plans_of_clustering(MemPool *pool, const TableConfig *config, const Timeline *timeline)
{
	PlannedGroups planned = {0};

	for (size_t i = 0; i < timeline->count; i++)
	{
		if (!instant_may_plan_clustering(&timeline->instants[i]))
			continue;

		MemPool *scratch = pool_create(pool);
		Plan plan = read_plan(scratch, config, &timeline->instants[i]);

		add_clustered_groups(pool, &plan, &planned);
		pool_destroy(scratch);
	}
	if (planned.count > 1)
		qsort(planned.groups, planned.count, sizeof(FileGroupName), file_group_compare);
	return planned;
}

bool
planned_groups_include(const PlannedGroups *planned, FileGroupName name)
{
	return planned->count > 0 && bsearch(&name, planned->groups, planned->count, sizeof(name),
										 file_group_compare) != NULL;
}

static void
add_compacted_groups(MemPool *pool, const Plan *plan, InstantTime time, PlannedCompactions *planned)
{
	struct json_object *operations =
		jsonc_member(plan->record, "operations", json_type_array, plan->path);

	for (size_t i = 0; i < length_of(operations); i++)
	{
		struct json_object *operation = json_object_array_get_idx(operations, i);
		FileGroupName name = {copy_text(pool, operation, "partitionPath", plan),
							  copy_text(pool, operation, "fileId", plan)};

		*POOL_PUSH(pool, planned->groups, planned->count) = (PlannedCompaction){name, time};
	}
}

/*
 * The last plan is remembered: every commit asks for it, it names each of its logs, and it never
 * changes. Not for threads.
 */
static PlannedCompactions
groups_of_compaction(MemPool *scratch, const TableConfig *config, InstantTime time)
{
	static MemPool *pool;
	static const char *known_path;
	static PlannedCompactions known;
	Instant instant = {.time = time, .action = ACTION_COMPACTION};
	const char *path = instant_path(scratch, config, &instant);

	if (known_path != NULL && strcmp(known_path, path) == 0)
		return known;
	if (pool == NULL)
		pool = pool_create(NULL);
	known_path = NULL;
	known = (PlannedCompactions){0};
	pool_reset(pool);

	Plan plan = read_plan(scratch, config, &instant);

	add_compacted_groups(pool, &plan, time, &known);
	if (plan.record != NULL)
		known_path = pool_strdup(pool, path);
	return known;
}

/* A compaction completes as a commit, which no other write to a merge-on-read table does. */
static bool
is_unseen_compaction(const Instant *instant, const CommittedWrites *seen)
{
	if (instant->state != INSTANT_COMPLETED)
		return instant_has_action(instant, ACTION_COMPACTION);
	return seen != NULL && instant_has_action(instant, ACTION_COMMIT) &&
		   !write_is_committed(seen, instant->time);
}

PlannedCompactions
plans_of_compaction(MemPool *pool, const TableConfig *config, const Timeline *timeline)
{
	return plans_of_unseen_compaction(pool, config, timeline, NULL);
}

PlannedCompactions
plans_of_unseen_compaction(MemPool *pool, const TableConfig *config, const Timeline *timeline,
						   const CommittedWrites *seen)
{
	PlannedCompactions planned = {0};

	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
	{
		if (!is_unseen_compaction(at, seen))
			continue;

		MemPool *scratch = pool_create(pool);
		PlannedCompactions found = groups_of_compaction(scratch, config, at->time);

		for (size_t i = 0; i < found.count; i++)
		{
			FileGroupName name = found.groups[i].group;

			*POOL_PUSH(pool, planned.groups, planned.count) = (PlannedCompaction){
				{pool_strdup(pool, name.partition), pool_strdup(pool, name.file_id)}, at->time};
		}
		pool_destroy(scratch);
	}
	if (planned.count > 1)
		qsort(planned.groups, planned.count, sizeof(PlannedCompaction), file_group_compare);
	return planned;
}

InstantTime
planned_compaction_of(const PlannedCompactions *planned, FileGroupName name)
{
	const PlannedCompaction *found = planned->count == 0
										 ? NULL
										 : bsearch(&name, planned->groups, planned->count,
												   sizeof(PlannedCompaction), file_group_compare);

	return found != NULL ? found->time : (InstantTime){0};
}

bool
plans_roll_back(MemPool *pool, const TableConfig *config, const Timeline *timeline,
				InstantTime write)
{
	for (size_t i = 0; i < timeline->count; i++)
	{
		const Instant *instant = &timeline->instants[i];

		if (instant->state == INSTANT_COMPLETED || !instant_has_action(instant, ACTION_ROLLBACK))
			continue;

		Plan plan = read_plan(pool, config, instant);
		struct json_object *target =
			jsonc_member(plan.record, "instantToRollback", json_type_object, plan.path);

		if (target != NULL && strcmp(copy_text(pool, target, "commitTime", &plan), write.text) == 0)
			return true;
	}
	return false;
}

size_t
plans_undone_writes(MemPool *pool, const TableConfig *config, const Instant *instant,
					InstantTime **times)
{
	const char *path = instant_path(pool, config, instant);
	const char *key =
		instant_has_action(instant, ACTION_RESTORE) ? "instantsToRollback" : "commitsRollback";
	struct json_object *undone =
		jsonc_member(instant_file_read(pool, path, true), key, json_type_array, path);
	size_t count = length_of(undone);

	*times = POOL_ARRAY(pool, InstantTime, count + 1);
	for (size_t i = 0; i < count; i++)
		if (!instant_parse(
				slice_of_text(jsonc_text(json_object_array_get_idx(undone, i), key, path)),
				&(*times)[i]))
			fail_damaged(path, "%s holds something other than an instant", key);
	instants_sort(*times, count, sizeof(InstantTime));
	return count;
}

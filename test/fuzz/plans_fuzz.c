/* The plan or the result of a service, read as that of each action, and then archived. */
#include "fuzz.h"

#include "hudi/timeline/archive_format.h"
#include "hudi/timeline/compaction_plan.h"
#include "hudi/timeline/instant_file.h"
#include "hudi/timeline/plans.h"
#include "hudi/timeline/restore_instant.h"

typedef struct Case
{
	MemPool *pool;
	TableConfig config;
	Instant instant;
	Timeline timeline; /* of that one instant */
} Case;

static void
require_inside_table(const char *partition, const char *name)
{
	fuzz_require(path_is_inside_table(partition) && strchr(name, '/') == NULL,
				 "no planned file is outside the table");
}

static void
read_clean(void *arg)
{
	Case *it = arg;
	CleanPlan plan;

	if (!clean_plan_read(it->pool, &it->config, it->instant.time, &plan))
		return;
	for (size_t i = 0; i < plan.count; i++)
		require_inside_table(plan.files[i].partition, plan.files[i].name);
	(void) clean_metadata_encode(it->pool, &plan, it->instant.time, 0);
}

static void
read_earliest(void *arg)
{
	Case *it = arg;

	(void) clean_last_earliest(it->pool, &it->config, &it->timeline);
}

static void
read_compaction(void *arg)
{
	Case *it = arg;
	PlannedCompactions planned = plans_of_compaction(it->pool, &it->config, &it->timeline);
	CompactionPlan plan;

	(void) compaction_plan_read(it->pool, &it->config, it->instant.time, &plan);
	for (size_t i = 0; i < plan.count; i++)
		fuzz_require(instant_is_set(planned_compaction_of(&planned, plan.operations[i].group)),
					 "writers know of each group that a compaction will rewrite");
}

static void
read_clustering(void *arg)
{
	Case *it = arg;

	(void) plans_is_service(it->pool, &it->config, &it->instant);
	(void) plans_of_clustering(it->pool, &it->config, &it->timeline);
}

static void
read_rollback(void *arg)
{
	Case *it = arg;

	(void) plans_roll_back(it->pool, &it->config, &it->timeline, it->instant.time);
}

static void
read_restore(void *arg)
{
	Case *it = arg;
	Timeline undone = restore_plan_read(it->pool, &it->config, it->instant.time);

	for (size_t i = 1; i < undone.count; i++)
		fuzz_require(instant_compare(undone.instants[i - 1].time, undone.instants[i].time) <= 0,
					 "the writes to undo rise");
}

static void
read_undone(void *arg)
{
	Case *it = arg;
	InstantTime *times;

	(void) plans_undone_writes(it->pool, &it->config, &it->instant, &times);
}

/* Version 6 copies each field into a record of its own schema. */
static void
archive(void *arg)
{
	Case *it = arg;
	const char *path = pool_printf(it->pool, "%s/archive", fuzz_folder());

	storage_remove(path);
	archive_of_logs.write(it->pool, &it->config, it->timeline, path);
}

static const struct
{
	const char *action;
	InstantState state;
	void (*steps[3])(void *arg);
} roles[] = {
	{ACTION_CLEAN, INSTANT_REQUESTED, {read_clean, read_earliest, archive}},
	{ACTION_CLEAN, INSTANT_COMPLETED, {read_earliest, archive}},
	{ACTION_COMPACTION, INSTANT_REQUESTED, {read_compaction, archive}},
	{ACTION_REPLACE_COMMIT, INSTANT_REQUESTED, {read_clustering, archive}},
	{ACTION_REPLACE_COMMIT, INSTANT_COMPLETED, {archive}},
	{ACTION_ROLLBACK, INSTANT_REQUESTED, {read_rollback}},
	{ACTION_ROLLBACK, INSTANT_COMPLETED, {read_undone, archive}},
	{ACTION_RESTORE, INSTANT_REQUESTED, {read_restore}},
	{ACTION_RESTORE, INSTANT_COMPLETED, {read_undone}},
};

void
fuzz_one(MemPool *pool, Slice input)
{
	/* Each input has a time of its own, since the last plan that was read is remembered. */
	static int64_t moment;
	Case it = {.pool = pool, .config = fuzz_config(6), .timeline = {&it.instant, 1}};
	InstantTime time = instant_of_moment(&it.config, moment += 1000);

	(void) instant_file_parse(pool, input, "input");
	for (size_t i = 0; i < COUNT_OF(roles); i++)
	{
		it.instant = (Instant){.time = time, .action = roles[i].action, .state = roles[i].state};

		const char *name = file_name_of(instant_path(pool, &it.config, &it.instant));
		const char *path = fuzz_store(pool, name, input);

		for (size_t j = 0; j < COUNT_OF(roles[i].steps) && roles[i].steps[j] != NULL; j++)
			(void) fuzz_step(roles[i].steps[j], &it);
		storage_remove(path);
	}
}

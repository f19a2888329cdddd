/* Checking a table: its properties, commits and change logs here, and the rest in check/. */
#include "engine/check.h"

#include "base/cache.h"
#include "engine/check/metadata_table.h"
#include "engine/check/stored_version.h"
#include "engine/check/strays.h"
#include "hudi/log/cdc_log.h"
#include "hudi/metadata/table.h"

/* The argument of every step. */
typedef struct Check
{
	CheckReport *report;
	const char *location;
	const TableConfig *config;
	Timeline timeline;

	MemPool *step_pool;
	const char *path; /* what the step is about */
	LogFile cdc_log;
} Check;

static bool
run_step(Check *check, const char *path, void (*step)(void *check))
{
	check->path = path;
	return report_attempt(check->report, path, step, check);
}

static const char *
table_path(const Check *check, const char *relative)
{
	return pool_printf(check->report->pool, "%s/%s", check->location, relative);
}

static void
read_properties(void *arg)
{
	Check *check = arg;

	check->config = table_config_read(check->report->pool, check->location);
}

static void
read_timeline(void *arg)
{
	Check *check = arg;

	check->timeline = timeline_read(check->report->pool, check->config);
}

static void
read_commit(void *arg)
{
	const Check *check = arg;
	Slice json;

	if (!storage_read_file(check->step_pool, check->path, &json))
		return;

	const char *owner =
		commit_extra(commit_metadata_parse(check->step_pool, json, check->path), EXTRA_OWNER);

	if (owner != NULL && !owner_parse(owner, &(CommitOwner){0}))
		fail_damaged(check->path, "its owner is not valid");
}

static void
follow_history(void *arg)
{
	Check *check = arg;

	(void) history_read(check->step_pool, check->config, &published_commits);
}

const TableConfig *
check_metadata(CheckReport *report, const char *location)
{
	cache_clear();

	Check check = {.report = report, .location = location, .step_pool = pool_create(report->pool)};
	bool sound =
		run_step(&check, table_path(&check, HOODIE_FOLDER "/hoodie.properties"), read_properties) &&
		run_step(&check, table_path(&check, HOODIE_FOLDER), read_timeline);

	for (size_t i = 0; i < check.timeline.count; i++)
	{
		const Instant *instant = &check.timeline.instants[i];

		pool_reset(check.step_pool);
		if (instant_is_commit(instant) && instant->state == INSTANT_COMPLETED)
			sound &=
				run_step(&check, instant_path(check.step_pool, check.config, instant), read_commit);
	}
	sound = sound && run_step(&check, table_path(&check, HOODIE_FOLDER), follow_history);
	pool_destroy(check.step_pool);
	return sound ? check.config : NULL;
}

static void
verify_cdc_log(void *arg)
{
	const Check *check = arg;

	cdc_log_verify(check->step_pool, &check->cdc_log);
}

/* A cleaner removes a log after its base file, and may do so at any moment. */
static void
check_cdc_logs(Check *check, const Commit *commit, const WriteStat *stat)
{
	for (size_t i = 0; i < stat->cdc_log_count; i++)
	{
		size_t earlier_problems = check->report->count;

		pool_reset(check->step_pool);
		check->cdc_log = (LogFile){.path = table_path(check, stat->cdc_logs[i].path),
								   .time = commit->time,
								   .bytes = stat->cdc_logs[i].bytes};
		if (!run_step(check, check->cdc_log.path, verify_cdc_log) &&
			!storage_exists(table_path(check, stat->path)))
			check->report->count = earlier_problems;
	}
}

static void
find_stray_files(void *arg)
{
	const Check *check = arg;

	check_for_strays(check->step_pool, check->report, check->config);
}

static void
verify_metadata_table(void *arg)
{
	const Check *check = arg;

	check_metadata_table(check->step_pool, check->report, check->location);
}

void
check_contents(CheckReport *report, const TableConfig *config, const History *history)
{
	Check check = {.report = report,
				   .location = config->location,
				   .config = config,
				   .step_pool = pool_create(report->pool)};

	check_stored_version(report, config, history);
	for (const Commit *at = history->commits; at < history->commits + history->count; at++)
		for (size_t i = 0; i < at->metadata->stat_count; i++)
			check_cdc_logs(&check, at, &at->metadata->stats[i]);
	run_step(&check, check.location, find_stray_files);
	if (config->has_metadata_table)
		run_step(&check, table_path(&check, METADATA_FOLDER), verify_metadata_table);
	pool_destroy(check.step_pool);
}

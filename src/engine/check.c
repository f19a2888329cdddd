/* Checking a table: its metadata, its index, its base files and its folders. */
#include "engine/check.h"

#include <inttypes.h>

#include "base/cache.h"
#include "engine/check_rows.h"
#include "engine/columns.h"
#include "engine/keys/index_fit.h"
#include "engine/metadata/verify.h"
#include "engine/scan/scan.h"
#include "engine/version/authorship.h"
#include "engine/version/column_cursor.h"
#include "hudi/keys/key_filter.h"
#include "hudi/log/cdc_log.h"
#include "hudi/metadata/table.h"
#include "hudi/timeline/data_folders.h"
#include "hudi/timeline/slice_logs.h"

#define REINDEX_ADVICE "; CALL hudi_reindex to build it anew"

/* The argument of every step. */
typedef struct Check
{
	CheckReport *report;
	const char *location;
	const TableConfig *config;
	Timeline timeline;
	const History *history;
	TableVersion *version;
	RowChecker *rows;
	uint64_t indexed_keys;

	MemPool *step_pool;
	const char *path; /* what the step is about */
	uint32_t group;
	const BaseFile *file;
	LogFile cdc_log;
} Check;

void
report_problem(CheckReport *report, const char *path, const char *description)
{
	Problem problem = {pool_strdup(report->pool, path), pool_strdup(report->pool, description)};

	*POOL_PUSH(report->pool, report->problems, report->count) = problem;
}

/* False, with a problem reported against the path, if the step failed. */
static bool
run_step(Check *check, const char *path, void (*step)(void *check))
{
	Failure failure;

	check->path = path;
	if (attempt(step, check, &failure))
		return true;
	if (strcmp(failure.sqlstate, SQLSTATE_CANCELED) == 0 ||
		strcmp(failure.sqlstate, SQLSTATE_OUT_OF_MEMORY) == 0 ||
		strcmp(failure.sqlstate, SQLSTATE_DISK_FULL) == 0)
		fail_again(&failure);
	report_problem(check->report, path, failure.message);
	return false;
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

static bool
is_in_history(void *arg, const CommitOwner *owner, InstantTime time, bool published)
{
	return published || history_find(((const Check *) arg)->history, time) != NULL;
}

/* The history stands in for the host's visibility rules, which a step may not call. */
static void
open_version(void *arg)
{
	Check *check = arg;
	Visibility visibility = {
		.sees = is_in_history, .arg = check, .pinned = &check->history->committed};

	check->version = version_open(check->report->pool, check->location, &visibility, NULL);
}

/* Whether no other engine has had a hand in the table, as far back as its first commit. */
static bool
is_wholly_ours(const Check *check)
{
	return check->config->created_by_us &&
		   history_is_wholly_own(check->step_pool, check->config, check->history);
}

/* After another engine's commit, even one with an earlier instant, no state need fit. */
static void
explain_lack_of_state(void *arg)
{
	const Check *check = arg;
	const History *history = check->history;
	InstantTime named = last_named_state(history);

	if (check->version->rows == 0 ||
		commit_extra(history->commits[history->count - 1].metadata, EXTRA_INDEX) == NULL)
		return;
	if (is_wholly_ours(check) ||
		index_fit_of(check->step_pool, check->step_pool, check->version, history, named).index ==
			NULL)
		report_problem(check->report, check->path,
					   "the record index is missing, unreadable or out of step" REINDEX_ADVICE);
}

static void
verify_index(void *arg)
{
	Check *check = arg;

	check->indexed_keys = record_index_verify(check->version->index);
}

/* Returns whether the index can be probed. */
static bool
check_index(Check *check)
{
	const char *path = table_path(check, OWN_FOLDER);

	if (check->history->count == 0)
		return false;
	if (version_has_stored_state(check->version))
		return run_step(check, path, verify_index) && check->version->index_has_keys;
	run_step(check, path, explain_lack_of_state);
	return false;
}

static void
compare_key_counts(const Check *check)
{
	uint64_t stored = row_checker_key_count(check->rows);

	if (check->indexed_keys != stored)
		report_problem(check->report, table_path(check, OWN_FOLDER),
					   pool_printf(check->step_pool,
								   "the record index has %" PRIu64 " keys for %" PRIu64
								   " rows" REINDEX_ADVICE,
								   check->indexed_keys, stored));
}

static void
verify_file(void *arg)
{
	Check *check = arg;
	const TableSchema *schema = check->version->schema;

	check->file = base_file_open(check->step_pool, schema, &check->version->groups[check->group]);
	for (int column = META_COLUMN_COUNT; column < schema->count; column++)
	{
		Vector value = vector_new(check->step_pool, value_width(schema->fields[column].type));

		/* Reading is what finds a column that is stored as another type. */
		if (schema->fields[column].type.kind != KIND_OTHER && check->file->slice->rows > 0)
			column_cursor_read(column_cursor_open(check->step_pool, check->file, column), 0, 1,
							   &value);
	}
	parquet_verify(check->step_pool, check->file->parquet);
}

static void
verify_key_filter(void *arg)
{
	const Check *check = arg;

	key_filter_verify(check->step_pool, check->file->parquet, check->path);
}

static void
verify_rows(void *arg)
{
	const Check *check = arg;

	row_checker_check_file(check->rows, check->step_pool, check->file, check->group);
}

/* Without this file, Hudi's own listing passes the folder over. Its name may have a suffix. */
static void
find_partition_marker(void *arg)
{
	const Check *check = arg;
	const char *marker =
		pool_printf(check->step_pool, "%s/.hoodie_partition_metadata", check->path);

	if (!storage_exists(marker) &&
		!storage_exists(pool_printf(check->step_pool, "%s.parquet", marker)))
		report_problem(check->report, marker, "the partition's metadata file is missing");
}

/* Returns whether all rows could be read. */
static bool
check_base_files(Check *check)
{
	KeyMap *partitions = key_map_create(check->report->pool, MEGABYTE);
	bool has_read_all = true;

	for (check->group = 0; check->group < check->version->group_count; check->group++)
	{
		const char *partition = check->version->groups[check->group].partition;
		const char *path = check->version->groups[check->group].path;
		uint64_t earlier_group;

		if (path == NULL)
			continue;
		pool_reset(check->step_pool);
		if (!key_map_get(partitions, slice_of_text(partition), &earlier_group))
		{
			key_map_put(partitions, slice_of_text(partition), check->group);
			run_step(check, partition_folder(check->step_pool, check->config, partition),
					 find_partition_marker);
		}
		if (!run_step(check, path, verify_file))
		{
			has_read_all = false;
			continue;
		}
		if (check->config->populate_meta_fields)
			run_step(check, path, verify_key_filter);
		has_read_all &= run_step(check, path, verify_rows);
	}
	return has_read_all;
}

/* Only a scan knows which blocks of a log count. */
static void
merge_logs(void *arg)
{
	const Check *check = arg;
	const TableSchema *schema = check->version->schema;
	ScanCounters counters = {0};
	ScanRequest request = {.columns = readable_columns(check->step_pool, schema, META_COLUMN_COUNT),
						   .counters = &counters};
	ViewScan *scan =
		view_scan_open(check->step_pool, &(TableView){.version = check->version}, &request);

	while (view_scan_next(scan) != NULL)
		check_cancel();
}

static void
check_version(Check *check, MemPool *pool)
{
	RowRules rules = {check_index(check), is_wholly_ours(check)};

	check->rows = row_checker_create(pool, check->report, check->version, rules);
	if (!check_base_files(check))
		return;
	if (rules.probes_index)
		compare_key_counts(check);
	if (check->config->merge_on_read)
		run_step(check, check->location, merge_logs);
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
report_if_stray(const Check *check, const History *history, const char *relative, InstantTime time,
				const char *kind)
{
	if (write_is_committed(&history->committed, time) ||
		timeline_find(&history->timeline, time, NULL) != NULL)
		return;

	const char *path = table_path(check, relative);

	if (storage_exists(path))
		report_problem(
			check->report, path,
			pool_printf(check->step_pool, "the %s file belongs to no known instant", kind));
}

/* A rollback can leave a log empty. */
static bool
has_content(const Check *check, const char *relative)
{
	MemPool *pool = pool_create(check->step_pool);
	const InputFile *file = storage_try_open(pool, table_path(check, relative));
	bool is_filled = file != NULL && input_size(file) > 0;

	pool_destroy(pool);
	return is_filled;
}

/*
 * A writer begins its instant before its files, and on rollback removes it after them. So the
 * timeline is read after the listing, and a suspect must still be there after that.
 */
static void
find_stray_files(void *arg)
{
	const Check *check = arg;
	ListedFiles listed = data_folders_list(check->step_pool, check->config);
	History history = history_read(check->step_pool, check->config, &published_commits);

	for (size_t i = 0; i < listed.count; i++)
		report_if_stray(check, &history, listed.files[i].path, listed.files[i].time, "base");

	/* Other engines leave the logs of failed writes in place, and ours that they have undone. */
	InstantTime last_undo = history_last_undo(&history);

	for (size_t i = 0; i < listed.other_count; i++)
	{
		GroupLog log;

		if (group_log_parse(listed.others[i].path, &log) &&
			instant_compare(log.file.writer, last_undo) > 0 && has_content(check, log.file.path))
			report_if_stray(check, &history, log.file.path, log.file.writer, "log");
	}
}

static void
check_metadata_table(void *arg)
{
	const Check *check = arg;

	metadata_verify(check->step_pool, check->report, check->location);
}

void
check_contents(CheckReport *report, const TableConfig *config, const History *history)
{
	MemPool *pool = pool_create(report->pool);
	Check check = {
		.report = report,
		.location = config->location,
		.config = config,
		.history = history,
		.step_pool = pool_create(pool),
	};

	if (run_step(&check, table_path(&check, HOODIE_FOLDER), open_version))
		check_version(&check, pool);
	for (const Commit *at = history->commits; at < history->commits + history->count; at++)
		for (size_t i = 0; i < at->metadata->stat_count; i++)
			check_cdc_logs(&check, at, &at->metadata->stats[i]);
	run_step(&check, check.location, find_stray_files);
	if (config->has_metadata_table)
		run_step(&check, table_path(&check, METADATA_FOLDER), check_metadata_table);
	pool_destroy(pool);
}

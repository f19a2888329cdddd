/* Checking a version's index, base files and logs. */
#include "engine/check/stored_version.h"

#include <inttypes.h>

#include "engine/check/rows.h"
#include "engine/columns.h"
#include "engine/keys/index_fit.h"
#include "engine/scan/scan.h"
#include "engine/version/authorship.h"
#include "engine/version/column_cursor.h"
#include "hudi/keys/key_filter.h"

#define REINDEX_ADVICE "; CALL hudi_reindex to build it anew"

/* The argument of every step. */
typedef struct VersionCheck
{
	CheckReport *report;
	const TableConfig *config;
	const History *history;
	const char *index_path;
	TableVersion *version;
	RowChecker *rows;
	uint64_t indexed_keys;

	MemPool *step_pool;
	const char *path; /* what the step is about */
	uint32_t group;
	const BaseFile *file;
} VersionCheck;

static bool
run_step(VersionCheck *check, const char *path, void (*step)(void *check))
{
	check->path = path;
	return report_attempt(check->report, path, step, check);
}

static bool
is_in_history(void *arg, const CommitOwner *owner, InstantTime time, bool published)
{
	return published || history_find(((const VersionCheck *) arg)->history, time) != NULL;
}

/* The history stands in for the host's visibility rules, which a step may not call. */
static void
open_version(void *arg)
{
	VersionCheck *check = arg;
	Visibility visibility = {
		.sees = is_in_history, .arg = check, .pinned = &check->history->committed};

	check->version = version_open(check->report->pool, check->config->location, &visibility, NULL);
}

/* Whether no other engine has had a hand in the table, as far back as its first commit. */
static bool
is_wholly_ours(const VersionCheck *check)
{
	return check->config->created_by_us &&
		   history_is_wholly_own(check->step_pool, check->config, check->history);
}

/* After another engine's commit, even one with an earlier instant, no state need fit. */
static void
explain_lack_of_state(void *arg)
{
	const VersionCheck *check = arg;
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
	VersionCheck *check = arg;

	check->indexed_keys = record_index_verify(check->version->index);
}

/* Returns whether the index can be probed. */
static bool
check_index(VersionCheck *check)
{
	const char *path = check->index_path;

	if (check->history->count == 0)
		return false;
	if (version_has_stored_state(check->version))
		return run_step(check, path, verify_index) && check->version->index_has_keys;
	run_step(check, path, explain_lack_of_state);
	return false;
}

static void
compare_key_counts(const VersionCheck *check)
{
	uint64_t stored = row_checker_key_count(check->rows);

	if (check->indexed_keys != stored)
		report_problem(check->report, check->index_path,
					   pool_printf(check->step_pool,
								   "the record index has %" PRIu64 " keys for %" PRIu64
								   " rows" REINDEX_ADVICE,
								   check->indexed_keys, stored));
}

static void
verify_file(void *arg)
{
	VersionCheck *check = arg;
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
	const VersionCheck *check = arg;

	key_filter_verify(check->step_pool, check->file->parquet, check->path);
}

static void
verify_rows(void *arg)
{
	const VersionCheck *check = arg;

	row_checker_check_file(check->rows, check->step_pool, check->file, check->group);
}

/* Without this file, Hudi's own listing passes the folder over. Its name may have a suffix. */
static void
find_partition_marker(void *arg)
{
	const VersionCheck *check = arg;
	const char *marker =
		pool_printf(check->step_pool, "%s/.hoodie_partition_metadata", check->path);

	if (!storage_exists(marker) &&
		!storage_exists(pool_printf(check->step_pool, "%s.parquet", marker)))
		report_problem(check->report, marker, "the partition's metadata file is missing");
}

/* Returns whether all rows could be read. */
static bool
check_base_files(VersionCheck *check)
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
	const VersionCheck *check = arg;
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
check_opened(VersionCheck *check, MemPool *pool)
{
	RowRules rules = {check_index(check), is_wholly_ours(check)};

	check->rows = row_checker_create(pool, check->report, check->version, rules);
	if (!check_base_files(check))
		return;
	if (rules.probes_index)
		compare_key_counts(check);
	if (check->config->merge_on_read)
		run_step(check, check->config->location, merge_logs);
}

void
check_stored_version(CheckReport *report, const TableConfig *config, const History *history)
{
	MemPool *pool = pool_create(report->pool);
	VersionCheck check = {.report = report,
						  .config = config,
						  .history = history,
						  .index_path = pool_printf(pool, "%s/" OWN_FOLDER, config->location),
						  .step_pool = pool_create(pool)};

	if (run_step(&check, pool_printf(pool, "%s/" HOODIE_FOLDER, config->location), open_version))
		check_opened(&check, pool);
	pool_destroy(pool);
}

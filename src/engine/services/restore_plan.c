/* What a restore undoes, and whether it can. */
#include "engine/services/restore_plan.h"

#include "engine/columns.h"
#include "engine/feed/retained.h"
#include "engine/services/savepoint.h"
#include "hudi/log/log_file.h"
#include "hudi/timeline/data_folders.h"
#include "hudi/timeline/heartbeat.h"

typedef struct Search
{
	MemPool *pool;
	const TableConfig *config;
	Timeline undone;
	UndoneFiles found;

	/* Set while planning, which refuses what could not be undone. */
	const Timeline *timeline;
	InstantTime savepoint;
	InstantTime archived_before;
} Search;

static _Noreturn void
refuse(const TableConfig *config, const char *sqlstate, const char *hint, const char *cause)
{
	fail_with_hint(sqlstate, hint, "cannot restore Hudi table \"%s\": %s", config->location, cause);
}

static bool
is_undone(const Search *search, InstantTime write)
{
	if (search->timeline != NULL && instant_compare(write, search->savepoint) > 0 &&
		instant_compare(write, search->archived_before) < 0 &&
		timeline_find(search->timeline, write, NULL) == NULL)
		refuse(search->config, SQLSTATE_WRONG_STATE,
			   "hudi_as_of() still reads the savepoint's rows.",
			   "commits that followed the savepoint have been archived");
	return timeline_find(&search->undone, write, NULL) != NULL;
}

/* At version 6 only its blocks tell who wrote a log. Empty if it stays. */
static InstantTime
undone_writer_of_log(const Search *search, MemPool *pool, const char *folder, const DataFile *file)
{
	LogFile log = {.path = pool_printf(pool, "%s/%s", folder, file->name)};
	InstantTime writer = is_undone(search, file->time) ? file->time : (InstantTime){0};
	LogBlocks list = {0};
	bool has_kept_block = false;

	log_file_list_blocks(pool, &log, &list);
	for (const LogBlock *block = list.blocks; block < list.blocks + list.count; block++)
	{
		if (block->type == LOG_COMMAND || !instant_is_set(block->time))
			continue;
		if (is_undone(search, block->time))
			writer = block->time;
		else
			has_kept_block |=
				block->type != LOG_CORRUPT && instant_compare(block->time, search->savepoint) <= 0;
	}
	if (instant_is_set(writer) && has_kept_block)
		refuse(search->config, SQLSTATE_NOT_SUPPORTED, "Restore it with Spark.",
			   pool_printf(pool, "log \"%s\" has writes from before and after the savepoint",
						   log.path));
	return writer;
}

static void
search_partition(Search *search, MemPool *pool, const char *partition)
{
	const char *folder = partition_folder(pool, search->config, partition);
	FolderListing listing = storage_list_unsorted(pool, folder);
	MemPool *scratch = pool_create(pool);

	for (size_t i = 0; i < listing.count; i++)
	{
		InstantTime writer = {0};
		DataFile file;

		check_cancel();
		pool_reset(scratch);
		if (listing.entries[i].is_folder || !data_file_parse(listing.entries[i].name, &file))
			continue;
		if (file.kind == DATA_LOG)
			writer = undone_writer_of_log(search, scratch, folder, &file);
		else if (is_undone(search, file.time))
			writer = file.time;
		if (!instant_is_set(writer))
			continue;

		UndoneFiles *found = &search->found;
		size_t count = found->count;

		*POOL_PUSH(search->pool, found->writes, count) = writer;
		*POOL_PUSH(search->pool, found->files, found->count) =
			(PlannedFile){partition, pool_strdup(search->pool, file.name)};
	}
}

static UndoneFiles
search_table(Search *search)
{
	size_t count;
	const char **partitions = data_folders_partitions(search->pool, search->config, &count);
	MemPool *scratch = pool_create(search->pool);

	for (size_t i = 0; i < count; i++, pool_reset(scratch))
		search_partition(search, scratch, partitions[i]);
	pool_destroy(scratch);
	return search->found;
}

UndoneFiles
restore_find_files(MemPool *pool, const TableConfig *config, Timeline undone)
{
	return search_table(&(Search){.pool = pool, .config = config, .undone = undone});
}

/* NULL if nothing records it. */
static const char *
schema_of(const CommitOrder *order, const CommittedWrites *version)
{
	for (size_t i = order->history.count; i-- > 0;)
	{
		const Commit *commit = &order->history.commits[i];

		if (write_is_committed(version, commit->time) &&
			commit_table_schema(commit->metadata) != NULL)
			return commit_table_schema(commit->metadata);
	}
	return order->config->create_schema;
}

/* The catalog would no longer fit the table, and no rollback could bring the two together again. */
static void
require_same_columns(MemPool *pool, const CommitOrder *order, const CommittedWrites *kept)
{
	const TableConfig *config = order->config;
	const char *saved_avro = schema_of(order, kept);
	const char *head_avro = schema_of(order, &order->history.committed);

	if (saved_avro == NULL || head_avro == NULL)
		return;

	const TableSchema *saved = schema_parse(pool, saved_avro, config->location);
	const TableSchema *head = schema_parse(pool, head_avro, config->location);
	const char *column = first_unmatched_column(head, saved);

	if (column == NULL)
		column = first_unmatched_column(saved, head);
	if (column != NULL)
		refuse(config, SQLSTATE_WRONG_STATE,
			   "Change the columns back first, or copy the rows of hudi_as_of() into the table.",
			   pool_printf(pool,
						   "column \"%s\" has been added, dropped or changed since the savepoint",
						   column));
}

static void
require_files(MemPool *pool, const CommitOrder *order, const CommittedWrites *kept)
{
	FileGroups *groups = version_groups(pool, order, kept);
	bool is_whole = !order->history.has_archive || !file_groups_lost_files(groups, kept);

	for (size_t i = 0; is_whole && i < file_groups_count(groups); i++)
		is_whole = slice_has_files(file_groups_slice(pool, groups, i));
	if (!is_whole)
		refuse(order->config, SQLSTATE_WRONG_STATE, "Restore the table's folder from a backup.",
			   "some of the savepoint's files are gone");
}

static void
require_no_obstacle(MemPool *pool, const CommitOrder *order, const CommittedWrites *kept,
					const Instant *instant)
{
	const TableConfig *config = order->config;

	if (instant_has_action(instant, ACTION_SAVEPOINT) && !write_is_committed(kept, instant->time))
		refuse(config, SQLSTATE_WRONG_STATE,
			   "Drop the later savepoints with hudi_savepoint_drop().",
			   pool_printf(pool, "it has a later savepoint at %s", instant->time.text));
	if (instant->state != INSTANT_COMPLETED &&
		(instant_has_action(instant, ACTION_RESTORE) ||
		 (instant_writes_data(instant) && heartbeat_is_alive(pool, config, instant->time))))
		refuse(config, SQLSTATE_LOCK_NOT_AVAILABLE, "Stop the table's other writers, and retry.",
			   pool_printf(pool, "%s %s of another engine is under way", instant->action,
						   instant->time.text));
}

Timeline
restore_plan(MemPool *pool, const CommitOrder *order, InstantTime savepoint)
{
	const Timeline *timeline = &order->history.timeline;
	Search search = {.pool = pool,
					 .config = order->config,
					 .timeline = timeline,
					 .savepoint = savepoint,
					 .archived_before = order->history.committed.archived_before};

	savepoint_require(order->config, timeline, savepoint);

	CommittedWrites kept = savepoint_version(pool, order, savepoint);

	for (const Instant *at = timeline->instants; at < timeline->instants + timeline->count; at++)
	{
		require_no_obstacle(pool, order, &kept, at);
		if (instant_writes_data(at) &&
			(at->state == INSTANT_COMPLETED ? !write_is_committed(&kept, at->time)
											: instant_compare(at->time, savepoint) > 0))
			*POOL_PUSH(pool, search.undone.instants, search.undone.count) = *at;
	}
	require_same_columns(pool, order, &kept);
	(void) search_table(&search);
	require_files(pool, order, &kept);
	return search.undone;
}

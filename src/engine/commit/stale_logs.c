/* Keeping Hudi from applying logs to a base file that has them already. */
#include "engine/commit/stale_logs.h"

#include "hudi/log/log_writer.h"
#include "hudi/timeline/slice_logs.h"

WrittenFile *
cancel_stale_logs(MemPool *result_pool, const LogPlan *plan, uint32_t group)
{
	const TableConfig *config = plan->base->config;
	const FileSlice *slice = &plan->base->groups[group];
	InstantTime time = plan->job->time;
	LogBlocks stale = {0};

	for (size_t i = 0; i < slice->log_count && !timeline_has_completion_times(config); i++)
		if (instant_compare(slice->logs[i].time, plan->groups[group].compaction) == 0)
			log_file_list_blocks(result_pool, &slice->logs[i], &stale);
	if (stale.count == 0)
		return NULL;

	LogFile log = {.time = time, .version = 1, .writer = time, .promise = LOG_UPDATES_BASE_ROWS};
	const char *path = table_path_join(result_pool, slice->partition,
									   log_file_name(result_pool, slice->file_id, &log));
	MemPool *pool = pool_create(result_pool);
	LogWriter *writer =
		log_writer_create(pool, pool_printf(pool, "%s/%s", config->location, path), time);
	WrittenFile *result = POOL_NEW(result_pool, WrittenFile);

	for (size_t i = 0; i < stale.count; i++)
		if (instant_is_set(stale.blocks[i].time) &&
			(i == 0 || instant_compare(stale.blocks[i].time, stale.blocks[i - 1].time) != 0))
			log_writer_roll_back(writer, stale.blocks[i].time);
	result->group = group;
	result->stat = (WriteStat){.partition = slice->partition,
							   .file_id = slice->file_id,
							   .path = path,
							   .previous = time,
							   .bytes = log_writer_close(writer)};
	pool_destroy(pool);
	return result;
}

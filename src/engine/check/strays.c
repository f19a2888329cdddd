/* Looking for data files of no known instant. */
#include "engine/check/strays.h"

#include "engine/version/history.h"
#include "hudi/timeline/data_folders.h"
#include "hudi/timeline/slice_logs.h"
#include "storage/storage.h"

static bool
is_unknown(const History *history, InstantTime time)
{
	return !write_is_committed(&history->committed, time) &&
		   timeline_find(&history->timeline, time, NULL) == NULL;
}

/* A rollback can leave a log empty. */
static bool
has_content(MemPool *parent, const char *path)
{
	MemPool *pool = pool_create(parent);
	const InputFile *file = storage_try_open(pool, path);
	bool is_filled = file != NULL && input_size(file) > 0;

	pool_destroy(pool);
	return is_filled;
}

/*
 * A writer begins its instant before its files, and on rollback removes it after them. So the
 * timeline is read after the listing, and a suspect must still be there after that.
 */
void
check_for_strays(MemPool *pool, CheckReport *report, const TableConfig *config)
{
	ListedFiles listed = data_folders_list(pool, config);
	History history = history_read(pool, config, &published_commits);

	for (const ListedFile *at = listed.files; at < listed.files + listed.count; at++)
	{
		if (!is_unknown(&history, at->time))
			continue;

		const char *path = pool_printf(pool, "%s/%s", config->location, at->path);

		if (storage_exists(path))
			report_problem(report, path, "the base file belongs to no known instant");
	}

	/* Other engines leave the logs of failed writes in place, and ours that they have undone. */
	InstantTime last_undo = last_undo_on(&history.timeline);

	for (size_t i = 0; i < listed.other_count; i++)
	{
		GroupLog log;

		if (!group_log_parse(listed.others[i].path, &log) ||
			instant_compare(log.file.writer, last_undo) <= 0 ||
			!is_unknown(&history, log.file.writer))
			continue;

		const char *path = pool_printf(pool, "%s/%s", config->location, log.file.path);

		if (has_content(pool, path))
			report_problem(report, path, "the log file belongs to no known instant");
	}
}

/* Which of a history's commits are ours alone. */
#include "engine/version/authorship.h"

#include "hudi/timeline/archived_files.h"

/* The last of the first `count` commits that is no service of ours; or NULL. */
static const Commit *
last_write(const History *history, size_t count)
{
	while (count > 0 && commit_is_own_service(&history->commits[count - 1]))
		count--;
	return count > 0 ? &history->commits[count - 1] : NULL;
}

InstantTime
history_last_move(const History *history)
{
	const Commit *write = last_write(history, history->count);

	return write != NULL ? extra_instant(write->metadata, EXTRA_LAST_MOVE) : (InstantTime){0};
}

/* A write names the last commit that it saw, which may be a service's that followed `before`. */
static bool
write_builds_on(const Commit *write, const Commit *before)
{
	if (!write->traits.names_previous)
		return false;
	if (before == NULL)
		return true;
	for (const Commit *commit = before; commit < write; commit++)
		if (instant_compare(write->traits.previous, commit->time) == 0)
			return true;
	return false;
}

InstantTime
history_own_since(const History *history)
{
	for (const Commit *write = last_write(history, history->count), *before; write != NULL;
		 write = before)
	{
		before = last_write(history, (size_t) (write - history->commits));
		if (!write_builds_on(write, before))
			return write->time;
	}
	if (history->count == 0)
		return (InstantTime){0};

	/* Nothing is known of what came before the timeline. */
	const Commit *first = history->commits;

	return commit_is_own_service(first) || instant_is_set(first->traits.previous)
			   ? first->time
			   : (InstantTime){0};
}

bool
history_is_wholly_own(MemPool *pool, const TableConfig *config, const History *history)
{
	InstantTime since = history_own_since(history);

	if (!instant_is_set(since))
		return true;

	const Commit *first = history->commits;

	return instant_compare(since, first->time) == 0 &&
		   (commit_is_own_service(first) || first->traits.names_previous) &&
		   archived_files_read(pool, config, &history->committed).are_own;
}

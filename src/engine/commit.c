/* Making one Hudi commit of a change set. */
#include "engine/commit.h"

#include "engine/commit_summary.h"

#define RETRY_HINT "The transaction might succeed if retried."

/*
 * Writers of one cluster queue for the table, but others do not. Each of those announces its
 * instant before it looks, as we have, so at least one of any two sees the other.
 */
static void
require_no_other_writer(MemPool *pool, const TableVersion *base, const PendingCommit *ours)
{
	MemPool *scratch = pool_create(pool);
	const TableConfig *config = table_config_read(scratch, base->config->location);
	PendingCommits pending = pending_list(scratch, config);
	Timeline timeline = timeline_read(scratch, config);
	InstantTime last = {0};
	size_t commits = 0;

	table_config_require_writable(config, false);
	if (pending.count != 1)
		fail_with_hint(SQLSTATE_SERIALIZATION_FAILURE, RETRY_HINT,
					   "another server is committing to Hudi table \"%s\"", config->location);
	for (size_t i = 0; i < timeline.count; i++)
	{
		const Instant *instant = &timeline.instants[i];

		if (!instant_is_commit(instant) || instant_compare(instant->time, ours->time) == 0)
			continue;
		if (instant->state != INSTANT_COMPLETED)
			fail_with_hint(SQLSTATE_WRONG_STATE, "Let the other engine finish it or roll it back.",
						   "another engine has an unfinished write, %s, in Hudi table \"%s\"",
						   instant->time.text, config->location);
		last = instant->time;
		commits++;
	}
	if (commits != base->commit_count || instant_compare(last, base->time) != 0)
		fail_with_hint(SQLSTATE_SERIALIZATION_FAILURE, RETRY_HINT,
					   "another writer has committed to Hudi table \"%s\" during this transaction",
					   config->location);
	pool_destroy(scratch);
}

void
commit_prepare(MemPool *pool, const CommitRequest *request, PendingCommit **pending)
{
	const TableVersion *base = changes_base(request->changes);

	*pending = NULL;
	if (!commit_has_work(request))
		return;

	Timeline timeline = timeline_read(pool, base->config);
	PendingCommit *commit = POOL_NEW(pool, PendingCommit);

	*commit = (PendingCommit){base->config, timeline_next_time(base->config, &timeline),
							  commit_action(request), request->owner};
	*pending = commit;
	pending_begin(pool, commit);

	AppliedChanges applied = apply_changes(pool, request->changes, commit->time, request->options);

	if (commit_came_to_nothing(request, &applied))
	{
		pending_roll_back(pool, commit);
		*pending = NULL;
		return;
	}

	CommitMetadata metadata = commit_describe(pool, request, &applied, commit->time);

	pending_prepare(pool, commit, &metadata);
	require_no_other_writer(pool, base, commit);
}

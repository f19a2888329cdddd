/* Making one Hudi commit of a change set. */
#include "engine/commit.h"

#include <inttypes.h>

#include "engine/apply.h"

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

	table_config_require_writable(config);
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

static const char *
operation_name(const CommitRequest *request, const WriteStat *total)
{
	if (request->truncated != NULL)
		return "INSERT_OVERWRITE_TABLE";
	if (total->updates == 0 && total->deletes == 0)
		return "INSERT";
	return total->updates == 0 && total->inserts == 0 ? "DELETE" : "UPSERT";
}

static void
add_count(MemPool *pool, CommitMetadata *metadata, const char *key, uint64_t count)
{
	commit_add_extra(pool, metadata, key, pool_printf(pool, "%" PRIu64, count));
}

static CommitMetadata
describe_commit(MemPool *pool, const CommitRequest *request, const AppliedChanges *applied,
				InstantTime time)
{
	const TableVersion *base = changes_base(request->changes);
	InstantTime last_move = changes_moved_rows(request->changes) ? time : base->last_move;
	CommitMetadata metadata = {0};
	WrittenFile total = {0};

	for (size_t i = 0; i < applied->file_count; i++)
	{
		const WrittenFile *file = applied->files[i];

		*POOL_PUSH(pool, metadata.stats, metadata.stat_count) = file->stat;
		total.stat.inserts += file->stat.inserts;
		total.stat.updates += file->stat.updates;
		total.stat.deletes += file->stat.deletes;
		total.pages.pages_copied += file->pages.pages_copied;
		total.pages.pages_rewritten += file->pages.pages_rewritten;
		total.bytes_changed += file->bytes_changed;
	}
	for (uint32_t i = 0; request->truncated != NULL && i < request->truncated->group_count; i++)
	{
		const FileSlice *slice = &request->truncated->groups[i];

		*POOL_PUSH(pool, metadata.replaced, metadata.replaced_count) =
			(FileGroupName){slice->partition, slice->file_id};
	}
	metadata.operation = operation_name(request, &total.stat);
	if (commit_should_record_schema(base->config, base->schema))
		commit_add_extra(pool, &metadata, EXTRA_SCHEMA, base->schema->avro);
	commit_add_extra(pool, &metadata, EXTRA_OWNER, owner_format(pool, request->owner));
	commit_add_extra(pool, &metadata, EXTRA_PREVIOUS, base->time.text);
	commit_add_extra(pool, &metadata, EXTRA_INDEX, pool_strdup(pool, applied->index_time.text));
	if (last_move.text[0] != '\0')
		commit_add_extra(pool, &metadata, EXTRA_LAST_MOVE, pool_strdup(pool, last_move.text));
	add_count(pool, &metadata, EXTRA_PAGES_COPIED, total.pages.pages_copied);
	add_count(pool, &metadata, EXTRA_PAGES_REWRITTEN, total.pages.pages_rewritten);
	add_count(pool, &metadata, EXTRA_BYTES_CHANGED, total.bytes_changed);
	return metadata;
}

void
commit_prepare(MemPool *pool, const CommitRequest *request, PendingCommit **pending)
{
	const TableVersion *base = changes_base(request->changes);
	bool replaces_files = request->truncated != NULL && request->truncated->group_count > 0;

	*pending = NULL;
	if (!replaces_files && !changes_exist(request->changes))
		return;

	Timeline timeline = timeline_read(pool, base->config);
	PendingCommit *commit = POOL_NEW(pool, PendingCommit);

	*commit = (PendingCommit){base->config, timeline_next_time(base->config, &timeline),
							  request->truncated != NULL ? ACTION_REPLACE_COMMIT : ACTION_COMMIT,
							  request->owner};
	*pending = commit;
	pending_begin(pool, commit);

	AppliedChanges applied = apply_changes(pool, request->changes, commit->time, request->options);

	if (applied.file_count == 0 && !replaces_files)
	{
		pending_roll_back(pool, commit);
		*pending = NULL;
		return;
	}

	CommitMetadata metadata = describe_commit(pool, request, &applied, commit->time);

	pending_prepare(pool, commit, &metadata);
	require_no_other_writer(pool, base, commit);
}

/* What a commit is, in Hudi's terms. */
#include "engine/commit_summary.h"

#include <inttypes.h>

static bool
replaces_files(const CommitRequest *request)
{
	return request->truncated != NULL && request->truncated->group_count > 0;
}

bool
commit_has_work(const CommitRequest *request)
{
	return replaces_files(request) || changes_exist(request->changes);
}

bool
commit_came_to_nothing(const CommitRequest *request, const AppliedChanges *applied)
{
	return applied->file_count == 0 && !replaces_files(request);
}

const char *
commit_action(const CommitRequest *request)
{
	return request->truncated != NULL ? ACTION_REPLACE_COMMIT : ACTION_COMMIT;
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

CommitMetadata
commit_describe(MemPool *pool, const CommitRequest *request, const AppliedChanges *applied,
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

/* What a commit is, in Hudi's terms. */
#include "engine/commit/commit_summary.h"

#include "engine/commit/non_blocking.h"
#include "engine/scan/coverage.h"
#include "hudi/timeline/inflight.h"
#include "hudi/timeline/operations.h"

static bool
replaces_files(const CommitRequest *request)
{
	const TableVersion *base = changes_base(request->changes);

	for (uint32_t group = 0; request->truncated != NULL && group < request->truncated->group_count;
		 group++)
		if (!slice_is_retired(&request->truncated->groups[group]))
			return true;
	for (uint32_t group = 0; group < base->group_count; group++)
		if (changes_group_is_dropped(request->changes, group, ALL_COMMANDS))
			return true;
	return false;
}

bool
commit_has_work(const CommitRequest *request)
{
	return request->changes_schema || changes_exist(request->changes) || replaces_files(request);
}

bool
commit_came_to_nothing(const CommitRequest *request, const AppliedChanges *applied)
{
	return applied->file_count + applied->log_count == 0 && !request->changes_schema &&
		   !replaces_files(request);
}

const char *
commit_action(const CommitRequest *request)
{
	return inflight_action(changes_base(request->changes)->config,
						   commit_replace_operation(request));
}

const char *
commit_replace_operation(const CommitRequest *request)
{
	const TableVersion *base = changes_base(request->changes);
	bool writes_files = request->changes_schema || changes_pending_run_count(request->changes) > 0;

	if (request->truncated != NULL)
		return OPERATION_INSERT_OVERWRITE_TABLE;
	if (!replaces_files(request))
		return NULL;
	if (base->keys->partition.count == 0)
		return OPERATION_INSERT_OVERWRITE_TABLE;
	for (uint32_t group = 0; group < base->group_count; group++)
		writes_files |= !changes_group_is_dropped(request->changes, group, ALL_COMMANDS) &&
						changes_may_touch_group(request->changes, group);

	/* Hudi's cleaner and catalog sync take the partitions of a DELETE_PARTITION to be gone. */
	return writes_files ? OPERATION_INSERT_OVERWRITE : OPERATION_DELETE_PARTITION;
}

static const char *
operation_name(const CommitRequest *request, const WriteStat *total)
{
	const char *replacement = commit_replace_operation(request);

	if (replacement != NULL)
		return replacement;
	if (total->updates == 0 && total->deletes == 0)
		return total->inserts == 0 && request->changes_schema ? OPERATION_ALTER_SCHEMA
															  : OPERATION_INSERT;
	return total->updates == 0 && total->inserts == 0 ? OPERATION_DELETE : OPERATION_UPSERT;
}

static void
add_replaced(MemPool *pool, CommitMetadata *metadata, const FileSlice *slice)
{
	if (!slice_is_retired(slice))
		*POOL_PUSH(pool, metadata->replaced, metadata->replaced_count) =
			(FileGroupName){slice->partition, slice->file_id};
}

/* Older files may hold a dropped column under the same name. */
static void
add_new_columns(MemPool *pool, CommitMetadata *metadata, const TableSchema *schema)
{
	ByteBuf names = buf_new(pool);

	for (int column = 0; schema->is_new != NULL && column < schema->count; column++)
		if (schema->is_new[column])
			buf_append_text(&names, pool_printf(pool, ",%s,", schema->fields[column].name));
	if (names.size > 0)
		commit_add_extra(pool, metadata, EXTRA_NEW_COLUMNS, buf_text(&names));
}

CommitMetadata
commit_describe(MemPool *pool, const CommitRequest *request, const AppliedChanges *applied,
				InstantTime time)
{
	const TableVersion *base = changes_base(request->changes);
	InstantTime last_move = changes_moved_rows(request->changes) ? time : base->last_move;
	CommitMetadata metadata = {0};
	WrittenFile total = {0};
	uint64_t rows_dropped = 0;

	for (size_t i = 0; i < applied->file_count + applied->log_count; i++)
	{
		const WrittenFile *file =
			i < applied->file_count ? applied->files[i] : applied->logs[i - applied->file_count];

		*POOL_PUSH(pool, metadata.stats, metadata.stat_count) = file->stat;
		total.stat.inserts += file->stat.inserts;
		total.stat.updates += file->stat.updates;
		total.stat.deletes += file->stat.deletes;
		total.pages.pages_copied += file->pages.pages_copied;
		total.pages.pages_rewritten += file->pages.pages_rewritten;
		total.bytes_changed += file->bytes_changed;
	}
	for (uint32_t i = 0; request->truncated != NULL && i < request->truncated->group_count; i++)
		add_replaced(pool, &metadata, &request->truncated->groups[i]);
	for (size_t i = 0; i < applied->dropped_count; i++)
	{
		add_replaced(pool, &metadata, &base->groups[applied->dropped[i]]);
		rows_dropped += group_row_count(pool, base, applied->dropped[i]);
	}
	if (applied->dropped_count > 0)
		extra_add_count(pool, &metadata, EXTRA_ROWS_DROPPED, rows_dropped);
	metadata.operation = operation_name(request, &total.stat);
	if (request->changes_schema || commit_should_record_schema(base->config, base->schema))
		commit_add_extra(pool, &metadata, EXTRA_SCHEMA, base->schema->avro);
	add_new_columns(pool, &metadata, base->schema);
	commit_add_extra(pool, &metadata, EXTRA_OWNER, owner_format(pool, request->owner));
	if (request->options.is_non_blocking)
		commit_add_extra(pool, &metadata, EXTRA_NON_BLOCKING, "true");
	commit_add_extra(pool, &metadata, EXTRA_PREVIOUS, base->time.text);
	commit_add_extra(pool, &metadata, EXTRA_INDEX, pool_strdup(pool, applied->index_time.text));
	extra_add_instant(pool, &metadata, EXTRA_LAST_MOVE, last_move);
	extra_add_count(pool, &metadata, EXTRA_PAGES_COPIED, total.pages.pages_copied);
	extra_add_count(pool, &metadata, EXTRA_PAGES_REWRITTEN, total.pages.pages_rewritten);
	extra_add_count(pool, &metadata, EXTRA_BYTES_CHANGED, total.bytes_changed);
	return metadata;
}

/* Bringing the record index up to the files that a commit has written. */
#include "engine/commit/apply_index.h"

typedef struct PlacedRows
{
	const ChangeSet *changes;
	const RunPlacements *placed;
} PlacedRows;

static void
index_deletes(IndexUpdate *update, ChangeCursor *cursor, uint32_t group)
{
	RowId id;
	RowChange change;

	change_cursor_seek_group(cursor, group);
	while (change_cursor_next(cursor, &id, &change))
		if (change.kind == CHANGE_DELETE)
			index_update_delete_row(update, id);
}

/* A key's last insert may have been undone, which brings back the row that had the key before. */
static bool
resolve_pending_row(void *arg, uint64_t pending, RowId *id)
{
	const PlacedRows *rows = arg;

	while (!placed_row_id(rows->placed, pending, id))
		if (!changes_earlier_with_key(rows->changes, &pending))
			return false;
	return true;
}

/* A key column's type can change after the writer has prepared the base's state.
 */
static const char *
next_key_format(MemPool *pool, const TableVersion *base, IndexChoice choice)
{
	return version_index_serves(base, choice) ? index_state_format(pool, base->keys, choice) : "";
}

static bool
rows_stay_in_place(const AppliedChanges *applied)
{
	for (size_t i = 0; i < applied->file_count; i++)
	{
		const WrittenFile *file = applied->files[i];

		if (file->group == NEW_GROUP || file->stat.inserts > 0 || file->stat.deletes > 0)
			return false;
	}
	return applied->dropped_count == 0;
}

InstantTime
apply_to_index(MemPool *parent, const WriteJob *job, const AppliedChanges *applied,
			   const RunPlacements *placed)
{
	const ChangeSet *changes = job->changes;
	const TableVersion *base = changes_base(changes);
	const IndexState *stored = record_index_info(base->index);
	IndexChoice choice = version_index_choice(base);
	const char *format = next_key_format(parent, base, choice);
	bool stores_keys = choice.type == INDEX_RECORD && format[0] != '\0';
	uint64_t inserts = 0;

	if (rows_stay_in_place(applied) && instant_is_set(stored->time) &&
		strcmp(format, stored->key_format) == 0)
		return stored->time;

	MemPool *pool = pool_create(parent);
	IndexUpdate *update = index_update_begin(pool, base->index, job->time);
	ChangeCursor *cursor = change_cursor_create(pool, changes);

	index_update_set_key_format(update, format);
	for (uint32_t group = 0; group < base->group_count; group++)
		if (!slice_is_retired(&base->groups[group]))
			index_update_set_file_time(update, group, base->groups[group].time);
	for (size_t i = 0; i < applied->dropped_count; i++)
		index_update_retire_group(update, applied->dropped[i]);
	for (size_t i = 0; i < applied->file_count; i++)
	{
		WrittenFile *file = applied->files[i];
		uint32_t group =
			file->group != NEW_GROUP
				? file->group
				: index_update_add_group(update, file->stat.partition, file->stat.file_id);

		inserts += file->stat.inserts;
		index_update_set_file_time(update, group, job->time);
		if (file->stat.deletes > 0)
			index_deletes(update, cursor, group);
		if (file->stat.inserts > 0)
			file->first_appended =
				index_update_append_rows(update, group, (uint32_t) file->stat.inserts);
	}
	index_update_finish(update, stores_keys && inserts > 0 ? changes_keys(changes) : NULL,
						resolve_pending_row, &(PlacedRows){changes, placed});
	pool_destroy(pool);
	return job->time;
}

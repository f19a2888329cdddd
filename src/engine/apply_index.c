/* Bringing the record index up to the files that a commit has written. */
#include "engine/apply_index.h"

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

InstantTime
apply_to_index(MemPool *parent, const WriteJob *job, const AppliedChanges *applied,
			   const RunPlacements *placed)
{
	const ChangeSet *changes = job->changes;
	RecordIndex *base = changes_base(changes)->index;
	InstantTime stored = record_index_info(base)->time;
	uint64_t inserts = 0;
	uint64_t deletes = 0;

	for (size_t i = 0; i < applied->file_count; i++)
	{
		inserts += applied->files[i]->stat.inserts;
		deletes += applied->files[i]->stat.deletes;
	}

	/* Updates leave every row where it was. */
	if (inserts == 0 && deletes == 0 && stored.text[0] != '\0')
		return stored;

	MemPool *pool = pool_create(parent);
	IndexUpdate *update = index_update_begin(pool, base, job->time);
	ChangeCursor *cursor = change_cursor_create(pool, changes);

	for (size_t i = 0; i < applied->file_count; i++)
	{
		WrittenFile *file = applied->files[i];
		uint32_t group =
			file->group != NEW_GROUP
				? file->group
				: index_update_add_group(update, file->stat.partition, file->stat.file_id);

		if (file->stat.deletes > 0)
			index_deletes(update, cursor, group);
		if (file->stat.inserts > 0)
			file->first_appended =
				index_update_append_rows(update, group, (uint32_t) file->stat.inserts);
	}
	index_update_finish(update, inserts > 0 ? changes_keys(changes) : NULL, resolve_pending_row,
						&(PlacedRows){changes, placed});
	pool_destroy(pool);
	return job->time;
}

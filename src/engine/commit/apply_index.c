/* Bringing the record index up to the files that a commit has written. */
#include "engine/commit/apply_index.h"

#include "engine/keys/key_reader.h"
#include "engine/settings.h"

#define ROWS_AT_ONCE 64

typedef struct PlacedRows
{
	const ChangeSet *changes;
	const RunPlacements *placed;
} PlacedRows;

static void
delete_removed_rows(IndexUpdate *update, RecordIndex *base, uint32_t group, const uint8_t *removed)
{
	static const uint8_t none[ROWS_AT_ONCE / 8];
	const IndexedGroup *indexed = &record_index_info(base)->groups[group];
	uint32_t rows = indexed->ordinals - indexed->deleted;
	RowId ids[ROWS_AT_ONCE];

	for (uint32_t first = 0; first < rows; first += ROWS_AT_ONCE)
	{
		uint32_t count = LESSER(rows - first, ROWS_AT_ONCE);

		if (memcmp(removed + first / 8, none, (count + 7) / 8) == 0)
			continue;
		record_index_row_ids(base, group, first, count, ids);
		for (uint32_t i = 0; i < count; i++)
			if (bit_test(removed, first + i))
				index_update_delete_row(update, ids[i]);
	}
}

void
index_follow_file(IndexUpdate *update, RecordIndex *base, uint32_t group, WrittenFile *file,
				  InstantTime time)
{
	uint32_t appended = file->log_only_rows + (uint32_t) file->stat.inserts;

	index_update_set_file_time(update, group, time);
	if (file->removed != NULL)
		delete_removed_rows(update, base, group, file->removed);
	if (appended > 0)
		file->first_appended =
			index_update_append_rows(update, group, appended) + file->log_only_rows;
}

void
index_add_log_only_keys(MemPool *parent, const TableVersion *version, const WrittenFile *file,
						uint32_t group, KeySorter *keys)
{
	if (file->log_only_rows == 0)
		return;

	MemPool *pool = pool_create(parent);
	FileSlice slice = slice_of_write(pool, version->config, &file->stat, (InstantTime){0});
	TableVersion written = {.schema = version->schema, .keys = version->keys, .groups = &slice};
	uint32_t end = (uint32_t) (file->stat.rows - file->stat.inserts);
	KeyReader *reader = key_reader_open(pool, &written, 0, end - file->log_only_rows);

	for (StoredKey stored; key_reader_next(reader, &stored) && stored.row < end;)
		key_sorter_add(keys, stored.key,
					   row_id_of(group, row_id_ordinal(file->first_appended) - (end - stored.row)));
	pool_destroy(pool);
}

/* Storing a state may have numbered the groups afresh. */
static uint32_t
number_in(const IndexState *state, const WriteStat *stat)
{
	for (uint32_t group = 0; group < state->group_count; group++)
		if (strcmp(state->groups[group].file_id, stat->file_id) == 0 &&
			strcmp(state->groups[group].partition, stat->partition) == 0)
			return group;
	fail(SQLSTATE_INTERNAL, "the record index has no file group \"%s\"", stat->file_id);
}

/* Unlike inserted keys these may repeat others, so they take a step of their own. */
static void
store_log_only_keys(MemPool *pool, const WriteJob *job, const AppliedChanges *applied)
{
	const TableVersion *base = changes_base(job->changes);
	RecordIndex *stored =
		record_index_open(pool, base->config->location, job->time, engine_settings.work_memory);
	KeySorter *keys = key_sorter_create(pool, engine_settings.work_memory);

	if (stored == NULL)
		fail(SQLSTATE_INDEX_CORRUPTED, "state %s of the record index has vanished", job->time.text);
	for (size_t i = 0; i < applied->file_count; i++)
		if (applied->files[i]->log_only_rows > 0)
			index_add_log_only_keys(pool, base, applied->files[i],
									number_in(record_index_info(stored), &applied->files[i]->stat),
									keys);
	index_update_finish_anew(index_update_begin(pool, stored, job->time), keys);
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

/* A key column's type can change after the writer has prepared the base's state. */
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

		if (file->group == NEW_GROUP || file->stat.inserts > 0 || file->removed != NULL ||
			file->log_only_rows > 0)
			return false;
	}
	for (size_t i = 0; i < applied->log_count; i++)
		if (applied->logs[i]->group == NEW_GROUP)
			return false;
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
	uint64_t log_only_rows = 0;

	if (rows_stay_in_place(applied) && instant_is_set(stored->time) &&
		strcmp(format, stored->key_format) == 0)
		return stored->time;

	MemPool *pool = pool_create(parent);
	IndexUpdate *update = index_update_begin(pool, base->index, job->time);

	index_update_set_key_format(update, format);
	index_note_file_times(update, base);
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
		log_only_rows += file->log_only_rows;
		index_follow_file(update, base->index, group, file, job->time);
	}
	for (size_t i = 0; i < applied->log_count; i++)
	{
		const WrittenFile *log = applied->logs[i];

		if (log->group == NEW_GROUP)
			index_update_set_file_time(
				update, index_update_add_group(update, log->stat.partition, log->stat.file_id),
				job->time);
	}
	index_update_finish(update, stores_keys && inserts > 0 ? changes_keys(changes) : NULL,
						resolve_pending_row, &(PlacedRows){changes, placed});
	if (stores_keys && log_only_rows > 0)
		store_log_only_keys(pool, job, applied);
	pool_destroy(pool);
	return job->time;
}

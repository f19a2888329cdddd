/* Making the next state of the record index. */
#include "base/random.h"
#include "index/merge.h"
#include "index/open_state.h"

/* A run is merged into a new one unless it has at least this many times the entries. */
#define RUN_GROWTH 2

/* Below this many entries, writing a run again costs less than a file of its own. */
#define SMALLEST_KEPT_RUN 1024

/* Retired groups keep their numbers until they are more than this, and more than the others. */
#define MOST_RETIRED_GROUPS 64

struct IndexUpdate
{
	MemPool *pool;
	RecordIndex *base;
	const RecordIndex *keyed; /* whose runs go on; usually the base */
	IndexState info;
	IndexedGroup *groups; /* those of `info` */
	ByteBuf *bitmaps;     /* for each group: all its deletions if it gains any, else empty */
	size_t run_count;     /* of `keyed`, as far as they still count */
	bool keys_may_repeat;
	uint32_t *new_numbers; /* for each group, if some are to be numbered afresh */
	uint32_t first_renumbered;
	size_t runs_before_renumbered; /* the oldest, which know no group from that one on */
};

static uint32_t
push_group(IndexUpdate *update, IndexedGroup group)
{
	uint32_t number = update->info.group_count;

	record_index_require_fit((uint64_t) number + 1, 0);
	update->bitmaps = pool_grow_array(update->pool, update->bitmaps, number, sizeof(ByteBuf));
	update->bitmaps[number] = buf_new(update->pool);
	update->groups = pool_grow_array(update->pool, update->groups, number, sizeof(IndexedGroup));
	update->groups[number] = group;
	update->info.groups = update->groups;
	return update->info.group_count++;
}

IndexUpdate *
index_update_begin(MemPool *pool, RecordIndex *base, InstantTime time)
{
	const IndexState *old = record_index_info(base);
	IndexUpdate *update = POOL_NEW(pool, IndexUpdate);

	update->pool = pool;
	update->keyed = update->base = base;
	update->info = (IndexState){.time = time,
								.lineage = old->lineage,
								.key_format = old->key_format,
								.has_duplicates = old->has_duplicates};
	update->run_count = base->manifest.run_count;
	for (uint32_t i = 0; i < old->group_count; i++)
		push_group(update, old->groups[i]);
	return update;
}

uint32_t
index_update_add_group(IndexUpdate *update, const char *partition, const char *file_id)
{
	return push_group(update, (IndexedGroup){.partition = pool_strdup(update->pool, partition),
											 .file_id = pool_strdup(update->pool, file_id)});
}

static IndexedGroup *
live_group(const IndexUpdate *update, uint32_t group)
{
	if (group >= update->info.group_count || group_is_retired(&update->groups[group]))
		fail(SQLSTATE_INTERNAL, "the record index has no file group %u", group);
	return &update->groups[group];
}

void
index_update_set_file_time(IndexUpdate *update, uint32_t group, InstantTime time)
{
	live_group(update, group)->file_time = time;
}

void
index_update_retire_group(IndexUpdate *update, uint32_t group)
{
	*live_group(update, group) = RETIRED_GROUP;
	update->bitmaps[group].size = 0;
}

void
index_update_set_key_format(IndexUpdate *update, const char *key_format)
{
	if (strcmp(key_format, update->info.key_format) == 0)
		return;
	update->info.key_format = pool_strdup(update->pool, key_format);
	update->run_count = 0;
}

void
index_update_take_keys(IndexUpdate *update, const RecordIndex *donor, const char *key_format)
{
	update->info.key_format = pool_strdup(update->pool, key_format);
	update->info.has_duplicates = donor != NULL && record_index_info(donor)->has_duplicates;
	update->run_count = donor != NULL ? donor->manifest.run_count : 0;
	if (donor != NULL)
		update->keyed = donor;
}

RowId
index_update_append_rows(IndexUpdate *update, uint32_t group, uint32_t count)
{
	uint32_t first = live_group(update, group)->ordinals;

	record_index_require_fit(0, (uint64_t) first + count);
	update->groups[group].ordinals += count;
	return row_id_of(group, first);
}

static void
require_row(const IndexUpdate *update, RowId id)
{
	if (!row_is_dealt_out(&update->info, id))
		fail(SQLSTATE_INTERNAL, "the record index has no row %u in file group %u",
			 row_id_ordinal(id), row_id_group(id));
}

static const Deletions *
base_deletions(const IndexUpdate *update, uint32_t group)
{
	static const Deletions none;

	if (group >= record_index_info(update->base)->group_count)
		return &none;
	return record_index_deletions(update->base, group);
}

void
index_update_delete_row(IndexUpdate *update, RowId id)
{
	require_row(update, id);

	IndexedGroup *group = live_group(update, row_id_group(id));
	ByteBuf *bitmap = &update->bitmaps[row_id_group(id)];
	size_t size = (group->ordinals / 64 + 1) * sizeof(uint64_t);

	if (bitmap->size < size)
	{
		const Deletions *earlier = base_deletions(update, row_id_group(id));
		size_t extra = size - bitmap->size;

		memset(buf_extend(bitmap, extra), 0, extra);
		if (extra == size)
			deletions_mark(earlier, bitmap->data);
	}
	group->deleted += !bit_test(bitmap->data, row_id_ordinal(id));
	bit_set(bitmap->data, row_id_ordinal(id));
}

static bool
row_is_deleted(const IndexUpdate *update, RowId id)
{
	const ByteBuf *bitmap = &update->bitmaps[row_id_group(id)];
	uint32_t ordinal = row_id_ordinal(id);

	if (update->groups[row_id_group(id)].deleted == 0)
		return false;
	if (group_is_retired(&update->groups[row_id_group(id)]))
		return true;
	if (bitmap->size > 0)
		return ordinal / 8 < bitmap->size && bit_test(bitmap->data, ordinal);
	return deletions_contain(base_deletions(update, row_id_group(id)), ordinal);
}

/* The sets that changed share one file; the others stay where they are. */
static StoredDeletions *
write_deletions(MemPool *pool, const IndexUpdate *update, FileStem stem)
{
	const RecordIndex *base = update->base;
	StoredDeletions *stored = POOL_ARRAY(pool, StoredDeletions, update->info.group_count);
	ByteBuf encoded = buf_new(pool);
	OutputFile *file = NULL;

	copy_bytes(stored, base->manifest.deletions,
			   base->manifest.info.group_count * sizeof(StoredDeletions));
	for (uint32_t i = 0; i < update->info.group_count; i++)
	{
		if (update->bitmaps[i].size == 0)
			continue;
		check_cancel();
		if (file == NULL)
			file =
				storage_create(pool, index_file_path(pool, base->location, stem, DELETIONS_SUFFIX));
		encoded.size = 0;
		deletions_encode(&update->bitmaps[i], update->groups[i].deleted, &encoded);
		stored[i] = (StoredDeletions){stem, output_position(file), encoded.size,
									  hash_slice(buf_slice(&encoded), 0)};
		output_write(file, encoded.data, encoded.size);
	}
	if (file != NULL)
		output_finish(file);
	return stored;
}

typedef struct EntryFilter
{
	EntrySource source;
	EntrySource *input;
	RowIdResolver resolve;
	void *arg;
} EntryFilter;

static bool
next_resolved(EntrySource *source, Entry *entry)
{
	EntryFilter *filter = (EntryFilter *) source;

	while (filter->input->next(filter->input, entry))
		if (filter->resolve == NULL || filter->resolve(filter->arg, entry->value, &entry->value))
			return true;
	return false;
}

/* What goes into the new run. */
typedef struct LiveEntries
{
	EntrySource source;
	EntrySource *input;
	const IndexUpdate *update;
	size_t kept_runs;
	bool seeks_duplicate;
	bool found_duplicate;
	uint32_t group_limit;
	SeenKeys seen;
} LiveEntries;

static bool
repeats_a_key(LiveEntries *live, const Entry *entry)
{
	RowId other;

	for (size_t i = 0; i < live->kept_runs; i++)
		for (uint64_t position = 0;
			 run_find_next(&live->update->keyed->runs[i], entry, &position, &other);)
		{
			require_row(live->update, other);
			if (!row_is_deleted(live->update, other))
				return true;
		}
	return !seen_keys_add(&live->seen, entry);
}

static bool
next_live(EntrySource *source, Entry *entry)
{
	LiveEntries *live = (LiveEntries *) source;
	const IndexUpdate *update = live->update;

	while (live->input->next(live->input, entry))
	{
		require_row(update, entry->value);
		if (row_is_deleted(update, entry->value))
			continue;
		if (live->seeks_duplicate && !live->found_duplicate)
			live->found_duplicate = repeats_a_key(live, entry);
		if (update->new_numbers != NULL)
			entry->value = row_id_of(update->new_numbers[row_id_group(entry->value)],
									 row_id_ordinal(entry->value));
		live->group_limit = GREATER(live->group_limit, row_id_group(entry->value) + 1);
		return true;
	}
	return false;
}

typedef struct MergePlan
{
	size_t kept_runs;     /* the oldest; the others go into the new run */
	uint64_t entry_count; /* the most that the new run can have */
} MergePlan;

static MergePlan
plan_merge(const IndexUpdate *update, uint64_t new_keys)
{
	const Manifest *old = &update->keyed->manifest;
	MergePlan plan = {update->run_count, new_keys};
	uint64_t entries = new_keys;
	uint64_t live_rows = 0;

	for (size_t i = 0; i < update->run_count; i++)
		entries += old->runs[i].entry_count;
	for (uint32_t i = 0; i < update->info.group_count; i++)
		live_rows += update->groups[i].ordinals - update->groups[i].deleted;

	size_t most_kept = update->new_numbers != NULL ? update->runs_before_renumbered : SIZE_MAX;

	if (entries > 2 * live_rows)
		most_kept = 0;

	for (; plan.kept_runs > 0; plan.kept_runs--)
	{
		uint64_t next = old->runs[plan.kept_runs - 1].entry_count;

		if (plan.kept_runs <= most_kept &&
			(new_keys == 0 || next >= GREATER(plan.entry_count * RUN_GROWTH, SMALLEST_KEPT_RUN)))
			break;
		plan.entry_count += next;
	}
	if (plan.kept_runs == 0)
		plan.entry_count = LESSER(plan.entry_count, live_rows);
	return plan;
}

static BlockWriter
writer_for(MemPool *pool, const char *location, FileStem stem, const char *suffix)
{
	return block_writer_to_path(pool, index_file_path(pool, location, stem, suffix),
								index_file_identity(stem, suffix));
}

static void
write_runs(MemPool *pool, const IndexUpdate *update, EntrySource *new_entries, uint64_t new_count,
		   FileStem stem, Manifest *manifest)
{
	const RecordIndex *keyed = update->keyed;
	MergePlan plan = plan_merge(update, new_count);
	bool had_duplicates = update->info.has_duplicates;
	LiveEntries live = {.source.next = next_live,
						.input = merge_entries(pool, new_entries, keyed->runs + plan.kept_runs,
											   update->run_count - plan.kept_runs),
						.update = update,
						.kept_runs = plan.kept_runs,
						.seeks_duplicate = update->keys_may_repeat || had_duplicates,
						.found_duplicate = had_duplicates && plan.kept_runs > 0,
						.seen.keys = buf_new(pool)};
	Run run = run_write(&live.source, plan.entry_count,
						writer_for(pool, keyed->location, stem, SLOTS_SUFFIX),
						writer_for(pool, keyed->location, stem, KEYS_SUFFIX));

	manifest->info.has_duplicates = live.found_duplicate;
	manifest->runs = POOL_ARRAY(pool, StoredRun, plan.kept_runs + 1);
	manifest->run_count = plan.kept_runs;
	copy_bytes(manifest->runs, keyed->manifest.runs, plan.kept_runs * sizeof(StoredRun));
	if (run.entry_count > 0)
		manifest->runs[manifest->run_count++] = (StoredRun){stem,
															run.entry_count,
															run.homes,
															run.slots.block_count,
															run.keys.block_count,
															live.group_limit};
}

static uint32_t
count_retired(const IndexUpdate *update, uint32_t first, uint32_t end)
{
	uint32_t count = 0;

	for (uint32_t i = first; i < end; i++)
		count += group_is_retired(&update->groups[i]);
	return count;
}

static bool
stays_listed(const IndexUpdate *update, uint32_t group)
{
	return group < update->first_renumbered || !group_is_retired(&update->groups[group]);
}

/*
 * No run may be left that knows an old number. Small groups come and go long after the large runs
 * were written, so those stay, with all the groups that they know, if few of these are retired.
 */
static void
plan_renumbering(IndexUpdate *update)
{
	uint32_t count = update->info.group_count;
	uint32_t retired = count_retired(update, 0, count);
	uint32_t most_retired = GREATER(count - retired, MOST_RETIRED_GROUPS);
	uint32_t spared = 0;

	if (retired <= most_retired)
		return;
	for (; update->runs_before_renumbered < update->run_count; update->runs_before_renumbered++)
	{
		uint32_t limit =
			LESSER(update->keyed->manifest.runs[update->runs_before_renumbered].group_limit, count);

		spared += count_retired(update, update->first_renumbered, limit);
		if (spared > most_retired / 2)
			break;
		update->first_renumbered = GREATER(update->first_renumbered, limit);
	}
	update->new_numbers = POOL_ARRAY(update->pool, uint32_t, count);
	for (uint32_t i = 0, next = 0; i < count; i++)
		if (stays_listed(update, i))
			update->new_numbers[i] = next++;
	update->info.lineage = random_number();
}

static void
renumber_groups(IndexUpdate *update, Manifest *manifest)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < update->info.group_count; i++)
		if (stays_listed(update, i))
		{
			manifest->deletions[kept] = manifest->deletions[i];
			update->groups[kept++] = update->groups[i];
		}
	manifest->info.group_count = kept;
}

static Manifest
write_data_files(MemPool *pool, const IndexUpdate *update, EntrySource *new_entries,
				 uint64_t new_count, FileStem stem)
{
	Manifest manifest = {.info = update->info};

	storage_make_folder(index_folder(pool, update->base->location));
	manifest.deletions = write_deletions(pool, update, stem);
	write_runs(pool, update, new_entries, new_count, stem, &manifest);
	return manifest;
}

static void
write_state(MemPool *scratch, IndexUpdate *update, EntrySource *new_entries, uint64_t new_count)
{
	FileStem stem = {update->info.time, random_number()};

	plan_renumbering(update);

	Manifest manifest = write_data_files(scratch, update, new_entries, new_count, stem);

	if (update->new_numbers != NULL)
		renumber_groups(update, &manifest);
	manifest_write(scratch, update->base->location, &manifest, stem);
}

void
index_update_finish(IndexUpdate *update, KeyMap *keys, RowIdResolver resolve, void *arg)
{
	MemPool *scratch = pool_create(update->pool);
	uint64_t key_count = keys != NULL ? key_map_count(keys) : 0;
	EntryFilter resolved = {{next_resolved}, NULL, resolve, arg};

	if (key_count > 0)
		resolved.input = key_map_drain(scratch, keys);
	write_state(scratch, update, key_count > 0 ? &resolved.source : NULL, key_count);
	pool_destroy(scratch);
}

void
index_update_finish_sorted(IndexUpdate *update, KeySorter *keys)
{
	MemPool *scratch = pool_create(update->pool);

	update->keys_may_repeat = true;
	write_state(scratch, update, key_sorter_drain(scratch, keys), key_sorter_count(keys));
	pool_destroy(scratch);
}

void
index_update_finish_anew(IndexUpdate *update, KeySorter *keys)
{
	update->info.lineage = random_number();
	index_update_finish_sorted(update, keys);
}

RecordIndex *
index_update_finish_draft(MemPool *pool, IndexUpdate *update, KeySorter *keys, size_t cache_limit)
{
	MemPool *scratch = pool_create(update->pool);

	update->keys_may_repeat = true;

	Manifest manifest =
		write_data_files(scratch, update, key_sorter_drain(scratch, keys), key_sorter_count(keys),
						 (FileStem){update->info.time, random_number()});
	RecordIndex *draft =
		record_index_of_manifest(pool, update->base->location, &manifest, cache_limit);

	pool_destroy(scratch);
	return draft;
}

/* Reading a state of the record index. */
#include "index/record_index.h"

#include "base/random.h"
#include "index/damage.h"
#include "index/merge.h"
#include "index/open_state.h"
#include "index/sweep.h"

/* Enough to keep the memory system busy. */
#define PROBES_IN_FLIGHT 16

static RecordIndex *
create_index(MemPool *pool, const char *location, const Manifest *manifest, size_t cache_limit)
{
	RecordIndex *index = POOL_NEW(pool, RecordIndex);

	*index = (RecordIndex){.pool = pool,
						   .location = pool_strdup(pool, location),
						   .manifest = *manifest,
						   .runs = POOL_ARRAY(pool, Run, manifest->run_count),
						   .deletions = POOL_ARRAY(pool, Deletions, manifest->info.group_count),
						   .cache_limit = cache_limit,
						   .cache = {pool_create(pool), cache_limit}};
	return index;
}

static bool
open_blocks(RecordIndex *index, FileStem stem, const char *suffix, uint64_t block_count,
			BlockFile *file)
{
	const char *path = index_file_path(index->pool, index->location, stem, suffix);

	*file = (BlockFile){.identity = index_file_identity(stem, suffix),
						.block_count = block_count,
						.budget = &index->cache};
	if (block_count == 0)
		return true;
	file->input = storage_try_open(index->pool, path);
	if (file->input != NULL && input_size(file->input) != block_count * BLOCK_SIZE)
		fail_index_damaged(path, "it has the wrong size");
	return file->input != NULL;
}

static bool
open_runs(RecordIndex *index)
{
	for (size_t i = 0; i < index->manifest.run_count; i++)
	{
		const StoredRun *stored = &index->manifest.runs[i];
		Run *run = &index->runs[i];

		*run = (Run){.entry_count = stored->entry_count, .homes = stored->homes};
		if (!open_blocks(index, stored->stem, SLOTS_SUFFIX, stored->slot_blocks, &run->slots) ||
			!open_blocks(index, stored->stem, KEYS_SUFFIX, stored->key_blocks, &run->keys))
			return false;
	}
	return true;
}

static bool
deletion_files_exist(const RecordIndex *index)
{
	const Manifest *manifest = &index->manifest;
	MemPool *scratch = pool_create(index->pool);
	const FileStem *checked = NULL;
	bool exist = true;

	for (uint32_t i = 0; i < manifest->info.group_count && exist; i++)
	{
		const FileStem *stem = &manifest->deletions[i].stem;

		if (!group_has_deletion_set(&manifest->info.groups[i]) ||
			(checked != NULL && checked->random == stem->random))
			continue;
		exist = storage_exists(index_file_path(scratch, index->location, *stem, DELETIONS_SUFFIX));
		checked = stem;
	}
	pool_destroy(scratch);
	return exist;
}

RecordIndex *
record_index_open(MemPool *pool, const char *location, InstantTime time, size_t cache_limit)
{
	MemPool *own = pool_create(pool);
	Manifest manifest;

	if (manifest_read(own, location, time, &manifest))
	{
		RecordIndex *index = create_index(own, location, &manifest, cache_limit);

		if (open_runs(index) && deletion_files_exist(index))
			return index;
	}
	pool_destroy(own);
	return NULL;
}

static IndexedGroup *
copy_groups(MemPool *pool, const IndexState *info)
{
	IndexedGroup *groups = POOL_ARRAY(pool, IndexedGroup, info->group_count);

	for (uint32_t i = 0; i < info->group_count; i++)
	{
		groups[i] = info->groups[i];
		groups[i].partition = pool_strdup(pool, groups[i].partition);
		groups[i].file_id = pool_strdup(pool, groups[i].file_id);
	}
	return groups;
}

RecordIndex *
record_index_of_manifest(MemPool *pool, const char *location, const Manifest *manifest,
						 size_t cache_limit)
{
	Manifest own = *manifest;

	own.info.key_format = pool_strdup(pool, own.info.key_format);
	own.info.groups = copy_groups(pool, &own.info);
	own.deletions = POOL_ARRAY(pool, StoredDeletions, own.info.group_count);
	copy_bytes(own.deletions, manifest->deletions, own.info.group_count * sizeof(StoredDeletions));
	own.runs = POOL_ARRAY(pool, StoredRun, own.run_count);
	copy_bytes(own.runs, manifest->runs, own.run_count * sizeof(StoredRun));

	RecordIndex *index = create_index(pool, location, &own, cache_limit);

	if (!open_runs(index))
		fail_index_damaged(manifest_path(pool, location, own.info.time),
						   "one of its runs is missing");
	return index;
}

void
record_index_store_draft(MemPool *pool, const RecordIndex *draft)
{
	manifest_write(pool, draft->location, &draft->manifest,
				   (FileStem){draft->manifest.info.time, random_number()});
}

RecordIndex *
record_index_blank(MemPool *pool, const char *location, const IndexState *info)
{
	IndexedGroup *groups = copy_groups(pool, info);
	const char *key_format = info->key_format != NULL ? info->key_format : "";
	Manifest manifest = {.info = {.lineage = info->lineage,
								  .key_format = pool_strdup(pool, key_format),
								  .groups = groups,
								  .group_count = info->group_count},
						 .deletions = POOL_ARRAY(pool, StoredDeletions, info->group_count)};

	record_index_require_fit(info->group_count, 0);
	for (uint32_t i = 0; i < info->group_count; i++)
	{
		record_index_require_fit(0, info->groups[i].ordinals);
		groups[i].deleted = 0;
	}
	return create_index(pool_create(pool), location, &manifest, 0);
}

void
record_index_require_fit(uint64_t group_count, uint64_t ordinals)
{
	if (group_count > MAX_FILE_GROUPS)
		fail(SQLSTATE_LIMIT_EXCEEDED, "a Hudi table cannot have more than %u file groups",
			 MAX_FILE_GROUPS);
	if (ordinals > MAX_ORDINALS)
		fail(SQLSTATE_LIMIT_EXCEEDED, "a file group cannot take more than %u rows", MAX_ORDINALS);
}

const IndexState *
record_index_info(const RecordIndex *index)
{
	return &index->manifest.info;
}

void
record_index_branch(RecordIndex *index, uint64_t number)
{
	index->manifest.info.lineage = scramble_bits(index->manifest.info.lineage + number);
}

static Deletions
read_deletions(MemPool *pool, const RecordIndex *index, uint32_t number)
{
	const IndexedGroup *group = &index->manifest.info.groups[number];
	const StoredDeletions *stored = &index->manifest.deletions[number];
	MemPool *scratch = pool_create(pool);
	const char *path = index_file_path(scratch, index->location, stored->stem, DELETIONS_SUFFIX);
	InputFile *file = storage_try_open(scratch, path);
	Deletions set;

	if (file == NULL)
		fail_index_damaged(path, "it is missing");
	if (stored->offset + stored->size > input_size(file))
		fail_index_damaged(path, "it ends too early");

	uint8_t *bytes = pool_alloc(pool, stored->size);

	input_read(file, stored->offset, bytes, stored->size);
	if (hash_slice(slice_of(bytes, stored->size), 0) != stored->checksum)
		fail_index_damaged(path, "a set of deletions has the wrong checksum");
	if (!deletions_decode(pool, slice_of(bytes, stored->size), group->deleted, group->ordinals,
						  &set))
		fail_index_damaged(path, "a set of deletions is malformed");
	pool_destroy(scratch);
	return set;
}

const Deletions *
record_index_deletions(RecordIndex *index, uint32_t group)
{
	const IndexedGroup *described = &index->manifest.info.groups[group];

	if (index->deletions[group].count != described->deleted && !group_is_retired(described))
		index->deletions[group] = read_deletions(index->pool, index, group);
	return &index->deletions[group];
}

void
record_index_load_group(RecordIndex *index, uint32_t group)
{
	if (group < index->manifest.info.group_count)
		(void) record_index_deletions(index, group);
}

static _Noreturn void
fail_state_damaged(const RecordIndex *index, const char *cause)
{
	MemPool *pool = pool_create(index->pool); /* since several threads may get here */

	fail_index_damaged(manifest_path(pool, index->location, index->manifest.info.time), cause);
}

bool
record_index_stored_row_is_live(RecordIndex *index, RowId id)
{
	const IndexState *info = &index->manifest.info;

	if (!row_is_dealt_out(info, id))
		fail_state_damaged(index, "a key leads to a row that does not exist");

	const IndexedGroup *group = &info->groups[row_id_group(id)];

	return group->deleted == 0 ||
		   (!group_is_retired(group) &&
			!deletions_contain(record_index_deletions(index, row_id_group(id)),
							   row_id_ordinal(id)));
}

static void
prefetch_entry(const RecordIndex *index, const Entry *wanted)
{
	for (size_t i = 0; i < index->manifest.run_count; i++)
		run_prefetch(&index->runs[i], wanted);
}

void
record_index_prefetch(const RecordIndex *index, Slice key)
{
	if (index->cache.left == index->cache_limit)
		return;

	Entry wanted = entry_of_key(key);

	prefetch_entry(index, &wanted);
}

/* Stops at the first, unless there is a list for them all. */
static bool
find_copies(RecordIndex *index, const Entry *wanted, RowId *id, ByteBuf *ids)
{
	for (size_t i = 0; i < index->manifest.run_count; i++)
		for (uint64_t position = 0; run_find_next(&index->runs[i], wanted, &position, id);)
		{
			if (!record_index_stored_row_is_live(index, *id))
				continue;
			if (ids == NULL)
				return true;
			buf_append(ids, id, sizeof(*id));
		}
	return false;
}

void
record_index_probe_copies(RecordIndex *index, Slice key, ByteBuf *ids)
{
	Entry wanted = entry_of_key(key);
	RowId id;

	(void) find_copies(index, &wanted, &id, ids);
}

/*
 * An older entry can outlive the newest: a duplicate's, or that of a row which a log has revived.
 */
static inline bool
find_entry(RecordIndex *index, const Entry *wanted, RowId *id)
{
	for (size_t i = index->manifest.run_count; i-- > 0;)
		if (run_find(&index->runs[i], wanted, id))
			return record_index_stored_row_is_live(index, *id) ||
				   find_copies(index, wanted, id, NULL);
	return false;
}

bool
record_index_probe(RecordIndex *index, Slice key, RowId *id)
{
	Entry wanted = entry_of_key(key);

	/* The cache misses on all the runs then overlap. */
	prefetch_entry(index, &wanted);
	return find_entry(index, &wanted, id);
}

bool
record_index_prefers_large_batches(const RecordIndex *index)
{
	return sweep_pays(index->runs, index->manifest.run_count);
}

static void
probe_by_sweep(RecordIndex *index, const Vector *keys, RowId *ids)
{
	sweep_runs(index->runs, index->manifest.run_count, keys, ids);
	for (uint32_t i = 0; i < keys->count; i++)
	{
		if (ids[i] == NOT_IN_RUNS)
			ids[i] = NO_ROW;
		else if (!record_index_stored_row_is_live(index, ids[i]))
		{
			Entry wanted = entry_of_key(vector_value(keys, i));

			if (!find_copies(index, &wanted, &ids[i], NULL))
				ids[i] = NO_ROW;
		}
	}
}

void
record_index_probe_all(RecordIndex *index, const Vector *keys, RowId *ids)
{
	Entry waiting[PROBES_IN_FLIGHT];

	if (keys->count >= LEAST_SWEPT_KEYS && record_index_prefers_large_batches(index))
	{
		probe_by_sweep(index, keys, ids);
		return;
	}
	for (uint32_t i = 0; i < keys->count + PROBES_IN_FLIGHT; i++)
	{
		Entry *entry = &waiting[i % PROBES_IN_FLIGHT];
		uint32_t due = i - PROBES_IN_FLIGHT;

		if (i >= PROBES_IN_FLIGHT &&
			(vector_is_null(keys, due) || !find_entry(index, entry, &ids[due])))
			ids[due] = NO_ROW;
		if (i < keys->count)
		{
			*entry = entry_of_key(vector_value(keys, i));
			prefetch_entry(index, entry);
		}
	}
}

void
record_index_drop_cache(RecordIndex *index)
{
	for (size_t i = 0; i < index->manifest.run_count; i++)
	{
		block_file_forget_cache(&index->runs[i].slots);
		block_file_forget_cache(&index->runs[i].keys);
	}
	pool_reset(index->cache.pool);
	index->cache.left = index->cache_limit;
}

bool
record_index_row_number(RecordIndex *index, RowId id, uint32_t *row)
{
	if (!row_is_dealt_out(&index->manifest.info, id) ||
		group_is_retired(&index->manifest.info.groups[row_id_group(id)]))
		return false;

	const Deletions *deleted = record_index_deletions(index, row_id_group(id));
	uint32_t ordinal = row_id_ordinal(id);

	*row = ordinal - deletions_before(deleted, ordinal);
	return !deletions_contain(deleted, ordinal);
}

uint32_t
record_index_rows_before(RecordIndex *index, uint32_t group, uint32_t ordinal)
{
	const IndexState *info = &index->manifest.info;

	if (group >= info->group_count || group_is_retired(&info->groups[group]))
		return 0;
	ordinal = LESSER(ordinal, info->groups[group].ordinals);
	return ordinal - deletions_before(record_index_deletions(index, group), ordinal);
}

void
record_index_row_ids(RecordIndex *index, uint32_t group, uint32_t first_row, uint32_t count,
					 RowId *ids)
{
	const IndexState *info = &index->manifest.info;

	if (group >= info->group_count ||
		(uint64_t) first_row + count > info->groups[group].ordinals - info->groups[group].deleted)
		fail_state_damaged(index, "a base file has rows that it does not know");
	deletions_select(record_index_deletions(index, group), first_row, count, row_id_of(group, 0),
					 ids);
}

uint64_t
record_index_verify(RecordIndex *index)
{
	const IndexState *info = &index->manifest.info;
	MemPool *scratch = pool_create(index->pool);
	uint64_t live = 0;

	/* From the files again, whatever is loaded already. */
	for (uint32_t group = 0; group < info->group_count; group++)
		if (group_has_deletion_set(&info->groups[group]))
		{
			check_cancel();
			(void) read_deletions(scratch, index, group);
			pool_reset(scratch);
		}

	EntrySource *entries = merge_entries(scratch, NULL, index->runs, index->manifest.run_count);

	for (Entry entry; entries->next(entries, &entry);)
		live += record_index_stored_row_is_live(index, entry.value);
	pool_destroy(scratch);
	return live;
}

/* Keeping the metadata table's record index. */
#include "engine/metadata/key_update.h"

#include <stdlib.h>

#include "engine/metadata/changed_keys.h"
#include "engine/settings.h"
#include "engine/version/group_names.h"
#include "hudi/metadata/group_reader.h"
#include "hudi/metadata/record_keys.h"
#include "hudi/timeline/operations.h"
#include "index/key_map.h"

#define KEYS_IN_A_BATCH 262144

/*
 * In `settled`, for a key that has left its partition. Others have their slice's number plus one.
 */
#define HAS_LEFT 0

typedef struct WaitingKey
{
	Slice key;
	const ChangedSlice *slice;
} WaitingKey;

typedef struct KeyUpdate
{
	const TableChange *change;
	bool has_scopes;
	bool is_adding;
	const ChangedSlice *placed; /* the slice that `place` names */
	MetadataRecord place;

	/* If the table allows a key in each partition and the index does not, keys are looked up. */
	bool compares_partitions;
	MemPool *batch_pool;
	WaitingKey *waiting;
	size_t waiting_count;
	PartReader *stored;
	GroupNames *live;
	KeyMap *settled;
} KeyUpdate;

static void
write_key(KeyUpdate *update, const ChangedSlice *slice, Slice key)
{
	const TableChange *change = update->change;
	FileGroupName group = {slice->after.partition, slice->after.file_id};
	const char *scope = update->has_scopes ? group.partition : NULL;

	if (!update->is_adding)
	{
		delta_delete(change->delta, PART_RECORD_INDEX, scope, key);
		return;
	}
	if (update->placed != slice)
		update->place =
			(MetadataRecord){RECORD_KEY_PLACE,
							 .place = key_place_of(
								 group, instant_moment(change->head->config, change->time) / 1000)};
	update->placed = slice;
	delta_put(change->delta, PART_RECORD_INDEX, scope, key, &update->place);
}

/* Where the index has the key once this commit's earlier changes are made, or NULL. */
static const char *
partition_of_key(KeyUpdate *update, Slice key)
{
	uint64_t number;

	if (key_map_get(update->settled, key, &number))
		return number != HAS_LEFT ? update->change->slices[number - 1].after.partition : NULL;

	const MetadataRecord *found = part_reader_find(update->stored, NULL, key);

	if (found == NULL || found->type != RECORD_KEY_PLACE)
		return NULL;

	const char *partition =
		(const char *) slice_copy(update->batch_pool, found->place.partition).data;
	const char *file_id = key_place_file_id(update->batch_pool, &found->place);

	return group_names_find(update->live, partition, file_id) != NO_GROUP ? partition : NULL;
}

static void
settle_key(KeyUpdate *update, const WaitingKey *waiting)
{
	const TableChange *change = update->change;
	const char *partition = waiting->slice->after.partition;
	const char *other = partition_of_key(update, waiting->key);

	if (other == NULL || strcmp(other, partition) == 0)
	{
		key_map_put(update->settled, waiting->key,
					update->is_adding ? (uint64_t) (waiting->slice - change->slices) + 1
									  : HAS_LEFT);
		write_key(update, waiting->slice, waiting->key);
	}
	else if (update->is_adding)
		fail_with_hint(
			SQLSTATE_UNIQUE_VIOLATION,
			"Declare the table with key_scope 'global', so that an upsert moves the row.",
			"record key \"%.*s\" cannot be in both \"%s\" and \"%s\" of Hudi table \"%s\", "
			"whose record index spans its partitions",
			(int) LESSER(waiting->key.size, 200), (const char *) waiting->key.data, other,
			partition, change->head->config->location);
}

static int
compare_waiting(const void *a, const void *b)
{
	return slice_compare(((const WaitingKey *) a)->key, ((const WaitingKey *) b)->key);
}

/* In their order, so that no block of the index is read twice. */
static void
settle_waiting(KeyUpdate *update)
{
	const TableChange *change = update->change;

	if (update->waiting_count == 0)
		return;
	if (update->live == NULL)
	{
		update->live = group_names_of(change->pool, change->head);
		update->settled = key_map_create(change->pool, engine_settings.work_memory / 2);
	}
	update->stored = part_reader_open(update->batch_pool, change->table, PART_RECORD_INDEX);
	qsort(update->waiting, update->waiting_count, sizeof(WaitingKey), compare_waiting);
	for (size_t i = 0; i < update->waiting_count; i++)
		settle_key(update, &update->waiting[i]);
	pool_reset(update->batch_pool);
	update->waiting = NULL;
	update->waiting_count = 0;
}

static void
take_key(void *arg, const ChangedSlice *slice, Slice key)
{
	KeyUpdate *update = arg;

	if (!update->compares_partitions)
	{
		write_key(update, slice, key);
		return;
	}
	*POOL_PUSH(update->batch_pool, update->waiting, update->waiting_count) =
		(WaitingKey){slice_copy(update->batch_pool, key), slice};
	if (update->waiting_count == KEYS_IN_A_BATCH)
		settle_waiting(update);
}

static bool
key_tells_partition(const KeyLayout *keys)
{
	for (int i = 0; i < keys->partition.count; i++)
		if (!columns_include(&keys->key, keys->partition.columns[i]))
			return keys->key.count == 0;
	return true;
}

static bool
adds_or_removes_keys(const TableChange *change)
{
	for (const ChangedSlice *at = change->slices; at < change->slices + change->count; at++)
		if (at->is_replaced || at->before == NULL ||
			(at->stat != NULL && at->stat->inserts + at->stat->deletes > 0))
			return true;
	return false;
}

/* Removals come first, since a key may have moved. Compaction and clustering remove none. */
void
key_update(const TableChange *change, const CommitMetadata *commit)
{
	const TableConfig *config = change->table->data;
	const ChangedSlice *end = change->slices + change->count;
	bool is_clustering = commit_has_operation(commit, OPERATION_CLUSTER);

	if (!config->has_part[PART_RECORD_INDEX] || commit_has_operation(commit, OPERATION_COMPACT) ||
		!adds_or_removes_keys(change))
		return;

	KeyUpdate update = {.change = change,
						.has_scopes = record_index_has_scopes(change->table, &change->definitions),
						.batch_pool = pool_create(change->pool)};

	update.compares_partitions = !update.has_scopes && !is_clustering && !config->key_is_global &&
								 !key_tells_partition(change->head->keys);
	for (const ChangedSlice *at = change->slices; at < end && !is_clustering; at++)
		slice_removed_keys(change, at, take_key, &update);
	settle_waiting(&update);
	update.is_adding = true;
	for (const ChangedSlice *at = change->slices; at < end; at++)
	{
		if (update.has_scopes && at->stat != NULL)
			delta_ensure_scope(change->delta, at->after.partition);
		slice_added_keys(change, at, take_key, &update);
	}
	settle_waiting(&update);
}

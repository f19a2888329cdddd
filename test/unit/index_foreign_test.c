/* Random histories with duplicate keys and retired groups, against a list of rows. */
#include "unit.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/temp_file.h"
#include "index/open_state.h"
#include "index_keys.h"
#include "storage/storage.h"

#define STATE_COUNT 60
#define MOST_GROUPS 1024
#define MOST_GROUP_ROWS 1500

/* Groups are known by their file ids, since their numbers can change. */
typedef struct ModelGroup
{
	bool is_live;
	uint32_t ordinals;
	uint32_t keys[MOST_GROUP_ROWS];
	bool deleted[MOST_GROUP_ROWS];
} ModelGroup;

typedef struct Model
{
	UnitRandom random;
	KeyShape shape;
	uint32_t key_count;
	uint32_t *copies; /* of each key */
	ModelGroup groups[MOST_GROUPS];
	uint32_t group_count;
} Model;

static uint32_t
below(Model *model, uint32_t limit)
{
	return (uint32_t) unit_random_below(&model->random, limit);
}

static ModelGroup *
group_of(Model *model, const RecordIndex *index, uint32_t number)
{
	return &model->groups[strtoul(record_index_info(index)->groups[number].file_id, NULL, 10)];
}

static void
delete_row(Model *model, ModelGroup *group, uint32_t ordinal)
{
	model->copies[group->keys[ordinal]] -= !group->deleted[ordinal];
	group->deleted[ordinal] = true;
}

static void
remove_rows(Model *model, RecordIndex *base, IndexUpdate *update, uint32_t retire_one_in)
{
	for (uint32_t number = 0; number < record_index_info(base)->group_count; number++)
	{
		if (group_is_retired(&record_index_info(base)->groups[number]))
			continue;

		ModelGroup *group = group_of(model, base, number);

		for (uint32_t ordinal = below(model, 40); ordinal < group->ordinals; ordinal += 40)
		{
			index_update_delete_row(update, row_id_of(number, ordinal));
			delete_row(model, group, ordinal);
		}
		if (below(model, retire_one_in) != 0)
			continue;
		index_update_retire_group(update, number);
		for (uint32_t ordinal = 0; ordinal < group->ordinals; ordinal++)
			delete_row(model, group, ordinal);
		group->is_live = false;
	}
}

/* One of `sorter` and `map` is NULL. */
static void
add_group(Model *model, IndexUpdate *update, uint32_t rows, bool repeats_keys, KeySorter *sorter,
		  KeyMap *map)
{
	char file_id[16];

	snprintf(file_id, sizeof(file_id), "%u", model->group_count);

	uint32_t number = index_update_add_group(update, "", file_id);
	ModelGroup *group = &model->groups[model->group_count++];

	group->is_live = true;
	for (uint32_t i = 0; i < rows; i++)
	{
		uint32_t key = below(model, model->key_count);

		if (model->copies[key] > 0 && !repeats_keys)
			continue;

		RowId id = index_update_append_rows(update, number, 1);

		if (sorter != NULL)
			key_sorter_add(sorter, test_key(model->shape, key), id);
		else
			key_map_put(map, test_key(model->shape, key), id);
		group->keys[group->ordinals++] = key;
		model->copies[key]++;
	}
}

static void
write_state(MemPool *pool, Model *model, RecordIndex *base, InstantTime time, int state)
{
	IndexUpdate *update = index_update_begin(pool, base, time);
	bool is_foreign = state % 3 == 0;
	KeySorter *sorter =
		is_foreign ? key_sorter_create(pool, state % 2 == 0 ? KILOBYTE : MEGABYTE) : NULL;
	KeyMap *map = is_foreign ? NULL : key_map_create(pool, MEGABYTE);
	uint32_t most_rows = state % 15 == 0 ? LESSER(model->key_count, MOST_GROUP_ROWS) : 12;

	remove_rows(model, base, update, state % 15 == 14 ? 1 : 8);
	for (int i = 0; i < 5; i++)
		add_group(model, update, below(model, most_rows), is_foreign && state % 15 >= 6, sorter,
				  map);
	if (is_foreign)
		index_update_finish_anew(update, sorter);
	else
		index_update_finish(update, map, NULL, NULL);
}

static void
assert_key_matches(Model *model, RecordIndex *index, uint32_t key, ByteBuf *ids)
{
	RowId id;
	uint32_t row;

	ids->size = 0;
	record_index_probe_copies(index, test_key(model->shape, key), ids);
	assert_int_equal(ids->size / sizeof(RowId), model->copies[key]);
	assert_int_equal(record_index_probe(index, test_key(model->shape, key), &id),
					 model->copies[key] > 0);
	assert_true(model->copies[key] < 2 || record_index_info(index)->has_duplicates);
	if (model->copies[key] > 0)
		buf_append(ids, &id, sizeof(id));
	for (size_t at = 0; at < ids->size; at += sizeof(RowId))
	{
		id = load_u64(ids->data + at);

		const ModelGroup *group = group_of(model, index, row_id_group(id));

		assert_true(record_index_row_number(index, id, &row));
		assert_true(group->is_live && !group->deleted[row_id_ordinal(id)]);
		assert_int_equal(group->keys[row_id_ordinal(id)], key);
	}
}

static void
assert_state_matches(MemPool *pool, Model *model, RecordIndex *index)
{
	const IndexState *info = record_index_info(index);
	ByteBuf ids = buf_new(pool);
	uint64_t rows = 0;
	uint32_t retired = 0;
	uint32_t row;

	for (uint32_t key = 0; key < model->key_count; key++)
	{
		assert_key_matches(model, index, key, &ids);
		rows += model->copies[key];
	}
	assert_int_equal(record_index_verify(index), rows);
	for (uint32_t number = 0; number < info->group_count; number++)
		if (group_is_retired(&info->groups[number]))
		{
			assert_false(record_index_row_number(index, row_id_of(number, 0), &row));
			retired++;
		}
	assert_true(retired <= GREATER(info->group_count - retired, 64));
}

static void
check_history(MemPool *pool, KeyShape shape)
{
	Model *model = POOL_NEW(pool, Model);
	const char *location = unit_temp_folder(pool);
	RecordIndex *index = record_index_blank(pool, location, &(IndexState){.key_format = "format"});
	int renumberings = 0;
	int flags_cleared = 0;

	temp_file_set_folder(location);
	model->random.state = shape + 1;
	model->shape = shape;
	model->key_count = shape == KEYS_COLLIDING ? 100 : 4000;
	model->copies = POOL_ARRAY(pool, uint32_t, model->key_count);
	for (int state = 0; state < STATE_COUNT; state++)
	{
		MemPool *scratch = pool_create(pool);
		IndexState before = *record_index_info(index);
		InstantTime time = time_of_state(state);

		write_state(scratch, model, index, time, state);
		index = record_index_open(pool, location, time, MEGABYTE);
		assert_non_null(index);
		assert_state_matches(scratch, model, index);

		const IndexState *after = record_index_info(index);
		bool is_renumbered = after->group_count < before.group_count;

		assert_int_equal(after->lineage != before.lineage, is_renumbered || state % 3 == 0);
		assert_true(state >= 6 || !after->has_duplicates);
		renumberings += is_renumbered;
		flags_cleared += before.has_duplicates && !after->has_duplicates;
		pool_destroy(scratch);
	}
	assert_true(renumberings >= 2 && flags_cleared >= 2);
}

static void
test_random_foreign_histories(void **state)
{
	for (KeyShape shape = 0; shape < KEY_SHAPE_COUNT; shape++)
	{
		check_history(*state, shape);
		pool_reset(*state);
	}
}

static RecordIndex *
add_keys(MemPool *pool, RecordIndex *base, const char *location, uint32_t state, uint32_t first_key,
		 uint32_t count)
{
	InstantTime time = time_of_state((int) state);
	IndexUpdate *update = index_update_begin(pool, base, time);
	KeySorter *keys = key_sorter_create(pool, MEGABYTE);
	uint32_t group = index_update_add_group(update, "", time.text);
	RowId first = index_update_append_rows(update, group, count);

	if (group > 1)
		index_update_retire_group(update, group - 1);
	for (uint32_t i = 0; i < count; i++)
		key_sorter_add(keys, test_key(0, first_key + i), first + i);
	index_update_finish_sorted(update, keys);
	return record_index_open(pool, location, time, MEGABYTE);
}

/* Version 2 ends a run after its key blocks. */
static void
store_as_version_2(MemPool *pool, const char *path)
{
	ByteBuf bytes = buf_new(pool);
	Slice content;

	assert_true(storage_read_file(pool, path, &content));
	buf_append(&bytes, content.data, content.size - 2 * sizeof(uint64_t));
	bytes.data[strlen("HUDIFDWI")] = 2;

	uint64_t checksum = hash_slice(buf_slice(&bytes), 0);

	buf_append(&bytes, &checksum, sizeof(checksum));
	storage_remove(path);
	storage_write_file(path, buf_slice(&bytes));
}

/* One small group replaces another, time after time, beside a large one. */
static void
check_merges(MemPool *pool, bool begins_at_version_2)
{
	const char *location = unit_temp_folder(pool);
	RecordIndex *index = record_index_blank(pool, location, &(IndexState){.key_format = "format"});
	RowId id;

	index = add_keys(pool, index, location, 0, 0, 3000);

	FileStem large_run = index->manifest.runs[0].stem;

	if (begins_at_version_2)
	{
		store_as_version_2(pool, manifest_path(pool, location, large_run.time));
		index = record_index_open(pool, location, large_run.time, MEGABYTE);
		assert_non_null(index);
	}
	for (uint32_t state = 1; state < 140; state++)
	{
		index = add_keys(pool, index, location, state, 3000, state);
		assert_in_range(record_index_info(index)->group_count, 2, 66);
		assert_int_equal(index->manifest.run_count, state == 66 && begins_at_version_2 ? 1 : 2);
		assert_true(record_index_probe(index, test_key(0, 3000 + state - 1), &id));
		assert_int_equal(id, row_id_of(record_index_info(index)->group_count - 1, state - 1));
	}
	assert_int_equal(record_index_verify(index), 3000 + 139);
	assert_int_equal(index->manifest.runs[0].stem.random != large_run.random, begins_at_version_2);
}

static void
test_renumbering_spares_a_large_old_run(void **state)
{
	check_merges(*state, false);
	check_merges(*state, true);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {POOL_TEST(test_random_foreign_histories),
									   POOL_TEST(test_renumbering_spares_a_large_old_run)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

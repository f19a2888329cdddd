/* Random histories of the record index, against arrays. */
#include "unit.h"

#include "index/open_state.h"
#include "index_keys.h"

#define KEY_COUNT 6000
#define COLLIDING_KEY_COUNT 300
#define GROUP_COUNT 4
#define STATE_COUNT 24
#define LEFT_OUT VALUE_MASK
#define LINEAGE 77

typedef struct Model
{
	RowId rows[KEY_COUNT];
	uint32_t ordinals[GROUP_COUNT];
	uint32_t group_count;
	bool deleted[GROUP_COUNT][STATE_COUNT * KEY_COUNT / 8];
} Model;

typedef struct History
{
	UnitRandom random;
	const char *location;
	KeyShape shape;
	uint32_t key_count;
	Model model;
} History;

/* The map holds each RowId plus one, to show that values pass through the resolver. */
static bool
resolve_row(void *arg, uint64_t value, RowId *id)
{
	*id = value - 1;
	return value != LEFT_OUT;
}

static void
insert_key(History *history, IndexUpdate *update, KeyMap *keys, uint32_t number)
{
	Model *model = &history->model;
	uint32_t group = (uint32_t) unit_random_below(&history->random, model->group_count + 1);

	if (group == GROUP_COUNT)
		group--;
	if (group == model->group_count)
		assert_int_equal(index_update_add_group(update, "p=1", "id"), model->group_count++);
	model->rows[number] = row_id_of(group, model->ordinals[group]++);
	assert_true(model->ordinals[group] < COUNT_OF(model->deleted[group]));
	assert_int_equal(index_update_append_rows(update, group, 1), model->rows[number]);
	key_map_put(keys, test_key(history->shape, number), model->rows[number] + 1);
}

static void
write_state(MemPool *pool, History *history, RecordIndex *base, int state)
{
	/* One key in so many changes. Falling sizes pile runs up, and rising ones merge them. */
	static const uint64_t rarities[] = {1, 4, 64, 500, 16, 32, 3, 8, 100, 2};
	Model *model = &history->model;
	IndexUpdate *update = index_update_begin(pool, base, time_of_state(state));
	KeyMap *keys = key_map_create(pool, state % 2 == 0 ? 4 * KILOBYTE : MEGABYTE);
	bool only_deletes = state % 7 == 6;
	uint64_t rarity = rarities[state % COUNT_OF(rarities)];

	for (uint32_t number = 0; number < history->key_count; number++)
	{
		RowId old = model->rows[number];
		uint64_t choice = unit_random_below(&history->random, 8);

		if (unit_random_below(&history->random, rarity) != 0)
			continue;

		if (old != NO_ROW)
		{
			index_update_delete_row(update, old);
			model->deleted[row_id_group(old)][row_id_ordinal(old)] = true;
			model->rows[number] = NO_ROW;
		}
		if (only_deletes)
			continue;
		if (choice < 7)
			insert_key(history, update, keys, number);
		else
			key_map_put(keys, test_key(history->shape, number), LEFT_OUT);
	}
	index_update_finish(update, only_deletes ? NULL : keys, resolve_row, NULL);
}

static void
assert_group_matches(MemPool *pool, RecordIndex *index, const Model *model, uint32_t group)
{
	const IndexedGroup *described = &record_index_info(index)->groups[group];
	uint32_t row_count = described->ordinals - described->deleted;
	RowId *ids = POOL_ARRAY(pool, RowId, row_count);
	uint32_t row = 0;
	uint32_t found;

	assert_int_equal(described->ordinals, model->ordinals[group]);
	assert_string_equal(described->partition, "p=1");
	record_index_row_ids(index, group, 0, row_count, ids);
	for (uint32_t ordinal = 0; ordinal < described->ordinals; ordinal++)
	{
		bool is_live = record_index_row_number(index, row_id_of(group, ordinal), &found);

		assert_int_equal(is_live, !model->deleted[group][ordinal]);
		assert_int_equal(record_index_rows_before(index, group, ordinal), row);
		if (is_live)
			assert_true(found == row && ids[row++] == row_id_of(group, ordinal));
	}
	assert_int_equal(row, row_count);
	assert_int_equal(record_index_rows_before(index, group, UINT32_MAX), row_count);
	assert_false(record_index_row_number(index, row_id_of(group, described->ordinals), &found));
}

static void
assert_state_matches(MemPool *pool, RecordIndex *index, const History *history)
{
	const Model *model = &history->model;
	Vector keys = vector_new(pool, 0);
	RowId *ids = POOL_ARRAY(pool, RowId, history->key_count + 1);
	uint64_t live = 0;

	assert_int_equal(record_index_info(index)->lineage, LINEAGE);
	assert_string_equal(record_index_info(index)->key_format, "format");
	assert_int_equal(record_index_info(index)->group_count, model->group_count);
	for (uint32_t number = 0; number < history->key_count; number++)
	{
		RowId id;

		if (number == history->key_count / 2)
			record_index_drop_cache(index);
		vector_append(&keys, test_key(history->shape, number));
		if (!record_index_probe(index, test_key(history->shape, number), &id))
			id = NO_ROW;
		assert_int_equal(id, model->rows[number]);
		live += id != NO_ROW;
	}
	vector_append_null(&keys);
	record_index_probe_all(index, &keys, ids);
	assert_memory_equal(ids, model->rows, history->key_count * sizeof(RowId));
	assert_int_equal(ids[history->key_count], NO_ROW);
	assert_int_equal(record_index_verify(index), live);
	for (uint32_t group = 0; group < model->group_count; group++)
		assert_group_matches(pool, index, model, group);
}

static void
check_history(MemPool *pool, KeyShape shape)
{
	static const size_t cache_limits[] = {0, 20 * KILOBYTE, 16 * MEGABYTE};
	History *history = POOL_NEW(pool, History);
	History *earlier = POOL_NEW(pool, History);
	size_t most_runs = 0;

	history->random.state = shape;
	history->location = unit_temp_folder(pool);
	history->shape = shape;
	history->key_count = shape == KEYS_COLLIDING ? COLLIDING_KEY_COUNT : KEY_COUNT;
	memset(history->model.rows, 0xff, sizeof(history->model.rows));

	RecordIndex *index = record_index_blank(
		pool, history->location, &(IndexState){.lineage = LINEAGE, .key_format = "format"});

	for (int state = 0; state < STATE_COUNT; state++)
	{
		MemPool *scratch = pool_create(pool);

		write_state(scratch, history, index, state);
		index = record_index_open(pool, history->location, time_of_state(state),
								  cache_limits[state % 3]);
		assert_non_null(index);
		assert_state_matches(scratch, index, history);
		most_runs = GREATER(most_runs, index->manifest.run_count);
		if (state == STATE_COUNT / 3)
			*earlier = *history;
		pool_destroy(scratch);
	}
	assert_true(shape == KEYS_COLLIDING || most_runs >= 3);
	index = record_index_open(pool, history->location, time_of_state(STATE_COUNT / 3), MEGABYTE);
	assert_state_matches(pool, index, earlier);
}

static void
test_random_histories(void **state)
{
	for (KeyShape shape = 0; shape < KEY_SHAPE_COUNT; shape++)
	{
		check_history(*state, shape);
		pool_reset(*state);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {POOL_TEST(test_random_histories)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

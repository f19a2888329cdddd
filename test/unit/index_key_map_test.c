/* The spilling map, against an array. */
#include "unit.h"

#include "base/temp_file.h"
#include "index/entry.h"
#include "index/key_map.h"
#include "index_keys.h"
#include "storage/storage.h"

#define ABSENT UINT64_MAX

static void
assert_holds(KeyMap *map, Slice key, uint64_t expected)
{
	uint64_t value = ABSENT;

	assert_int_equal(key_map_get(map, key, &value), expected != ABSENT);
	assert_int_equal(value, expected);
}

/* A value's low half is its key's number. */
static void
assert_drains_to(MemPool *pool, KeyMap *map, KeyShape shape, uint64_t *model, uint32_t key_count)
{
	uint64_t most = key_map_count(map);
	EntrySource *entries = key_map_drain(pool, map);
	uint64_t last_hash = 0;

	for (Entry entry; entries->next(entries, &entry); most--)
	{
		Entry expected = entry_of_key(test_key(shape, (uint32_t) entry.value));

		assert_true(most > 0 && hash_of_head(entry.head) >= last_hash);
		assert_true(entry.head == expected.head && entry.form == expected.form);
		assert_true(slice_equal(entry.long_key, expected.long_key));
		assert_int_equal(entry.value, model[(uint32_t) entry.value]);
		model[(uint32_t) entry.value] = ABSENT;
		last_hash = hash_of_head(entry.head);
	}
	for (uint32_t i = 0; i < key_count; i++)
		assert_int_equal(model[i], ABSENT);
}

static void
check_history(MemPool *pool, KeyShape shape, size_t limit, uint32_t key_count)
{
	UnitRandom random = {.state = limit + shape};
	KeyMap *map = key_map_create(pool, limit);
	uint64_t *model = POOL_ARRAY(pool, uint64_t, key_count);
	uint32_t rising = 0;

	memset(model, 0xff, key_count * sizeof(uint64_t));
	for (uint32_t step = 0; step < 3 * key_count; step++)
	{
		/* Stretches of rising keys alternate with random ones at or below them. */
		bool rises = step / 40 % 2 == 0 && rising + 1 < key_count;
		uint32_t number = rises ? ++rising : (uint32_t) unit_random_below(&random, rising + 1);

		if (unit_random_below(&random, 2) == 0)
			assert_holds(map, test_key(shape, number), model[number]);
		if (unit_random_below(&random, 4) > 0)
		{
			model[number] = unit_random_below(&random, 1 << 16) << 32 | number;
			key_map_put(map, test_key(shape, number), model[number]);
		}
	}
	for (uint32_t i = 0; i < key_count; i++)
		assert_holds(map, test_key(shape, i), model[i]);
	assert_drains_to(pool, map, shape, model, key_count);
}

static void
test_random_histories(void **state)
{
	static const size_t limits[] = {0, 3 * KILOBYTE, 40 * KILOBYTE, 16 * MEGABYTE};

	for (size_t i = 0; i < COUNT_OF(limits); i++)
		for (KeyShape shape = 0; shape < KEY_SHAPE_COUNT; shape++)
		{
			check_history(*state, shape, limits[i], i == 0 || shape == KEYS_COLLIDING ? 600 : 4000);
			pool_reset(*state);
		}
}

static void
test_long_keys_with_one_hash_are_told_apart(void **state)
{
	/* Among a million keys, a few pairs share their 36 bits of hash. */
	KeyMap *first_with_hash = key_map_create(*state, 64 * MEGABYTE);
	uint32_t pair[2] = {0, 0};

	for (uint64_t earlier; pair[0] == 0; pair[1] += pair[0] == 0)
	{
		uint64_t hash = entry_of_key(test_key(KEYS_TEXT, pair[1])).head;

		if (key_map_get(first_with_hash, slice_of(&hash, sizeof(hash)), &earlier))
			pair[0] = (uint32_t) earlier;
		key_map_put(first_with_hash, slice_of(&hash, sizeof(hash)), pair[1]);
	}

	KeyMap *map = key_map_create(*state, 0);

	for (int i = 0; i < 2; i++)
	{
		assert_holds(map, test_key(KEYS_TEXT, pair[i]), ABSENT);
		key_map_put(map, test_key(KEYS_TEXT, pair[i]), pair[i]);
		for (uint32_t filler = 0; filler < 1000; filler++)
		{
			assert_holds(map, test_key(KEYS_TEXT, pair[0]), pair[0]);
			assert_holds(map, test_key(KEYS_TEXT, pair[1]), i == 1 ? pair[1] : ABSENT);
			key_map_put(map, test_key(KEYS_INTEGER, filler), 0);
		}
	}
}

static size_t
open_file_count(MemPool *pool)
{
	return storage_list(pool, "/proc/self/fd").count;
}

static void
test_memory_and_files_stay_bounded(void **state)
{
	const size_t limit = 256 * KILOBYTE;
	size_t files_before = open_file_count(*state);
	MemPool *pool = pool_create(*state);
	KeyMap *map = key_map_create(pool, limit);
	size_t most_memory = 0;

	assert_true(pool_size(pool) < 4 * KILOBYTE);

	/* The balance of slots and keys changes twice on the way. */
	for (uint32_t i = 0; i < 150000; i++)
	{
		key_map_put(map, test_key(i / 50000 == 1 ? KEYS_TEXT : KEYS_INTEGER, i), i);
		most_memory = GREATER(most_memory, pool_size(pool));
	}
	assert_in_range(most_memory, limit / 2, limit + 12 * KILOBYTE);
	assert_int_equal(open_file_count(*state), files_before + 2);
}

typedef struct Filling
{
	KeyMap *map;
	KeyShape shape;
	uint32_t count;
} Filling;

static void
fill_map(void *arg)
{
	for (Filling *filling = arg; filling->count < 2000; filling->count++)
		key_map_put(filling->map, test_key(filling->shape, filling->count), filling->count);
}

static void
test_a_failed_spill_leaves_the_map_as_it_was(void **state)
{
	const char *folder = unit_temp_folder(*state);
	const char *unusable = pool_printf(*state, "%s/missing/inner", folder);

	for (KeyShape shape = KEYS_INTEGER; shape <= KEYS_TEXT; shape++)
	{
		Filling filling = {key_map_create(*state, 4 * KILOBYTE), shape, 0};

		temp_file_set_folder(unusable);
		expect_failure(SQLSTATE_UNDEFINED_FILE, "temporary file", fill_map, &filling);
		temp_file_set_folder("/tmp");
		for (uint32_t i = 0; i <= filling.count; i++)
			assert_holds(filling.map, test_key(shape, i), i < filling.count ? i : ABSENT);
		fill_map(&filling);
		for (uint32_t i = 0; i < filling.count; i++)
			assert_holds(filling.map, test_key(shape, i), i);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_random_histories),
		POOL_TEST(test_long_keys_with_one_hash_are_told_apart),
		POOL_TEST(test_memory_and_files_stay_bounded),
		POOL_TEST(test_a_failed_spill_leaves_the_map_as_it_was),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

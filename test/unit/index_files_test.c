/* The record index on disk: what it reads, what it keeps, and what damage does to it. */
#include "unit.h"

#include <stdio.h>
#include <stdlib.h>

#include "index/open_state.h"
#include "index_keys.h"

typedef struct Fixture
{
	MemPool *pool;
	const char *location;
	KeyShape shape;
	uint32_t key_count; /* key n is the row with the ordinal n in the only group */
	int state_count;
	RecordIndex *index;
} Fixture;

static Fixture
fixture_new(MemPool *pool, KeyShape shape)
{
	const char *location = unit_temp_folder(pool);
	IndexedGroup group = {.partition = "", .file_id = "id"};
	IndexState info = {.key_format = "", .groups = &group, .group_count = 1};

	return (Fixture){pool, location, shape, 0, 0, record_index_blank(pool, location, &info)};
}

static InstantTime
latest_time(const Fixture *fixture)
{
	return time_of_state(fixture->state_count);
}

static RecordIndex *
open_latest(const Fixture *fixture, size_t cache_limit)
{
	return record_index_open(fixture->pool, fixture->location, latest_time(fixture), cache_limit);
}

/* Adds keys, and deletes the first rows. */
static void
add_state(Fixture *fixture, uint32_t added, uint32_t deleted)
{
	MemPool *scratch = pool_create(fixture->pool);
	KeyMap *keys = key_map_create(scratch, 64 * MEGABYTE);

	fixture->state_count++;

	IndexUpdate *update = index_update_begin(scratch, fixture->index, latest_time(fixture));
	RowId first = index_update_append_rows(update, 0, added);

	for (uint32_t i = 0; i < added; i++)
		key_map_put(keys, test_key(fixture->shape, fixture->key_count++), first + i);
	for (uint32_t i = 0; i < deleted; i++)
		index_update_delete_row(update, row_id_of(0, i));
	index_update_finish(update, keys, NULL, NULL);
	pool_destroy(scratch);
	fixture->index = open_latest(fixture, MEGABYTE);
}

static void
probe_keys(const Fixture *fixture, RecordIndex *index, uint32_t count)
{
	uint32_t deleted = record_index_info(index)->groups[0].deleted;

	for (uint32_t i = 0; i < count; i++)
	{
		uint32_t number = (uint32_t) ((uint64_t) i * fixture->key_count / count);
		RowId id;

		assert_int_equal(record_index_probe(index, test_key(fixture->shape, number), &id),
						 number >= deleted);
		assert_true(number < deleted || id == number);
	}
}

/* As the kernel counts them. */
static uint64_t
bytes_read_so_far(void)
{
	FILE *file = fopen("/proc/self/io", "r");
	char line[64];

	if (file == NULL)
		skip();
	assert_non_null(fgets(line, sizeof(line), file));
	fclose(file);
	return strtoull(line + strlen("rchar:"), NULL, 10);
}

static void
test_a_few_probes_read_the_same_at_any_size(void **state)
{
	Fixture fixture = fixture_new(*state, KEYS_INTEGER);

	for (uint32_t rows = 100000; rows <= 1600000; rows *= 4)
	{
		add_state(&fixture, rows - fixture.key_count, 0);

		uint64_t before = bytes_read_so_far();

		probe_keys(&fixture, open_latest(&fixture, 128 * MEGABYTE), 100);
		assert_in_range(bytes_read_so_far() - before, 90 * BLOCK_SIZE, 115 * BLOCK_SIZE);
	}
}

static void
test_many_probes_fill_the_cache_to_its_limit(void **state)
{
	Fixture fixture = fixture_new(*state, KEYS_TEXT);

	add_state(&fixture, 10000, 0);

	RecordIndex *small = open_latest(&fixture, 100 * KILOBYTE);

	probe_keys(&fixture, small, fixture.key_count);
	assert_in_range(pool_size(small->cache.pool), 99 * KILOBYTE, 101 * KILOBYTE);
	record_index_drop_cache(small);
	assert_int_equal(pool_size(small->cache.pool), 0);
	probe_keys(&fixture, fixture.index, fixture.key_count);

	uint64_t before = bytes_read_so_far();

	probe_keys(&fixture, fixture.index, fixture.key_count);
	assert_true(bytes_read_so_far() - before < BLOCK_SIZE);
}

/* Keys in scattered order, of which some are null, absent or deleted. */
static void
probe_batch(const Fixture *fixture, RecordIndex *index, uint32_t count)
{
	uint32_t deleted = record_index_info(index)->groups[0].deleted;
	uint32_t *numbers = POOL_ARRAY(fixture->pool, uint32_t, count);
	RowId *ids = POOL_ARRAY(fixture->pool, RowId, count);
	Vector keys = vector_new(fixture->pool, 0);
	UnitRandom random = {count};

	for (uint32_t i = 0; i < count; i++)
	{
		numbers[i] =
			(uint32_t) unit_random_below(&random, fixture->key_count + fixture->key_count / 9);
		vector_append_cell(&keys, (Cell){test_key(fixture->shape, numbers[i]), i % 97 == 0});
	}
	record_index_probe_all(index, &keys, ids);
	for (uint32_t i = 0; i < count; i++)
	{
		bool is_live = i % 97 != 0 && numbers[i] >= deleted && numbers[i] < fixture->key_count;

		assert_int_equal(ids[i], is_live ? numbers[i] : NO_ROW);
	}
}

static void
test_large_batches_sweep_until_a_cache_pays(void **state)
{
	for (KeyShape shape = KEYS_INTEGER; shape <= KEYS_TEXT; shape++)
	{
		Fixture fixture = fixture_new(*state, shape);

		add_state(&fixture, shape == KEYS_TEXT ? 120000 : 280000, 0);
		add_state(&fixture, 3000, 500);

		RecordIndex *index = open_latest(&fixture, 64 * MEGABYTE);
		uint64_t blocks = 0;

		assert_int_equal(index->manifest.run_count, 2);
		for (const Run *run = index->runs; run < index->runs + 2; run++)
			blocks += run->slots.block_count + run->keys.block_count;

		uint64_t before = bytes_read_so_far();

		probe_batch(&fixture, index, 30000);
		assert_in_range(bytes_read_so_far() - before, 1, blocks * BLOCK_SIZE * 5 / 4);
		assert_true(record_index_prefers_large_batches(index));
		for (int turn = 0; turn < 6; turn++)
		{
			probe_batch(&fixture, index, 1100);
			probe_batch(&fixture, fixture.index, 1100); /* whose cache holds only a part */
		}
		assert_false(record_index_prefers_large_batches(index));
		assert_true(record_index_prefers_large_batches(fixture.index));
		probe_batch(&fixture, fixture.index, 10000);
	}
}

static void
test_runs_stay_few_and_lose_their_dead(void **state)
{
	Fixture fixture = fixture_new(*state, KEYS_INTEGER);

	for (int i = 1; i < 64; i++)
	{
		add_state(&fixture, 1100, 0);
		assert_in_range(fixture.index->manifest.run_count, 1, 32 - __builtin_clz((unsigned) i));
	}
	add_state(&fixture, 0, fixture.key_count - 10);
	assert_int_equal(fixture.index->manifest.run_count, 1);
	assert_int_equal(fixture.index->runs[0].entry_count, 10);
	assert_int_equal(fixture.index->runs[0].slots.block_count, 1);
	add_state(&fixture, 0, fixture.key_count);
	assert_int_equal(fixture.index->manifest.run_count, 0);
	assert_int_equal(record_index_verify(fixture.index), 0);
}

static FolderListing
list_index(const Fixture *fixture)
{
	return storage_list(fixture->pool, index_folder(fixture->pool, fixture->location));
}

static void
test_rewriting_or_discarding_a_state_spares_the_others(void **state)
{
	Fixture fixture = fixture_new(*state, KEYS_TEXT);
	Fixture rebuilt = fixture;

	record_index_discard(fixture.location, latest_time(&fixture));
	add_state(&fixture, 2000, 50);
	add_state(&rebuilt, 70, 0);
	probe_keys(&fixture, fixture.index, fixture.key_count);
	assert_int_equal(record_index_verify(fixture.index), 1950);

	size_t file_count = list_index(&fixture).count;
	Fixture abandoned = rebuilt;

	add_state(&abandoned, 10, 5);
	record_index_discard(abandoned.location, latest_time(&abandoned));
	assert_null(open_latest(&abandoned, 0));
	assert_int_equal(list_index(&fixture).count, file_count);
	assert_int_equal(record_index_verify(open_latest(&rebuilt, 0)), 70);
}

static void
replace_file(const char *path, Slice content)
{
	FILE *file = fopen(path, "w");

	assert_non_null(file);
	assert_int_equal(fwrite(content.data, 1, content.size, file), content.size);
	fclose(file);
}

static void
open_and_verify(void *fixture)
{
	record_index_verify(open_latest(fixture, 0));
}

static void
open_and_probe(void *arg)
{
	Fixture *fixture = arg;

	probe_keys(fixture, open_latest(fixture, MEGABYTE), fixture->key_count);
}

static void
assert_damage_is_found(Fixture fixture, const char *path, Slice content)
{
	fixture.pool = pool_create(fixture.pool);
	replace_file(path, content);

	Failure failure = expect_failure(SQLSTATE_INDEX_CORRUPTED, path, open_and_verify, &fixture);

	assert_non_null(strstr(failure.hint, "hudi_reindex"));
	expect_failure(SQLSTATE_INDEX_CORRUPTED, path, open_and_probe, &fixture);
	pool_destroy(fixture.pool);
}

static void
damage_file(const Fixture *fixture, const char *path, UnitRandom *random)
{
	Slice sound;

	assert_true(storage_read_file(fixture->pool, path, &sound));

	uint8_t *bytes = pool_alloc(fixture->pool, sound.size);

	for (int i = 0; i < 20; i++)
	{
		memcpy(bytes, sound.data, sound.size);
		bytes[unit_random_below(random, sound.size)] ^= (uint8_t) (1 << (i % 8));
		assert_damage_is_found(*fixture, path, slice_of(bytes, sound.size));
		assert_damage_is_found(*fixture, path, slice_of(sound.data, sound.size * (size_t) i / 20));
	}
	memset(bytes, 0, sound.size);
	assert_damage_is_found(*fixture, path, slice_of(bytes, sound.size));
	if (sound.size >= 2 * BLOCK_SIZE)
	{
		memcpy(bytes, sound.data, sound.size);
		memcpy(bytes, sound.data + BLOCK_SIZE, BLOCK_SIZE);
		assert_damage_is_found(*fixture, path, slice_of(bytes, sound.size));
	}
	storage_remove(path);
	assert_null(open_latest(fixture, 0));
	replace_file(path, sound);
}

static void
test_damage_to_any_file_is_reported(void **state)
{
	Fixture fixture = fixture_new(*state, KEYS_TEXT);
	UnitRandom random = {.state = 1};

	add_state(&fixture, 300, 20);

	FolderListing listing = list_index(&fixture);

	assert_int_equal(listing.count, 4);
	for (size_t i = 0; i < listing.count; i++)
		damage_file(&fixture,
					pool_printf(*state, "%s/%s", index_folder(*state, fixture.location),
								listing.entries[i].name),
					&random);
	assert_int_equal(record_index_verify(open_latest(&fixture, 0)), 280);
}

static void
verify_if_it_opens(void *fixture)
{
	RecordIndex *index = open_latest(fixture, 0);

	if (index != NULL)
		record_index_verify(index);
}

/* With the checksum mended, only the parser's own checks stand between a byte and a crash. */
static void
test_a_manifest_is_not_trusted_for_its_checksum(void **state)
{
	Fixture fixture = fixture_new(*state, KEYS_TEXT);
	Slice sound;

	add_state(&fixture, 100, 20);

	const char *path = manifest_path(*state, fixture.location, latest_time(&fixture));

	assert_true(storage_read_file(*state, path, &sound));
	for (size_t at = 0, body = sound.size - sizeof(uint64_t); at < body; at++)
	{
		Failure failure;

		fixture.pool = pool_create(*state);

		uint8_t *bytes = memcpy(pool_alloc(fixture.pool, sound.size), sound.data, sound.size);

		bytes[at] += 1;

		uint64_t checksum = hash_slice(slice_of(bytes, body), 0);

		memcpy(bytes + body, &checksum, sizeof(checksum));
		replace_file(path, slice_of(bytes, sound.size));
		if (at == strlen("HUDIFDWI")) /* the format version */
			assert_null(open_latest(&fixture, 0));
		if (!attempt(verify_if_it_opens, &fixture, &failure))
			assert_string_equal(failure.sqlstate, SQLSTATE_INDEX_CORRUPTED);
		pool_destroy(fixture.pool);
	}
}

static void
append_one_row(void *update)
{
	index_update_append_rows(update, 0, 1);
}

static void
test_ordinals_run_out_with_an_error(void **state)
{
	Fixture fixture = fixture_new(*state, KEYS_INTEGER);
	IndexUpdate *update = index_update_begin(*state, fixture.index, latest_time(&fixture));

	index_update_append_rows(update, 0, MAX_ORDINALS);
	expect_failure(SQLSTATE_LIMIT_EXCEEDED, "file group", append_one_row, update);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_a_few_probes_read_the_same_at_any_size),
		POOL_TEST(test_many_probes_fill_the_cache_to_its_limit),
		POOL_TEST(test_large_batches_sweep_until_a_cache_pays),
		POOL_TEST(test_runs_stay_few_and_lose_their_dead),
		POOL_TEST(test_rewriting_or_discarding_a_state_spares_the_others),
		POOL_TEST(test_damage_to_any_file_is_reported),
		POOL_TEST(test_a_manifest_is_not_trusted_for_its_checksum),
		POOL_TEST(test_ordinals_run_out_with_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

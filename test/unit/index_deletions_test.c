/* Sets of deleted ordinals, against a plain bitmap. */
#include "unit.h"

#include "index/deletions.h"

static void
check_set(MemPool *pool, UnitRandom *random, uint32_t limit, uint32_t per_mille)
{
	ByteBuf bitmap = buf_new(pool);
	ByteBuf encoded = buf_new(pool);
	size_t size = (limit / 64 + 1) * sizeof(uint64_t);
	uint32_t *live = POOL_ARRAY(pool, uint32_t, limit);
	uint32_t live_count = 0;
	Deletions set;

	memset(buf_extend(&bitmap, size), 0, size);
	for (uint32_t i = 0; i < limit; i++)
		if (unit_random_below(random, 1000) < per_mille)
			bit_set(bitmap.data, i);
		else
			live[live_count++] = i;
	deletions_encode(&bitmap, limit - live_count, &encoded);
	assert_true(encoded.size <= LESSER(size, (limit - live_count) * sizeof(uint32_t)));
	assert_true(deletions_decode(pool, buf_slice(&encoded), limit - live_count, limit, &set));
	for (uint32_t i = 0, before = 0; i <= limit; before += bit_test(bitmap.data, i++))
	{
		assert_int_equal(deletions_contain(&set, i), bit_test(bitmap.data, i));
		assert_int_equal(deletions_before(&set, i), before);
	}
	for (uint32_t row = 0; row < live_count; row++)
	{
		uint64_t found[5];
		uint32_t count = LESSER(live_count - row, COUNT_OF(found));

		deletions_select(&set, row, count, 7, found);
		for (uint32_t i = 0; i < count; i++)
			assert_int_equal(found[i], 7 + live[row + i]);
	}

	uint8_t *marked = pool_calloc(pool, size, 1);

	deletions_mark(&set, marked);
	assert_memory_equal(marked, bitmap.data, size);
}

static void
test_rank_and_select_at_every_density(void **state)
{
	static const uint32_t limits[] = {0, 1, 63, 64, 65, 512, 513, 5000};
	static const uint32_t densities[] = {0, 2, 30, 34, 500, 995, 1000};
	UnitRandom random = {.state = 1};

	for (size_t i = 0; i < COUNT_OF(limits); i++)
		for (size_t j = 0; j < COUNT_OF(densities); j++)
			check_set(*state, &random, limits[i], densities[j]);
}

static void
test_malformed_sets_are_refused(void **state)
{
	_Alignas(8) const uint32_t list[] = {1, 5, 5};
	const uint64_t word = 0xf0;
	Deletions set;

	assert_true(deletions_decode(*state, slice_of(list, 8), 2, 6, &set));
	assert_false(deletions_decode(*state, slice_of(list, 8), 2, 5, &set));
	assert_false(deletions_decode(*state, slice_of(list, 12), 3, 6, &set));
	assert_true(deletions_decode(*state, slice_of(&word, 8), 4, 8, &set));
	assert_false(deletions_decode(*state, slice_of(&word, 8), 4, 7, &set));
	assert_false(deletions_decode(*state, slice_of(&word, 8), 5, 8, &set));
	assert_false(deletions_decode(*state, slice_of(&word, 7), 4, 8, &set));
	assert_false(deletions_decode(*state, slice_of(&word, 0), 4, 8, &set));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_rank_and_select_at_every_density),
		POOL_TEST(test_malformed_sets_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

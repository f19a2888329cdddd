/* Pools, threads, the spilling store and base64. */
#include "unit.h"

#include <stdatomic.h>

#include "base/base64.h"
#include "base/parallel.h"
#include "base/spill_store.h"
#include "base/temp_file.h"

#define STORE_BYTES 200000
#define TASKS 50

typedef struct Release
{
	ByteBuf *order;
	char name;
} Release;

static void
note_release(void *arg)
{
	const Release *release = arg;

	buf_append(release->order, &release->name, 1);
}

static void
test_a_pool_releases_children_and_then_its_own_newest_first(void **state)
{
	MemPool *pool = pool_create(*state);
	ByteBuf order = buf_new(*state);
	Release releases[] = {{&order, 'a'}, {&order, 'b'}, {&order, 'c'}};

	pool_defer(pool, note_release, &releases[0]);
	pool_defer(pool_create(pool), note_release, &releases[1]);
	pool_defer(pool, note_release, &releases[2]);
	(void) pool_alloc(pool, 100);
	pool_reset(pool);
	assert_string_equal(buf_text(&order), "bca");
	assert_int_equal(pool_size(pool), 0);
}

static void
allocate_too_much(void *pool)
{
	(void) pool_calloc(pool, SIZE_MAX / 2, 4);
}

static void
test_an_impossible_allocation_fails(void **state)
{
	expect_failure(SQLSTATE_OUT_OF_MEMORY, NULL, allocate_too_much, *state);
}

static void
count_call(void *calls, size_t index)
{
	((atomic_int *) calls)[index]++;
}

static void
count_nested_calls(void *calls, size_t index)
{
	parallel_for(TASKS, count_call, calls);
}

static void
fail_one_task(void *arg, size_t index)
{
	if (index == TASKS / 2)
		fail(SQLSTATE_DATA_EXCEPTION, "task %zu", index);
}

static void
run_failing_tasks(void *arg)
{
	parallel_for(TASKS, fail_one_task, NULL);
}

static void
test_every_task_runs_once_and_a_failure_reaches_the_caller(void **state)
{
	atomic_int calls[TASKS] = {0};

	parallel_set_threads(4);
	expect_failure(SQLSTATE_DATA_EXCEPTION, "task 25", run_failing_tasks, NULL);
	parallel_for(TASKS, count_nested_calls, calls);
	for (size_t i = 0; i < TASKS; i++)
		assert_int_equal(calls[i], TASKS);
	parallel_set_threads(1);
}

static void
test_a_store_far_over_its_budget_matches_an_array(void **state)
{
	MemPool *pool = pool_create(*state);
	SpillBudget budget = {.limit = 2048};
	SpillBudget reader_budget = {.limit = 1024};
	SpillStore *store = spill_create(pool, &budget, 8);
	uint64_t start = spill_allocate(store, STORE_BYTES);
	uint8_t *model = pool_calloc(pool, STORE_BYTES, 1);
	UnitRandom random = {.state = 1};

	temp_file_set_folder(unit_temp_folder(pool));
	for (int step = 0; step < 4000; step++)
	{
		size_t size = 1 + unit_random_below(&random, 1000);
		size_t at = unit_random_below(&random, STORE_BYTES - size);

		if (step % 8 == 0)
		{
			unit_random_bytes(&random, model + at, size);
			spill_write(store, start + at, model + at, size);
		}
		else
			assert_memory_equal(spill_read(store, start + at, size), model + at, size);
	}
	assert_int_equal(budget.used, budget.limit);
	assert_memory_equal(spill_read(spill_share(pool, store, &reader_budget), start, STORE_BYTES),
						model, STORE_BYTES);
	assert_memory_equal(spill_read(store, start, STORE_BYTES), model, STORE_BYTES);
	pool_destroy(pool);
	assert_int_equal(budget.used, 0);
}

static void
assert_decodes_to(MemPool *pool, Slice text, const char *expected)
{
	ByteBuf bytes = buf_new(pool);

	assert_true(base64_decode(text, &bytes));
	assert_true(slice_equal(buf_slice(&bytes), slice_of_text(expected)));
}

static void
test_base64_follows_rfc_4648(void **state)
{
	static const char *const cases[][2] = {{"", ""},
										   {"f", "Zg=="},
										   {"fo", "Zm8="},
										   {"foo", "Zm9v"},
										   {"foob", "Zm9vYg=="},
										   {"fooba", "Zm9vYmE="},
										   {"foobar", "Zm9vYmFy"},
										   {"\xfb\xff", "+/8="}};
	static const char *const refused[] = {"Zg==Zg==", "=Zm9", "    Zm9v", "Zm9v\r\n\r\n",
										  "Zm9v----", "Zm 9", "Zm9vY\n",  "Zm9v Y",
										  "Zm9\xff",  "Zm_v"};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
	{
		ByteBuf bytes = buf_new(*state);
		const char *text = cases[i][1];

		buf_append_text(&bytes, cases[i][0]);
		assert_true(slice_equal(base64_encode(*state, &bytes), slice_of_text(text)));
		assert_decodes_to(*state, slice_of_text(text), cases[i][0]);
		assert_decodes_to(*state, slice_of(text, strcspn(text, "=")), cases[i][0]);
	}
	for (size_t i = 0; i < COUNT_OF(refused); i++)
	{
		ByteBuf bytes = buf_new(*state);

		assert_false(base64_decode(slice_of_text(refused[i]), &bytes));
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_a_pool_releases_children_and_then_its_own_newest_first),
		POOL_TEST(test_an_impossible_allocation_fails),
		POOL_TEST(test_every_task_runs_once_and_a_failure_reaches_the_caller),
		POOL_TEST(test_a_store_far_over_its_budget_matches_an_array),
		POOL_TEST(test_base64_follows_rfc_4648),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

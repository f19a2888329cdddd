/* The radix sort, against qsort(). */
#include "unit.h"

#include <stdlib.h>

#include "base/radix_sort.h"

static int
compare_numbers(const void *a, const void *b)
{
	return (load_u64(a) > load_u64(b)) - (load_u64(a) < load_u64(b));
}

static void
test_sorts_whichever_bytes_vary(void **state)
{
	static const uint64_t masks[] = {0, 0xff00, 0x8000000000000001, 0xff00ff00ff, UINT64_MAX};
	UnitRandom random = {.state = 1};
	uint64_t numbers[500];
	uint64_t expected[COUNT_OF(numbers)];

	for (size_t m = 0; m < COUNT_OF(masks); m++)
	{
		for (size_t i = 0; i < COUNT_OF(numbers); i++)
			numbers[i] = expected[i] = unit_random(&random) & masks[m];
		qsort(expected, COUNT_OF(expected), sizeof(uint64_t), compare_numbers);
		radix_sort(*state, numbers, COUNT_OF(numbers));
		assert_memory_equal(numbers, expected, sizeof(numbers));
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {POOL_TEST(test_sorts_whichever_bytes_vary)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

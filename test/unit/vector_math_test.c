/* Whole numbers on vectors and in 320 bits, against the compiler's 128-bit arithmetic. */
#include "unit.h"

#include "base/wide_integer.h"
#include "engine/aggregate/value_codes.h"

#define ROUNDS 2000

static UnitRandom random_state = {.state = 1};

/* Of any magnitude and either sign. */
static __int128
random_of_bits(uint32_t bits)
{
	__int128 number;

	unit_random_bytes(&random_state, &number, sizeof(number));
	return number >> (128 - bits + unit_random_below(&random_state, bits));
}

static void
assert_wide_is(WideInteger wide, __int128 expected)
{
	__int128 narrow;

	assert_true(wide_narrow(wide, &narrow));
	assert_true(narrow == expected);
}

static void
test_wide_integers_keep_every_digit(void **state)
{
	for (int round = 0; round < ROUNDS; round++)
	{
		__int128 a = random_of_bits(64);
		__int128 b = random_of_bits(63);
		__int128 large = random_of_bits(127);
		WideInteger product = wide_of(large < 0 ? -large : large);

		assert_wide_is(wide_multiply(wide_of(a), wide_of(b)), a * b);
		assert_wide_is(wide_add(wide_of(large), wide_negate(wide_of(a))), large - a);
		for (int i = 0; i < 5; i++)
			product = wide_multiply(product, wide_of(1000000000));
		assert_int_equal(wide_narrow(product, &a), large == 0);
		for (int i = 0; i < 5; i++)
			assert_int_equal(wide_divide(&product, 1000000000), 0);
		assert_wide_is(product, large < 0 ? -large : large);
	}
}

static void
check_decimals(MemPool *pool, ValueType type, uint32_t bits)
{
	Vector column = vector_new(pool, value_width(type));
	ValueCodes *codes = value_codes_create(pool, column.width);
	Selection selection = {0};
	int64_t numbers[WINDOW_ROWS];
	uint32_t assigned[WINDOW_ROWS];

	for (uint16_t row = 0; row < WINDOW_ROWS; row++)
	{
		decimal_store(buf_extend(&column.values, column.width), column.width,
					  row % 7 == 0 ? 0 : random_of_bits(bits));
		vector_end_row(&column, row % 7 == 0);
		if (row % 5 != 1)
			selection.rows[selection.count++] = row;
	}

	ColumnRun run = run_of_vector(&column);

	assert_int_equal(run_load_numbers(&run, type, &selection, numbers), bits <= 64);
	value_codes_assign(codes, &run, &selection, assigned);
	for (uint32_t i = 0; i < selection.count; i++)
	{
		assert_true(bits > 64 ||
					numbers[i] == decimal_load(vector_value(&column, selection.rows[i])));
		assert_true(cells_equal(vector_cell(value_codes_values(codes), assigned[i]),
								vector_cell(&column, selection.rows[i])));
	}
}

static void
test_decimals_of_every_width_load_and_get_codes(void **state)
{
	for (int precision = 1; precision <= MAX_DECIMAL_PRECISION; precision++)
	{
		ValueType type = decimal_type(precision, 0);

		check_decimals(*state, type, 8 * value_width(type));
		check_decimals(*state, type, LESSER(8 * value_width(type), 64));
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_wide_integers_keep_every_digit),
		POOL_TEST(test_decimals_of_every_width_load_and_get_codes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

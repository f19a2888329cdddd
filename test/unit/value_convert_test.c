/* Reading values of an older schema. The expected texts and doubles are those that Hudi gives. */
#include "unit.h"

#include <math.h>

#include "base/nested.h"
#include "base/value_convert.h"
#include "base/value_text.h"

#define TYPE(name) ((ValueType){.kind = KIND_##name})
#define NESTED(name, fields)                                                                       \
	((ValueType){.kind = KIND_##name, .child_count = COUNT_OF(fields), .children = (fields)})
#define VALUE(type, number) slice_of(&(type){number}, sizeof(type))

static Slice
converted(MemPool *pool, ValueType from, ValueType to, Slice value)
{
	ByteBuf result = buf_new(pool);

	assert_true(value_type_converts(from, to));
	value_convert(from, to, value, &result);
	return buf_slice(&result);
}

static Slice
decimal_value(MemPool *pool, ValueType type, __int128 unscaled)
{
	uint8_t *bytes = pool_alloc(pool, value_width(type));

	decimal_store(bytes, value_width(type), unscaled);
	return slice_of(bytes, value_width(type));
}

/* An item without data is null. */
static Slice
nested_value(MemPool *pool, const Slice *items, size_t count)
{
	ByteBuf value = buf_new(pool);

	for (size_t i = 0; i < count; i++)
		nested_append(&value, (Cell){items[i], items[i].data == NULL});
	return buf_slice(&value);
}

static void
test_scalars_widen(void **state)
{
	ValueType narrow = decimal_type(3, 1);
	ValueType wide = decimal_type(30, 4);
	const struct
	{
		ValueType from;
		Slice value;
		ValueType to;
		Slice expected;
	} cases[] = {
		{TYPE(INT32), VALUE(int32_t, INT32_MIN), TYPE(INT64), VALUE(int64_t, INT32_MIN)},
		{TYPE(INT64), VALUE(int64_t, 16777217), TYPE(FLOAT), VALUE(float, 16777216)},
		{TYPE(INT32), VALUE(int32_t, -7), TYPE(DOUBLE), VALUE(double, -7)},
		{TYPE(FLOAT), VALUE(float, 0.1F), TYPE(DOUBLE), VALUE(double, 0.1)},
		{TYPE(FLOAT), VALUE(float, -0.0F), TYPE(DOUBLE), VALUE(double, -0.0)},
		{TYPE(FLOAT), VALUE(float, 1.0F / 3), TYPE(DOUBLE), VALUE(double, 0.33333334)},
		{TYPE(FLOAT), VALUE(float, INFINITY), TYPE(DOUBLE), VALUE(double, INFINITY)},
		{TYPE(INT32), VALUE(int32_t, -5), wide, decimal_value(*state, wide, -50000)},
		{narrow, decimal_value(*state, narrow, -999), wide, decimal_value(*state, wide, -999000)},
		{narrow, decimal_value(*state, narrow, -5), TYPE(STRING), slice_of_text("-0.5")},
		{TYPE(INT64), VALUE(int64_t, -12), TYPE(STRING), slice_of_text("-12")},
		{TYPE(DATE), VALUE(int32_t, -1), TYPE(STRING), slice_of_text("1969-12-31")},
		{TYPE(STRING), slice_of_text("é"), TYPE(BINARY), slice_of_text("é")},
		{TYPE(TIMESTAMP), VALUE(int64_t, 5), TYPE(TIMESTAMPTZ), VALUE(int64_t, 5)},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		if (!slice_equal(converted(*state, cases[i].from, cases[i].to, cases[i].value),
						 cases[i].expected))
			fail_msg("case %zu differs", i);
}

static void
test_reals_are_spelled_as_java_spells_them(void **state)
{
	static const struct
	{
		double number;
		const char *as_float;
		const char *as_double;
	} cases[] = {
		{0, "0.0", "0.0"},
		{-0.0, "-0.0", "-0.0"},
		{100, "100.0", "100.0"},
		{-0.00123, "-0.00123", "-0.00123"},
		{0.0001, "1.0E-4", "1.0E-4"},
		{9999999, "9999999.0", "9999999.0"},
		{12345678, "1.2345678E7", "1.2345678E7"},
		{0.1 + 0.2, "0.3", "0.30000000000000004"},
		{0x1p-149, "1.4E-45", "1.401298464324817E-45"},
		{5e-324, "0.0", "4.9E-324"},
		{-INFINITY, "-Infinity", "-Infinity"},
		{NAN, "NaN", "NaN"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
	{
		Slice narrow =
			converted(*state, TYPE(FLOAT), TYPE(STRING), VALUE(float, (float) cases[i].number));
		Slice wide = converted(*state, TYPE(DOUBLE), TYPE(STRING), VALUE(double, cases[i].number));

		assert_string_equal(pool_strndup(*state, narrow.data, narrow.size), cases[i].as_float);
		assert_string_equal(pool_strndup(*state, wide.data, wide.size), cases[i].as_double);

		/* A record key has the same spelling. */
		ByteBuf key = buf_new(*state);

		value_text_append(TYPE(DOUBLE), VALUE(double, cases[i].number), &key);
		assert_string_equal(buf_text(&key), cases[i].as_double);
	}
}

static void
test_nothing_narrows(void **state)
{
	const Field longs[] = {{"element", TYPE(INT64), true}};
	const Field ints[] = {{"element", TYPE(INT32), true}};
	const ValueType pairs[][2] = {
		{TYPE(INT64), TYPE(INT32)},
		{TYPE(DOUBLE), TYPE(FLOAT)},
		{TYPE(STRING), TYPE(INT64)},
		{TYPE(INT64), TYPE(TIMESTAMP)},
		{TYPE(OTHER), TYPE(OTHER)},
		{decimal_type(5, 2), decimal_type(9, 1)},
		{decimal_type(5, 2), decimal_type(5, 3)},
		{NESTED(LIST, longs), NESTED(LIST, ints)},
		{NESTED(LIST, ints), NESTED(STRUCT, ints)},
		{NESTED(LIST, ints), TYPE(STRING)},
	};

	for (size_t i = 0; i < COUNT_OF(pairs); i++)
		assert_false(value_type_converts(pairs[i][0], pairs[i][1]));
}

static void
convert_too_many_digits(void *pool)
{
	converted(pool, TYPE(INT32), decimal_type(4, 2), VALUE(int32_t, -100));
}

static void
test_an_integer_must_fit_its_decimal(void **state)
{
	expect_failure(SQLSTATE_OUT_OF_RANGE, "decimal(4,2)", convert_too_many_digits, *state);
}

static void
test_fields_match_by_name_within_lists(void **state)
{
	const Field before[] = {
		{"gone", TYPE(STRING), true}, {"b", TYPE(STRING), true}, {"A", TYPE(INT32), true}};
	const Field after[] = {
		{"a", TYPE(INT64), true}, {"added", TYPE(DATE), true}, {"b", TYPE(STRING), true}};
	const Field old_element[] = {{"array", NESTED(STRUCT, before), true}};
	const Field new_element[] = {{"element", NESTED(STRUCT, after), true}};
	const Slice old_fields[] = {slice_of_text("x"), slice_of_text("y"), VALUE(int32_t, -1)};
	const Slice new_fields[] = {VALUE(int64_t, -1), {0}, slice_of_text("y")};
	const Slice old_items[] = {{0}, nested_value(*state, old_fields, 3)};
	const Slice new_items[] = {{0}, nested_value(*state, new_fields, 3)};
	Vector values = vector_new(*state, 0);
	Vector result = vector_new(*state, 0);

	vector_append_null(&values);
	vector_append(&values, nested_value(*state, old_items, 2));
	vector_append(&values, slice_of_text(""));
	vector_convert(NESTED(LIST, old_element), NESTED(LIST, new_element), &values, &result);

	assert_int_equal(result.count, 3);
	assert_true(vector_is_null(&result, 0));
	assert_true(slice_equal(vector_value(&result, 1), nested_value(*state, new_items, 2)));
	assert_true(!vector_is_null(&result, 2) && vector_value(&result, 2).size == 0);
}

static void
test_fields_that_change_places_are_moved(void **state)
{
	const Field before[] = {{"a", TYPE(STRING), true}, {"b", TYPE(STRING), true}};
	const Field after[] = {before[1], before[0]};
	const Slice items[] = {slice_of_text("1"), slice_of_text("22"), slice_of_text("1")};

	assert_true(value_type_same_bytes(NESTED(STRUCT, before), NESTED(STRUCT, before)));
	assert_true(slice_equal(converted(*state, NESTED(STRUCT, before), NESTED(STRUCT, after),
									  nested_value(*state, items, 2)),
							nested_value(*state, items + 1, 2)));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_scalars_widen),
		POOL_TEST(test_reals_are_spelled_as_java_spells_them),
		POOL_TEST(test_nothing_narrows),
		POOL_TEST(test_an_integer_must_fit_its_decimal),
		POOL_TEST(test_fields_match_by_name_within_lists),
		POOL_TEST(test_fields_that_change_places_are_moved),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Record keys and partition paths. */
#include "unit.h"

#include <time.h>

#include "base/value_text.h"
#include "hudi/keys/keys.h"
#include "hudi_tables.h"

/* A row of two string columns, a and b. */
typedef struct Row
{
	MemPool *pool;
	const KeyLayout *layout;
	Cell cells[META_COLUMN_COUNT + 2];
} Row;

static KeyLayout *
layout_of(MemPool *pool, const TableConfig *config, ValueKind kind)
{
	const Field fields[] = {{"a", {.kind = kind}, true}, {"b", {.kind = kind}, true}};

	return key_layout_create(pool, config, schema_create(pool, "t", fields, 2));
}

static Row *
row_of(MemPool *pool, const TableConfig *config, const char *a, const char *b)
{
	Row *row = POOL_NEW(pool, Row);

	*row = (Row){.pool = pool, .layout = layout_of(pool, config, KIND_STRING)};
	row->cells[META_COLUMN_COUNT] = (Cell){slice_of_text(a != NULL ? a : ""), a == NULL};
	row->cells[META_COLUMN_COUNT + 1] = (Cell){slice_of_text(b != NULL ? b : ""), b == NULL};
	return row;
}

static const char *
key_of(const Row *row)
{
	ByteBuf text = buf_new(row->pool);

	record_key_validate(row->layout, row->cells);
	record_key_append(row->layout, row->cells, &text);
	return buf_text(&text);
}

static const char *
path_of(const Row *row)
{
	ByteBuf text = buf_new(row->pool);

	partition_path_append(row->layout, row->cells, &text);
	return buf_text(&text);
}

static void
spell_key(void *row)
{
	key_of(row);
}

static void
spell_path(void *row)
{
	path_of(row);
}

static void
assert_spelling(MemPool *pool, ValueType type, __int128 number, const char *expected)
{
	uint8_t bytes[16];
	Slice value = slice_of(bytes, value_width(type));
	ByteBuf text = buf_new(pool);
	Slice parsed;

	memcpy(bytes, &number, sizeof(bytes));
	if (type.kind == KIND_DECIMAL)
		decimal_store(bytes, value_width(type), number);
	value_text_append(type, value, &text);
	assert_string_equal(buf_text(&text), expected);
	if (type.kind == KIND_DATE && expected[0] == '-')
		return;
	assert_true(value_text_parse(pool, type, buf_slice(&text), &parsed));
	assert_true(slice_equal(parsed, value));
}

static void
test_values_are_spelled_as_in_java(void **state)
{
	ValueType date = {.kind = KIND_DATE};
	__int128 large = (__int128) INT64_MAX * 1000000000000000000;
	Slice value;

	assert_spelling(*state, (ValueType){.kind = KIND_BOOLEAN}, 1, "true");
	assert_spelling(*state, (ValueType){.kind = KIND_BOOLEAN}, 0, "false");
	assert_spelling(*state, (ValueType){.kind = KIND_INT32}, INT32_MIN, "-2147483648");
	assert_spelling(*state, (ValueType){.kind = KIND_INT64}, INT64_MIN, "-9223372036854775808");
	assert_spelling(*state, (ValueType){.kind = KIND_TIMESTAMPTZ}, 1500000, "1500000");
	assert_spelling(*state, decimal_type(5, 2), 1250, "12.50");
	assert_spelling(*state, decimal_type(5, 2), -5, "-0.05");
	assert_spelling(*state, decimal_type(5, 0), 0, "0");
	assert_spelling(*state, decimal_type(9, 6), 0, "0.000000");
	assert_spelling(*state, decimal_type(9, 7), 0, "0E-7");
	assert_spelling(*state, decimal_type(9, 7), 12, "0.0000012");
	assert_spelling(*state, decimal_type(20, 12), -123, "-1.23E-10");
	assert_spelling(*state, decimal_type(38, 1), large, "922337203685477580700000000000000000.0");
	assert_spelling(*state, date, -719162, "0001-01-01");
	assert_spelling(*state, date, -719529, "-0001-12-31");
	assert_spelling(*state, date, 2932897, "+10000-01-01");
	assert_spelling(*state, date, INT32_MAX, "+5881580-07-11");
	for (time_t day = -300000; day < 300000; day += 97)
	{
		char expected[16];
		struct tm parts;

		strftime(expected, sizeof(expected), "%F", gmtime_r(&(time_t){day * 86400}, &parts));
		assert_spelling(*state, date, day, expected);
	}
	assert_false(value_text_parse(*state, date, slice_of_text("2023-02-29"), &value));
	assert_false(
		value_text_parse(*state, (ValueType){.kind = KIND_INT32}, slice_of_text("07"), &value));
	assert_false(value_text_parse(*state, (ValueType){.kind = KIND_INT32},
								  slice_of_text("4294967297"), &value));
}

static void
test_record_keys(void **state)
{
	MemPool *pool = *state;
	TableConfig bare = {.key_fields = NAMES("a"), .key_is_global = true};
	TableConfig named = {.key_fields = NAMES("a"), .key_style = KEYS_NAMED};
	TableConfig pair = {.key_fields = NAMES("b", "a"), .key_is_global = true};

	assert_string_equal(key_of(row_of(pool, &bare, "__null__,a:", NULL)), "__null__,a:");
	assert_string_equal(key_of(row_of(pool, &named, "1", NULL)), "a:1");
	assert_string_equal(key_of(row_of(pool, &pair, "x,c:", "y")), "b:y,a:x,c:");
	assert_string_equal(key_of(row_of(pool, &pair, "x", NULL)), "b:__null__,a:x");
	assert_string_equal(key_of(row_of(pool, &pair, "", "y")), "b:y,a:__empty__");
	expect_failure("23502", "\"a\" cannot be null", spell_key, row_of(pool, &bare, NULL, "y"));
	expect_failure("22000", "\"a\" cannot be empty", spell_key, row_of(pool, &bare, "", "y"));
	expect_failure("22000", "cannot be empty", spell_key, row_of(pool, &pair, NULL, ""));
	expect_failure("22000", "__null__", spell_key, row_of(pool, &pair, "x", "__null__"));
	expect_failure("22000", "__empty__", spell_key, row_of(pool, &pair, "__empty__", "y"));
	expect_failure("22000", "\",a:\"", spell_key, row_of(pool, &pair, "x", "y,,a:z"));
}

static void
test_keys_by_partition_cannot_meet_in_the_default_partition(void **state)
{
	TableConfig config = {.key_fields = NAMES("a"), .partition_fields = NAMES("b", "a")};
	Row *empty = row_of(*state, &config, "1", "");

	assert_int_equal(empty->layout->unique.count, 2);
	assert_string_equal(key_of(row_of(*state, &config, "1", NULL)), "1");
	expect_failure("22000", "\"b\"", spell_key, empty);
	expect_failure("22000", "\"b\"", spell_key,
				   row_of(*state, &config, "1", "__HIVE_DEFAULT_PARTITION__"));
	empty->layout->schema->fields[META_COLUMN_COUNT + 1].nullable = false;
	assert_string_equal(key_of(empty), "1");
	config.key_is_global = true;
	assert_string_equal(key_of(row_of(*state, &config, "1", "")), "1");
}

static void
test_timestamps_are_spelled_only_in_tables_of_ours(void **state)
{
	TableConfig config = {.location = "", .partition_fields = NAMES("a")};
	Row *row = row_of(*state, &config, "\1\1\1\1\1\1\1\1", NULL);
	Slice value;

	row->layout = layout_of(*state, &config, KIND_TIMESTAMPTZ);
	expect_failure(SQLSTATE_NOT_SUPPORTED, "\"a\"", spell_path, row);
	assert_false(partition_path_value(*state, row->layout, "5", 0, &value));
	config.created_by_us = true;
	row->layout = layout_of(*state, &config, KIND_TIMESTAMPTZ);
	assert_string_equal(path_of(row), "72340172838076673");
}

static void
test_partition_paths_of_ours(void **state)
{
	TableConfig config = {.partition_fields = NAMES("a", "b"),
						  .hive_style_partitions = true,
						  .url_encode_partitions = true,
						  .created_by_us = true};
	const char *odd = "../\"#%'*:=?\\{[]^\x7f\n +}é";
	Row *row = row_of(*state, &config, odd, "");
	const char *path = path_of(row);
	Slice value;

	assert_string_equal(path, "a=..%2F%22%23%25%27%2A%3A%3D%3F%5C%7B%5B%5D%5E%7F%0A +}é/"
							  "b=__HIVE_DEFAULT_PARTITION__");
	assert_true(partition_path_value(*state, row->layout, path, 0, &value));
	assert_true(slice_equal(value, slice_of_text(odd)));
	assert_false(partition_path_value(*state, row->layout, path, 1, &value));
	assert_false(partition_path_value(*state, row->layout, "a=5%/b=1", 0, &value));
	assert_int_equal(
		strlen(path_of(row_of(*state, &config, pool_printf(*state, "%253s", ""), "1"))),
		255 + strlen("/b=1"));
	expect_failure(SQLSTATE_LIMIT_EXCEEDED, "\"b\"", spell_path,
				   row_of(*state, &config, "1", pool_printf(*state, "%251s/", "")));
}

static void
test_partition_paths_of_other_engines(void **state)
{
	static const char *const unsafe[] = {"..", ".", "x/../..", "/x", "x/", "x//y", ".hoodie"};
	static const char *const unclear[] = {"default", "a=x", "x/y", "x%2Fy", ""};
	TableConfig config = {.partition_fields = NAMES("a"), .key_generator = KEYGEN_SIMPLE};
	Row *row = row_of(*state, &config, "americas/brazil", NULL);
	Slice value;

	assert_string_equal(path_of(row), "americas/brazil");
	for (size_t i = 0; i < COUNT_OF(unsafe); i++)
		expect_failure("22000", "\"a\"", spell_path, row_of(*state, &config, unsafe[i], NULL));
	for (size_t i = 0; i < COUNT_OF(unclear); i++)
		assert_false(partition_path_value(*state, row->layout, unclear[i], 0, &value));
	assert_true(partition_path_value(*state, row->layout, "x", 0, &value));
	config.key_generator = KEYGEN_OTHER;
	assert_false(partition_path_value(*state, row->layout, "x", 0, &value));
	config.partition_fields = NAMES("a", "b");
	expect_failure("22000", "slash", spell_path, row_of(*state, &config, "x/y", "z"));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_values_are_spelled_as_in_java),
		POOL_TEST(test_record_keys),
		POOL_TEST(test_keys_by_partition_cannot_meet_in_the_default_partition),
		POOL_TEST(test_timestamps_are_spelled_only_in_tables_of_ours),
		POOL_TEST(test_partition_paths_of_ours),
		POOL_TEST(test_partition_paths_of_other_engines),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

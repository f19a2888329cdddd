/* Key ranges and bloom filters in footers. */
#include "unit.h"

#include "hudi/keys/bloom.h"
#include "hudi/keys/key_filter.h"
#include "hudi_tables.h"

#define FOOTER_FILTER "org.apache.hudi.bloomfilter"

typedef struct BaseFile
{
	MemPool *pool;
	ParquetReader *reader;
} BaseFile;

static Vector
numbered_keys(MemPool *pool, uint32_t first, uint32_t count)
{
	Vector keys = vector_new(pool, 0);

	for (uint32_t i = 0; i < count; i++)
	{
		buf_append_integer(&keys.values, first + i);
		vector_end_row(&keys, false);
	}
	return keys;
}

/* The rows of `source`, if any, and then `stored`; the filter is told of `added`. */
static BaseFile
write_file(MemPool *pool, const ParquetReader *source, const Vector *stored, const Vector *added)
{
	const char *path = pool_printf(pool, "%s/file", unit_temp_folder(pool));
	Field field = {RECORD_KEY_COLUMN, {.kind = KIND_STRING}, true};
	WriterOptions options = {.page_rows = 10000};
	OutputFile *file = storage_create(pool, path);
	ParquetWriter *writer = source != NULL
								? parquet_writer_create_like(pool, file, source, options)
								: parquet_writer_create(pool, file, "r", &field, 1, options);
	KeyFilter *filter =
		source != NULL ? key_filter_continue(pool, source) : key_filter_create(pool);

	for (int i = 0; source != NULL && i < parquet_row_group_count(source); i++)
		parquet_splice_row_group(writer, i, &(RowGroupEdit){.columns = &(ColumnEdit){0}});
	if (stored->count > 0)
		parquet_write_row_group(writer, stored, stored->count);
	if (added != NULL)
	{
		key_filter_add(filter, added);
		key_filter_store(filter, writer);
	}
	parquet_writer_finish(writer);
	output_finish(file);
	return (BaseFile){pool, parquet_open(pool, storage_open(pool, path))};
}

static void
verify_file(void *arg)
{
	BaseFile *file = arg;

	key_filter_verify(file->pool, file->reader, "file");
}

static const char *
footer_text(BaseFile file, const char *key)
{
	Slice value;

	if (!parquet_key_value(file.pool, file.reader, key, &value))
		return NULL;
	return pool_strndup(file.pool, value.data, value.size);
}

static BloomFilter
filter_of(BaseFile file)
{
	BloomFilter filter;

	assert_true(
		bloom_parse(file.pool, slice_of_text(footer_text(file, FOOTER_FILTER)), true, &filter));
	return filter;
}

/* Of 20,000 absent keys. */
static uint32_t
false_positives(BaseFile file)
{
	BloomFilter filter = filter_of(file);
	Vector absent = numbered_keys(file.pool, 1000000000, 20000);
	uint32_t count = 0;

	for (uint32_t i = 0; i < absent.count; i++)
		count += bloom_may_contain(&filter, vector_value(&absent, i));
	return count;
}

static void
assert_filter_is_reproduced(BaseFile file)
{
	BloomFilter filter = filter_of(file);
	BloomRow *row = &filter.rows[0];
	Vector keys = vector_new(file.pool, 0);

	chunk_read_page(chunk_open(file.pool, file.reader, 0, META_RECORD_KEY), 0, &keys);
	memset(row->bits, 0, (row->bit_count + 7) / 8);
	for (uint32_t i = 0; i < keys.count; i++)
		bloom_row_add(row, vector_value(&keys, i));
	assert_true(slice_equal(bloom_format(file.pool, &filter, 60000, keys.count),
							slice_of_text(footer_text(file, FOOTER_FILTER))));
	verify_file(&file);
}

/* Their keys are "1" and the like, and "id:1,name:Alice" and the like. */
static void
test_sparks_filters_are_reproduced_bit_for_bit(void **state)
{
	static const char *const samples[][2] = {
		{"cow/v6_nonpartitioned", ""},
		{"cow/v8_complexkeygen_hivestyle", "byteField=10/shortField=300"},
		{"cow/v8_complexkeygen_hivestyle", "byteField=20/shortField=100"}};

	for (size_t s = 0; s < COUNT_OF(samples); s++)
	{
		const char *folder =
			pool_printf(*state, "%s/%s", sample_table(*state, samples[s][0]), samples[s][1]);
		FolderListing listing = storage_list(*state, folder);

		/* Base files sort after the names that start with a dot. */
		const char *path =
			pool_printf(*state, "%s/%s", folder, listing.entries[listing.count - 1].name);

		assert_filter_is_reproduced(
			(BaseFile){*state, parquet_open(*state, storage_open(*state, path))});
	}
}

static void
test_a_new_filter_fits_its_keys(void **state)
{
	static const uint32_t counts[] = {1000, 70000, 100000};

	for (size_t i = 0; i < COUNT_OF(counts); i++)
	{
		Vector keys = numbered_keys(*state, 0, counts[i]);
		BaseFile file = write_file(*state, NULL, &keys, &keys);

		verify_file(&file);
		assert_in_range(filter_of(file).rows[0].bit_count, 10 * counts[i], 12 * counts[i]);
		assert_in_range(false_positives(file), 100, 300);
	}
}

static void
test_millions_of_keys_take_a_second_row(void **state)
{
	Vector all = numbered_keys(*state, 0, 4200000);
	Vector some = vector_new(*state, 0);

	vector_append_range(&some, &all, 0, 1000);
	vector_append_range(&some, &all, 4120000, 80000);

	BaseFile file = write_file(*state, NULL, &some, &all);

	verify_file(&file);
	assert_int_equal(filter_of(file).row_count, 2);
	assert_in_range(false_positives(file), 200, 600);
}

static void
test_appending_keeps_the_filter_useful_and_seldom_rebuilds_it(void **state)
{
	Vector keys = numbered_keys(*state, 0, 2000);
	BaseFile file = write_file(*state, NULL, &keys, NULL);
	uint32_t size = 0;
	int rebuilds = 0;

	for (uint32_t count = 2000; count < 8000; count += keys.count)
	{
		keys = numbered_keys(*state, count, 200);
		file = write_file(*state, file.reader, &keys, &keys);
		verify_file(&file);
		assert_in_range(false_positives(file), 0, 460);
		rebuilds += filter_of(file).rows[0].bit_count != size;
		size = filter_of(file).rows[0].bit_count;
		assert_in_range(size, 8 * count, 15 * (count + keys.count));
	}
	assert_in_range(rebuilds, 3, 6);
	assert_string_equal(footer_text(file, "hoodie_min_record_key"), "0");
	assert_string_equal(footer_text(file, "hoodie_max_record_key"), "999");
}

static void
test_the_range_is_in_javas_order(void **state)
{
	Vector keys = vector_new(*state, 0);
	BaseFile empty = write_file(*state, NULL, &keys, &keys);

	assert_null(footer_text(empty, "hoodie_min_record_key"));
	vector_append(&keys, slice_of_text("\uFF21"));
	vector_append(&keys, slice_of_text("😀"));
	vector_append(&keys, slice_of_text("é"));

	BaseFile file = write_file(*state, empty.reader, &keys, &keys);

	assert_string_equal(footer_text(file, "hoodie_min_record_key"), "é");
	assert_string_equal(footer_text(file, "hoodie_max_record_key"), "\uFF21");
}

static void
test_a_footer_that_leaves_out_a_key_is_damage(void **state)
{
	Vector stored = numbered_keys(*state, 1, 3);
	Vector added = numbered_keys(*state, 1, 1);
	BaseFile file = write_file(*state, NULL, &stored, &added);

	expect_failure(SQLSTATE_DATA_CORRUPTED, "range leaves out record key \"2\"", verify_file,
				   &file);
	vector_append(&added, slice_of_text("3"));
	file = write_file(*state, NULL, &stored, &added);
	expect_failure(SQLSTATE_DATA_CORRUPTED, "filter leaves out record key \"2\"", verify_file,
				   &file);

	Slice text = slice_of_text(footer_text(file, FOOTER_FILTER));
	BloomFilter filter;

	for (size_t size = 0; size + 3 < text.size; size++)
		assert_false(bloom_parse(*state, slice_of(text.data, size), true, &filter));
}

static uint32_t
count_admitted(const KeyFooter *footer, Vector keys)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < keys.count; i++)
		count += key_footer_may_contain(footer, vector_value(&keys, i));
	return count;
}

static void
test_a_footer_rules_keys_out_with_what_it_has_room_for(void **state)
{
	Vector keys = numbered_keys(*state, 1000, 1000);
	Vector within_range = numbered_keys(*state, 10000, 9000);
	Vector beyond_range = numbered_keys(*state, 2000, 1000);
	BaseFile file = write_file(*state, NULL, &keys, &keys);
	size_t size = strlen(footer_text(file, FOOTER_FILTER));
	size_t room = 2 * size - 1;
	KeyFooter *whole = key_footer_read(*state, file.reader, &room);
	const KeyFooter *range_only = key_footer_read(*state, file.reader, &room);
	const KeyFooter *none =
		key_footer_read(*state, write_file(*state, NULL, &keys, NULL).reader, &room);

	assert_int_equal(count_admitted(whole, keys), keys.count);
	assert_in_range(count_admitted(whole, within_range), 0, 200);
	assert_int_equal(count_admitted(range_only, within_range), within_range.count);
	assert_int_equal(count_admitted(range_only, beyond_range), 0);
	assert_int_equal(count_admitted(none, beyond_range), beyond_range.count);
	key_footer_release(whole, &room);
	assert_int_equal(room, 2 * size - 1);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_sparks_filters_are_reproduced_bit_for_bit),
		POOL_TEST(test_a_new_filter_fits_its_keys),
		POOL_TEST(test_millions_of_keys_take_a_second_row),
		POOL_TEST(test_appending_keeps_the_filter_useful_and_seldom_rebuilds_it),
		POOL_TEST(test_the_range_is_in_javas_order),
		POOL_TEST(test_a_footer_that_leaves_out_a_key_is_damage),
		POOL_TEST(test_a_footer_rules_keys_out_with_what_it_has_room_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

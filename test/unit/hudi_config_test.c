/* Java properties, and the table settings in them. */
#include "unit.h"

#include "hudi/properties.h"
#include "hudi_tables.h"
#include "storage/storage.h"

#define PROPERTIES ".hoodie/hoodie.properties"

typedef struct Table
{
	MemPool *pool;
	const char *location;
} Table;

static void
read_table(void *arg)
{
	Table *table = arg;

	table_config_read(table->pool, table->location);
}

static void
require_writable(void *config)
{
	table_config_require_writable(config, false);
}

static void
test_properties_follow_javas_rules(void **state)
{
	const char *text = "\xef\xbb\xbf"
					   "first=1\r\n"
					   "# a comment does not continue \\\n"
					   "  spaced \t: two words \r"
					   "! hidden=1\n\n"
					   "bare\n"
					   "no_sign value\n"
					   "a\\ b\\=c==d\n"
					   "long=one,\\\r\n    #two\\\\\n"
					   "escapes=\\t\\:\\q\\u00e9\\uD83D\\uDE00\xe9\n"
					   "first=again\\";
	const Property expected[] = {
		{"first", "again"}, {"spaced", "two words "}, {"bare", ""},          {"no_sign", "value"},
		{"a b=c", "=d"},    {"long", "one,#two\\"},   {"escapes", "\t:qé😀é"}};
	Properties properties;

	assert_true(properties_parse(*state, slice_of_text(text), &properties));
	assert_int_equal(properties.count, COUNT_OF(expected) + 1);
	for (size_t i = 0; i < COUNT_OF(expected); i++)
		assert_string_equal(properties_get(&properties, expected[i].key), expected[i].value);
	assert_false(properties_parse(*state, slice_of_text("a=\\u12"), &properties));
	assert_false(properties_parse(*state, slice_of_text("a=\\u12zz"), &properties));
}

static void
test_properties_are_written_as_java_writes_them(void **state)
{
	ByteBuf text = buf_new(*state);

	properties_append(&text, "k", " a b:=#!\\é😀");
	assert_string_equal(buf_text(&text), "k=\\ a b\\:\\=\\#\\!\\\\\\u00E9\\uD83D\\uDE00\n");
}

static void
test_any_text_parses_safely_and_what_parses_can_be_written(void **state)
{
	static const char alphabet[] = "\\\\\\u00D8=: \r\n#\xe9";
	UnitRandom random = {.state = 1};

	for (int round = 0; round < 5000; round++, pool_reset(*state))
	{
		size_t size = unit_random_below(&random, 16);
		char *text = pool_alloc(*state, size);
		ByteBuf written = buf_new(*state);
		Properties first;
		Properties second;

		for (size_t i = 0; i < size; i++)
			text[i] = alphabet[unit_random_below(&random, strlen(alphabet))];
		if (!properties_parse(*state, slice_of(text, size), &first) || first.count == 0)
			continue;
		properties_append(&written, "k", first.entries[0].value);
		assert_true(properties_parse(*state, buf_slice(&written), &second));
		assert_string_equal(properties_get(&second, "k"), first.entries[0].value);
	}
}

static void
test_a_table_of_sparks(void **state)
{
	TableConfig *config = table_config_read(
		*state, sample_table(*state, "cow/v6_simplekeygen_hivestyle_no_metafields"));

	assert_string_equal(config->name, "v6_simplekeygen_hivestyle_no_metafields");
	assert_string_equal(config->key_fields.names[0], "id");
	assert_string_equal(config->partition_fields.names[0], "byteField");
	assert_string_equal(config->ordering_fields.names[0], "longField");
	assert_int_equal(config->key_generator, KEYGEN_SIMPLE);
	assert_true(config->hive_style_partitions);
	assert_false(config->url_encode_partitions || config->key_is_global || config->utc_timeline ||
				 config->created_by_us);
	assert_false(config->populate_meta_fields);

	assert_int_equal(table_config_read(*state, sample_table(*state, "cow/v8_empty"))->version, 8);
	assert_true(table_config_read(*state, sample_table(*state, "mor/v6_empty"))->merge_on_read);
}

static void
test_a_table_of_ours_reads_back(void **state)
{
	TableConfig *config = new_table(*state, (TableConfig){.name = "été: 2026",
														  .key_fields = NAMES("id"),
														  .partition_fields = NAMES("city", "day"),
														  .ordering_fields = NAMES("ts", "day"),
														  .key_is_global = true});
	const char *text = file_text(*state, config->location, PROPERTIES);

	assert_string_equal(config->name, "été: 2026");
	assert_string_equal(config->partition_fields.names[1], "day");
	assert_string_equal(config->ordering_fields.names[1], "day");
	assert_true(config->key_is_global && config->utc_timeline && config->created_by_us &&
				config->hive_style_partitions && config->url_encode_partitions);
	assert_int_equal(schema_parse(*state, config->create_schema, "")->count, META_COLUMN_COUNT + 4);
	table_config_require_writable(config, false);
	assert_non_null(strstr(text, "\nhoodie.table.precombine.field=ts\n"));
	assert_non_null(strstr(text, ".DefaultHoodieRecordPayload\n"));
	assert_non_null(strstr(text, ".ComplexKeyGenerator\n"));

	config = new_table(*state, (TableConfig){.partition_fields = NAMES("city")});
	assert_int_equal(config->key_generator, KEYGEN_SIMPLE);
	assert_false(config->key_is_global);
	config = new_table(*state, (TableConfig){.key_fields = NAMES("id", "city")});
	assert_int_equal(config->key_generator, KEYGEN_NON_PARTITIONED);
	assert_true(config->key_is_global);
}

static void
create_again(void *config)
{
	table_config_create(config, &(TableSchema){.avro = "{}"});
}

static void
test_creating_needs_an_empty_folder(void **state)
{
	TableConfig *config = new_table(*state, (TableConfig){0});

	expect_failure(SQLSTATE_DUPLICATE_FILE, "not empty", create_again, config);
	assert_true(table_config_exists(config->location));
	config->location = unit_temp_folder(*state);
	put_file(*state, config->location, "notes", "");
	expect_failure(SQLSTATE_DUPLICATE_FILE, "not empty", create_again, config);
	assert_false(table_config_exists(config->location));
}

/* The checksum is Spark's for this name. */
#define FOREIGN_TABLE                                                                              \
	"hoodie.database.name=default\nhoodie.table.name=v6_empty\nhoodie.table.version=6\n"           \
	"hoodie.table.recordkey.fields=id\nhoodie.table.partition.fields=city\n"                       \
	"hoodie.table.keygenerator.class=org.apache.hudi.keygen.SimpleKeyGenerator\n"                  \
	"hoodie.table.checksum=1980710965\n"

static void
test_the_backup_stands_in_for_a_missing_or_torn_file(void **state)
{
	static const char *const torn[] = {"", "hoodie.table.name=half\nhoodie.table.version=6\n",
									   FOREIGN_TABLE "hoodie.table.name=other\n"};
	Table table = {*state, unit_temp_folder(*state)};

	expect_failure(SQLSTATE_UNDEFINED_FILE, "no Hudi table", read_table, &table);
	put_file(*state, table.location, PROPERTIES ".backup", FOREIGN_TABLE);
	assert_true(table_config_exists(table.location));
	assert_string_equal(table_config_read(*state, table.location)->name, "v6_empty");
	for (size_t i = 0; i < COUNT_OF(torn); i++)
	{
		put_file(*state, table.location, PROPERTIES, torn[i]);
		assert_string_equal(table_config_read(*state, table.location)->name, "v6_empty");
	}
	storage_remove(pool_printf(*state, "%s/" PROPERTIES ".backup", table.location));
	expect_failure(SQLSTATE_DATA_CORRUPTED, "checksum", read_table, &table);
}

static void
test_what_is_not_supported_is_refused_by_name(void **state)
{
	static const Property unreadable[] = {{"hoodie.table.version=5", "version 5"},
										  {"hoodie.table.base.file.format=ORC", "ORC"},
										  {"hoodie.bootstrap.base.path=/elsewhere", "bootstrap"}};
	static const Property unwritable[] = {
		{"hoodie.table.metadata.partitions=files", "metadata table"},
		{"hoodie.table.metadata.partitions.inflight=files", "metadata table"},
		{"hoodie.table.cdc.enabled=true", "CDC"},
		{"hoodie.index.type=BUCKET", "bucket index"},
		{"hoodie.table.keygenerator.class=", "key generator"},
		{"hoodie.table.keygenerator.class=com.example.SimpleKeyGenerator", "key generator"},
		{"hoodie.table.partition.fields=a,b", "key generator"}};
	Table table = {*state, unit_temp_folder(*state)};

	put_file(*state, table.location, PROPERTIES, FOREIGN_TABLE "hoodie.table.metadata.partitions=");
	table_config_require_writable(table_config_read(*state, table.location), false);
	for (size_t i = 0; i < COUNT_OF(unreadable); i++)
	{
		put_file(*state, table.location, PROPERTIES,
				 pool_printf(*state, FOREIGN_TABLE "%s", unreadable[i].key));
		expect_failure(SQLSTATE_NOT_SUPPORTED, unreadable[i].value, read_table, &table);
	}
	for (size_t i = 0; i < COUNT_OF(unwritable); i++)
	{
		put_file(*state, table.location, PROPERTIES,
				 pool_printf(*state, FOREIGN_TABLE "%s", unwritable[i].key));
		expect_failure(SQLSTATE_NOT_SUPPORTED, unwritable[i].value, require_writable,
					   table_config_read(*state, table.location));
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_properties_follow_javas_rules),
		POOL_TEST(test_properties_are_written_as_java_writes_them),
		POOL_TEST(test_any_text_parses_safely_and_what_parses_can_be_written),
		POOL_TEST(test_a_table_of_sparks),
		POOL_TEST(test_a_table_of_ours_reads_back),
		POOL_TEST(test_creating_needs_an_empty_folder),
		POOL_TEST(test_the_backup_stands_in_for_a_missing_or_torn_file),
		POOL_TEST(test_what_is_not_supported_is_refused_by_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Java properties, and the table settings in them. */
#include "unit.h"

#include "hudi/config/properties.h"
#include "hudi/metadata/membership.h"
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
	table_config_require_writable(config, METADATA_KEEP);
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
	const TableConfig *config = table_config_read(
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
	table_config_require_writable(config, METADATA_KEEP);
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
	static const Property unreadable[] = {
		{"hoodie.table.version=5", "version 5"},
		{"hoodie.table.version=7", "version 7"},
		{"hoodie.table.version=10", "version 10"},
		{"hoodie.timeline.layout.version=2", "layout version 2"},
		{"hoodie.table.format=iceberg", "iceberg"},
		{"hoodie.archivelog.folder=../elsewhere", "elsewhere"},
		{"hoodie.table.type=MERGE_ON_READ\nhoodie.compaction.payload.class=a.Mine",
		 "payload class a.Mine"},
		{"hoodie.table.base.file.format=LANCE", "LANCE"},
		{"hoodie.table.base.file.format=ORC", "ORC"},
		{"hoodie.bootstrap.base.path=/elsewhere", "bootstrap"}};
	static const Property unwritable[] = {
		{"hoodie.table.metadata.partitions=files,expr_index_a", "stale: expr_index_a"},
		{"hoodie.table.metadata.partitions.inflight=files", "metadata table"},
		{"hoodie.table.cdc.enabled=true\nhoodie.table.cdc.supplemental.logging.mode=all",
		 "logging.mode"},
		{"hoodie.datasource.write.drop.partition.columns=TRUE", "partition columns"},
		{"hoodie.index.type=BUCKET", "number of buckets"},
		{"hoodie.index.bucket.engine=CONSISTENT_HASHING", "consistent-hash"},
		{"hoodie.bucket.index.partition.expressions=.*,4", "partition-level"},
		{"hoodie.table.keygenerator.class=", "key generator"},
		{"hoodie.table.keygenerator.class=com.example.SimpleKeyGenerator", "com.example"},
		{"hoodie.table.partition.fields=a,b", "key generator"}};
	Table table = {*state, unit_temp_folder(*state)};

	put_file(*state, table.location, PROPERTIES, FOREIGN_TABLE "hoodie.table.metadata.partitions=");
	table_config_require_writable(table_config_read(*state, table.location), METADATA_KEEP);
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
					   config_to_change(*state, table.location));
	}
}

static void
test_a_slip_that_hudi_would_take_literally_is_named(void **state)
{
	static const Property slips[] = {
		{"hoodie.populate.meta.fields=true ", "\"true \", which ends in a blank"},
		{"hoodie.table.cdc.enabled=yes", "neither true nor false"},
		{"HOODIE.TABLE.TYPE=MERGE_ON_READ", "must be spelled hoodie.table.type"},
		{"hoodie.table.version=8\nhoodie.timeline.history.path=History", "named \"history\""}};
	Table table = {*state, unit_temp_folder(*state)};

	put_file(*state, table.location, ".hoodie/timeline/history/_version_", "1");
	for (size_t i = 0; i < COUNT_OF(slips); i++)
	{
		put_file(*state, table.location, PROPERTIES,
				 pool_printf(*state, FOREIGN_TABLE "%s", slips[i].key));
		expect_failure(SQLSTATE_DATA_CORRUPTED, slips[i].value, read_table, &table);
	}

	/* Blanks belong to a marker or a delimiter, and mean nothing in a list or an unknown key. */
	put_file(*state, table.location, PROPERTIES,
			 FOREIGN_TABLE "hoodie.table.recordkey.fields=id \nnote=a \n"
						   "hoodie.table.keygenerator.class=TIMESTAMP\n"
						   "hoodie.keygen.timebased.input.dateformat.list.delimiter.regex=; \n"
						   "hoodie.payload.delete.field=op\nhoodie.payload.delete.marker=D \n");

	const TableConfig *config = table_config_read(*state, table.location);

	assert_string_equal(config->key_fields.names[0], "id");
	assert_string_equal(config->time.delimiter, "; ");
	assert_string_equal(config->delete_marker, "D ");
}

static TableConfig *
config_with(MemPool *pool, const char *lines)
{
	const char *location = unit_temp_folder(pool);

	put_file(pool, location, PROPERTIES, pool_printf(pool, FOREIGN_TABLE "%s\n", lines));
	return config_to_change(pool, location);
}

#define ORDERED "hoodie.table.precombine.field=ts\n"
#define VERSION_9 "hoodie.table.version=9\nhoodie.table.ordering.fields=ts,seq\n"
#define PAYLOAD "hoodie.compaction.payload.class=org.apache.hudi.common.model."
#define OLD_STRATEGY "hoodie.compaction.record.merger.strategy="
#define MODE "hoodie.record.merge.mode="

static void
test_the_merge_mode_of_each_version(void **state)
{
	static const struct
	{
		const char *lines;
		MergeMode mode;
	} cases[] = {
		{"", MERGE_BY_COMMIT_TIME},
		{ORDERED, MERGE_BY_EVENT_TIME},
		{PAYLOAD "DefaultHoodieRecordPayload", MERGE_BY_COMMIT_TIME},
		{ORDERED PAYLOAD "EventTimeAvroPayload", MERGE_BY_EVENT_TIME},
		{ORDERED OLD_STRATEGY "eeb8d96f-b1e4-49fd-bbf8-28ac514178e5\n" PAYLOAD
							  "OverwriteWithLatestAvroPayload",
		 MERGE_BY_COMMIT_TIME},
		{ORDERED OLD_STRATEGY "mine\n" PAYLOAD "DefaultHoodieRecordPayload", MERGE_CUSTOM},
		{ORDERED PAYLOAD "PartialUpdateAvroPayload", MERGE_CUSTOM},
		{VERSION_9 MODE "COMMIT_TIME_ORDERING", MERGE_BY_COMMIT_TIME},
		{VERSION_9 MODE "EVENT_TIME_ORDERING", MERGE_BY_EVENT_TIME},
		{VERSION_9 MODE "EVENT_TIME_ORDERING\nhoodie.table.partial.update.mode=IGNORE_DEFAULTS",
		 MERGE_CUSTOM},
		{VERSION_9 MODE "CUSTOM", MERGE_CUSTOM},
	};
	const TableConfig *dms = config_with(*state, ORDERED PAYLOAD "AWSDmsAvroPayload");

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_int_equal(config_with(*state, cases[i].lines)->merge_mode, cases[i].mode);
	assert_string_equal(config_with(*state, VERSION_9)->ordering_fields.names[1], "seq");
	assert_int_equal(dms->merge_mode, MERGE_BY_COMMIT_TIME);
	assert_string_equal(dms->delete_field, "Op");
	assert_string_equal(dms->delete_marker, "D");
}

static void
test_declared_settings_join_those_from_creation(void **state)
{
	TableConfig *config =
		new_table(*state, (TableConfig){.version = 8,
										.key_fields = NAMES("id"),
										.partition_fields = NAMES("city", "day"),
										.partition_grains = (TimeGrain[]){GRAIN_NONE, GRAIN_DAY},
										.ordering_fields = NAMES("ts", "day")});

	config->key_is_global = true;
	config->index = (IndexChoice){INDEX_BUCKET, 4, NAMES("id"), false};
	table_config_declare(config);
	config = config_to_change(*state, config->location);
	assert_true(config->key_is_global && config->created_by_us);
	assert_int_equal(config->index.buckets, 4);
	assert_int_equal(config->ordering_fields.count, 2);
	assert_int_equal(partition_grain(config, 1), GRAIN_DAY);

	Table table = {*state, config->location};

	put_file(*state, table.location, ".hoodie/hudi_fdw.properties", "format.version=2");
	expect_failure(SQLSTATE_NOT_SUPPORTED, "format version 2", read_table, &table);
	put_file(*state, table.location, ".hoodie/hudi_fdw.properties", "key.scope=glo");
	expect_failure(SQLSTATE_DATA_CORRUPTED, "hudi_fdw.properties", read_table, &table);
}

static void
test_dropping_the_metadata_table_keeps_other_properties(void **state)
{
	static const char *const gone[] = {"metadata/files/x", ".index_defs/index.json",
									   ".hoodie.properties.crc", ".hoodie.properties.backup.crc"};
	TableConfig *config =
		config_with(*state, "hoodie.table.metadata.partitions=files\nodd\\ key=\\u00E9\\:");
	const char *folder = config->timeline_folder;

	/* As if another engine had died while it replaced the file. */
	storage_rename(pool_printf(*state, "%s/hoodie.properties", folder),
				   pool_printf(*state, "%s/hoodie.properties.backup", folder));
	for (size_t i = 0; i < COUNT_OF(gone); i++)
		put_file(*state, folder, gone[i], "");
	table_config_require_writable(config, METADATA_DROP);
	(void) metadata_table_drop(*state, config);
	assert_int_equal(storage_list(*state, folder).count, 1);
	assert_false(table_config_read(*state, config->location)->has_metadata_table);
	assert_non_null(
		strstr(file_text(*state, config->location, PROPERTIES), "\nodd\\ key=\\u00E9\\:\n"));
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
		POOL_TEST(test_a_slip_that_hudi_would_take_literally_is_named),
		POOL_TEST(test_the_merge_mode_of_each_version),
		POOL_TEST(test_declared_settings_join_those_from_creation),
		POOL_TEST(test_dropping_the_metadata_table_keeps_other_properties),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The JSON that Hudi keeps: Avro schemas and commit metadata. */
#include "unit.h"

#include "hudi/commit_metadata.h"
#include "base/json.h"
#include "hudi_tables.h"
#include "parquet/reader.h"

#define OVERWRITTEN_TABLE "cow/v6_simplekeygen_nonhivestyle_overwritetable"
#define OVERWRITE_FILE ".hoodie/20240707001303088.replacecommit"

typedef struct Input
{
	MemPool *pool;
	const char *text;
} Input;

static CommitMetadata *
parse_text(MemPool *pool, const char *text)
{
	return commit_metadata_parse(pool, slice_of_text(text), "the.commit");
}

static void
parse_commit(void *arg)
{
	parse_text(((Input *) arg)->pool, ((Input *) arg)->text);
}

static void
parse_schema(void *arg)
{
	schema_parse(((Input *) arg)->pool, ((Input *) arg)->text, "the.commit");
}

static void
create_with_column(void *arg)
{
	Input *input = arg;
	const Field fields[] = {{"id", {.kind = KIND_INT32}, true},
							{input->text, {.kind = KIND_INT32}, true}};

	schema_create(input->pool, "t", fields, 2);
}

/* Lets JSON be written here with single quotes. */
static const char *
requote(MemPool *pool, const char *text)
{
	char *json = pool_strdup(pool, text);

	for (char *quote = json; (quote = strchr(quote, '\'')) != NULL;)
		*quote = '"';
	return json;
}

static void
test_schemas_are_spelled_as_spark_spells_them(void **state)
{
	const char *table = sample_table(*state, OVERWRITTEN_TABLE);
	CommitMetadata *commit = parse_text(*state, file_text(*state, table, OVERWRITE_FILE));
	const char *avro = commit_extra(commit, "schema");
	TableSchema *parsed = schema_parse(*state, avro, "");
	ParquetReader *file = parquet_open(
		*state, storage_open(*state, pool_printf(*state, "%s/%s", table, commit->stats[0].path)));
	Slice in_footer;

	assert_true(parquet_key_value(file, "parquet.avro.schema", &in_footer));
	assert_true(slice_equal(in_footer, slice_of_text(parsed->avro_with_meta)));
	assert_string_equal(parsed->avro, avro);
	for (int i = 0; i < schema_find(parsed, "arrayfield"); i++)
		assert_true(value_type_equal(parsed->fields[i].type, parquet_field(file, i)->type));

	TableSchema *created =
		schema_create(*state, strrchr(table, '/') + 1, parsed->fields + META_COLUMN_COUNT,
					  parsed->count - META_COLUMN_COUNT);

	assert_string_equal(created->record_name, parsed->record_name);
	assert_string_equal(created->avro, avro);
}

static void
test_every_type_survives_its_avro_form(void **state)
{
	Field fields[2 * KIND_TIME];

	for (int i = 0; i < 2 * KIND_TIME; i++)
	{
		ValueType type = {.kind = (ValueKind) (i / 2)};

		if (type.kind == KIND_DECIMAL)
			type = decimal_type(i % 2 == 0 ? 1 : 38, (uint8_t) (i % 2));
		fields[i] = (Field){pool_printf(*state, "c%d", i), type, i % 2 == 0};
	}

	TableSchema *schema = schema_create(*state, "1 é", fields, COUNT_OF(fields));

	assert_string_equal(schema->record_name, "hoodie.______._______record");
	assert_int_equal(schema_parse(*state, schema->avro_with_meta, "")->count, schema->count);
	for (int i = 0; i < 2 * KIND_TIME; i++)
	{
		const Field *field = &schema->fields[META_COLUMN_COUNT + i];

		assert_true(value_type_equal(field->type, fields[i].type));
		assert_int_equal(field->nullable, fields[i].nullable);
	}
}

static void
test_unsupported_types_are_carried_along(void **state)
{
	static const char *const types[] = {
		"['null','int','string']",
		"{'type':'array','items':['int','string']}",
		"{'type':'record','name':'n','fields':[]}",
		"{'type':'record','name':'n','fields':[{'name':'next','type':['null','n']}]}",
		"{'type':'record','name':'n','logicalType':'variant','fields':[{'name':'v','type':'bytes'}]"
		"}",
		"{'type':'fixed','name':'n','size':3,'logicalType':'decimal','precision':261,'scale':2}",

		"'a.named.Type'",
		"7"};

	for (size_t i = 0; i < COUNT_OF(types); i++)
	{
		const char *avro =
			requote(*state, pool_printf(*state, "{'name':'r', 'fields':[{'name':'c','type':%s}]}",
										types[i]));
		TableSchema *schema = schema_parse(*state, avro, "");

		assert_int_equal(schema->fields[META_COLUMN_COUNT].type.kind, KIND_OTHER);
		assert_string_equal(schema->avro, avro);
	}
}

static void
test_bad_schemas_are_refused(void **state)
{
	static const char *const malformed[] = {"",
											"'int'",
											"{'name':'r'}",
											"{'fields':[]}",
											"{'name':'r','fields':[3]}",
											"{'name':'r','fields':[{'name':'c'}]}"};
	static const ExtraEntry names[] = {{"1st", "42602"}, {"a b", "42602"},
									   {"é", "42602"},   {"", "42602"},
									   {"ID", "42701"},  {"_HOODIE_file_name", "42701"}};

	for (size_t i = 0; i < COUNT_OF(malformed); i++)
		expect_failure(SQLSTATE_DATA_CORRUPTED, "the.commit", parse_schema,
					   (&(Input){*state, requote(*state, malformed[i])}));
	for (size_t i = 0; i < COUNT_OF(names); i++)
		expect_failure(names[i].value, names[i].key, create_with_column,
					   (&(Input){*state, names[i].key}));
}

static void
test_a_commit_is_written_as_spark_writes_it(void **state)
{
	const char *text = file_text(*state, sample_table(*state, OVERWRITTEN_TABLE), OVERWRITE_FILE);
	CommitMetadata *commit = parse_text(*state, text);
	Slice ours = commit_metadata_format(*state, commit, ACTION_REPLACE_COMMIT);
	char *sparks = pool_strdup(*state, text);

	assert_int_equal(commit->stats[0].bytes, 441392);
	assert_string_equal(commit->stats[0].previous.text, "");
	assert_int_equal(commit->replaced_count, 3);

	/* All but the time that it took. */
	memcpy(strstr(sparks, "\"totalCreateTime\" : 83") + strlen("\"totalCreateTime\" : "), " 0", 2);
	assert_true(json_object_equal(jsonc_parse(*state, ours, ""),
								  jsonc_parse(*state, slice_of_text(sparks), "")));
}

static void
test_a_commit_reads_back(void **state)
{
	WriteStat stat = {"a=\"é\"", "id", "a=\"é\"/..f", {"20260101000000001"}, 1ULL << 40, 2, 3,
					  4,         5};
	CommitMetadata written = {.operation = "UPSERT", .stats = &stat, .stat_count = 1};

	commit_add_extra(*state, &written, "schema", "");
	commit_add_extra(*state, &written, "note", "x\ny");

	const char *text = (const char *) commit_metadata_format(*state, &written, ACTION_COMMIT).data;
	CommitMetadata *read = parse_text(*state, pool_printf(*state, "%s\n", text));
	const WriteStat *back = &read->stats[0];

	assert_null(strstr(text, "partitionToReplaceFileIds"));
	assert_string_equal(read->operation, "UPSERT");
	assert_null(commit_extra(read, "schema"));
	assert_string_equal(commit_extra(read, "note"), "x\ny");
	assert_string_equal(back->partition, stat.partition);
	assert_string_equal(back->path, stat.path);
	assert_string_equal(back->previous.text, stat.previous.text);
	assert_true(back->rows == stat.rows && back->inserts == 2 && back->updates == 3 &&
				back->deletes == 4 && back->bytes == 5);
	for (size_t size = 0; size < strlen(text); size++)
		expect_failure(SQLSTATE_DATA_CORRUPTED, "the.commit", parse_commit,
					   (&(Input){*state, pool_strndup(*state, text, size)}));
}

static void
test_bad_commits_are_refused(void **state)
{
	static const char *const stats[] = {"{'':[{'fileId':'f','path':'../f'}]}",
										"{'':[{'fileId':'f','path':'a/../../f'}]}",
										"{'':[{'fileId':'f','path':'/etc/passwd'}]}",
										"{'':[{'fileId':'f','path':'f\\u0000x'}]}",
										"{'..':[{'fileId':'f','path':'f'}]}",
										"{'':[{'fileId':'../f','path':'f'}]}",
										"{'':[{'fileId':'f','path':'f','numWrites':-1}]}",
										"{'':[{'fileId':'f','path':'f','numWrites':'1'}]}",
										"{'':[{'fileId':'f'}]}",
										"{'':[null]}",
										"{'':{}}",
										"null",
										"{}}{"};
	Input evolved = {*state, requote(*state, "{'partitionToWriteStats':{},"
											 "'extraMetadata':{'latest_schema':'{}'}}")};

	for (size_t i = 0; i < COUNT_OF(stats); i++)
	{
		const char *text = pool_printf(*state, "{'partitionToWriteStats':%s}", stats[i]);

		expect_failure(SQLSTATE_DATA_CORRUPTED, "the.commit", parse_commit,
					   (&(Input){*state, requote(*state, text)}));
	}
	expect_failure(SQLSTATE_NOT_SUPPORTED, "schema-on-read", parse_commit, &evolved);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_schemas_are_spelled_as_spark_spells_them),
		POOL_TEST(test_every_type_survives_its_avro_form),
		POOL_TEST(test_unsupported_types_are_carried_along),
		POOL_TEST(test_bad_schemas_are_refused),
		POOL_TEST(test_a_commit_is_written_as_spark_writes_it),
		POOL_TEST(test_a_commit_reads_back),
		POOL_TEST(test_bad_commits_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

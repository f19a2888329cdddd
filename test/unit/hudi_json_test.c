/* The JSON that Hudi keeps: Avro schemas and commit metadata. */
#include "unit.h"

#include "base/json.h"
#include "hudi/timeline/commit_metadata.h"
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

	assert_true(parquet_key_value(*state, file, "parquet.avro.schema", &in_footer));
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
		"{'type':'record','name':'n','logicalType':'variant','fields':[{'name':'v','type':'int'}]}",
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

static TableSchema *
parse_fields(MemPool *pool, const char *fields)
{
	return schema_parse(
		pool,
		requote(pool, pool_printf(pool, "{'name':'r','namespace':'n','fields':[%s]}", fields)), "");
}

static void
require_writable(void *schema)
{
	schema_require_writable(schema);
}

static void
test_types_of_other_writers_are_read(void **state)
{
	static const struct
	{
		const char *avro;
		const char *name;
		const char *unwritable;
	} types[] = {
		{"['int','null']", "int", NULL},
		{"{'type':'string','logicalType':'uuid'}", "string", NULL},
		{"{'type':'int','logicalType':'time-millis'}", "time-millis", NULL},
		{"{'type':'long','logicalType':'time-micros'}", "time-micros", NULL},
		{"{'type':'long','logicalType':'local-timestamp-millis'}", "local-timestamp-millis", NULL},
		{"{'type':'long','logicalType':'timestamp-nanos'}", "long", NULL},
		{"{'type':'map','values':{'type':'array','items':['null','long']}}",
		 "map<string, array<long>>", NULL},
		{"{'type':'array','items':{'type':'enum','name':'e','symbols':['A']}}", "array<string>",
		 "enum"},
		{"{'type':'fixed','name':'f','size':4}", "bytes", "fixed"},
		{"{'type':'bytes','logicalType':'decimal','precision':5}", "decimal(5,0)", "in bytes"},
		{"{'type':'fixed','name':'f','size':16,'logicalType':'decimal','precision':5,'scale':2}",
		 "decimal(5,2)", "padding"},
	};

	for (size_t i = 0; i < COUNT_OF(types); i++)
	{
		TableSchema *schema =
			parse_fields(*state, pool_printf(*state, "{'name':'c','type':%s}", types[i].avro));

		assert_string_equal(value_type_name(*state, schema->fields[META_COLUMN_COUNT].type),
							types[i].name);
		if (types[i].unwritable != NULL)
			expect_failure(SQLSTATE_NOT_SUPPORTED, types[i].unwritable, require_writable, schema);
		else
			schema_require_writable(schema);
	}
}

static void
drop_first_column(void *arg)
{
	Input *input = arg;

	schema_drop_column(input->pool, parse_fields(input->pool, input->text), META_COLUMN_COUNT);
}

static void
test_named_types_are_found_by_their_namespaces(void **state)
{
	const char *fields =
		"{'name':'a','type':{'type':'record','name':'p','fields':[{'name':'x','type':'int'}]}},"
		"{'name':'b','type':{'type':'record','name':'m.q','fields':["
		"{'name':'inner','type':{'type':'fixed','name':'p','size':1}},"
		"{'name':'near','type':'p'},{'name':'far','type':['null','n.p']}]}},"
		"{'name':'c','type':'p'}";
	const Field *columns = parse_fields(*state, fields)->fields + META_COLUMN_COUNT;

	assert_string_equal(value_type_name(*state, columns[1].type),
						"struct<inner: bytes, near: bytes, far: struct<x: int>>");
	assert_true(value_type_equal(columns[2].type, columns[0].type));
	expect_failure(SQLSTATE_NOT_SUPPORTED, "defines the Avro type of column \"b\"",
				   drop_first_column, (&(Input){*state, fields}));
}

static void
test_a_type_that_doubles_at_each_level_is_given_up(void **state)
{
	const char *type = "{'type':'fixed','name':'t0','size':1}";

	for (int i = 1; i < MAX_NESTING_DEPTH; i++)
		type = pool_printf(*state,
						   "{'type':'record','name':'t%d','fields':[{'name':'a','type':%s},{'name':"
						   "'b','type':'t%d'}]}",
						   i, type, i - 1);

	TableSchema *schema = parse_fields(*state, pool_printf(*state, "{'name':'c','type':%s}", type));

	assert_int_equal(schema->fields[META_COLUMN_COUNT].type.kind, KIND_OTHER);
}

static void
test_a_change_leaves_the_other_fields_as_they_are(void **state)
{
	TableSchema *schema = parse_fields(
		*state, "{'name':'_hoodie_commit_time','type':'string'},{'name':'a','type':'int'},"
				"{'name':'b','type':['int','null'],'doc':'B','default':1},"
				"{'name':'c','type':['int','string'],'doc':'C','default':2}");

	schema = schema_add_column(*state, schema, &(Field){"d", {.kind = KIND_FLOAT}, true});
	schema = schema_drop_column(*state, schema, schema_find(schema, "a"));
	schema = schema_retype_column(*state, schema, schema_find(schema, "b"),
								  (ValueType){.kind = KIND_INT64});
	assert_string_equal(schema->avro,
						parse_fields(*state,
									 "{'name':'_hoodie_commit_time','type':'string'},"
									 "{'name':'b','type':['null','long'],'doc':'B','default':null},"
									 "{'name':'c','type':['int','string'],'doc':'C','default':2},"
									 "{'name':'d','type':['null','float'],'default':null}")
							->avro);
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
	WriteStat stat = {.partition = "a=\"é\"",
					  .file_id = "id",
					  .path = "a=\"é\"/..f",
					  .previous = {"20260101000000001"},
					  .rows = 1ULL << 40,
					  .inserts = 2,
					  .updates = 3,
					  .deletes = 4,
					  .bytes = 5};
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

	for (size_t i = 0; i < COUNT_OF(stats); i++)
	{
		const char *text = pool_printf(*state, "{'partitionToWriteStats':%s}", stats[i]);

		expect_failure(SQLSTATE_DATA_CORRUPTED, "the.commit", parse_commit,
					   (&(Input){*state, requote(*state, text)}));
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_schemas_are_spelled_as_spark_spells_them),
		POOL_TEST(test_every_type_survives_its_avro_form),
		POOL_TEST(test_unsupported_types_are_carried_along),
		POOL_TEST(test_types_of_other_writers_are_read),
		POOL_TEST(test_named_types_are_found_by_their_namespaces),
		POOL_TEST(test_a_type_that_doubles_at_each_level_is_given_up),
		POOL_TEST(test_a_change_leaves_the_other_fields_as_they_are),
		POOL_TEST(test_bad_schemas_are_refused),
		POOL_TEST(test_a_commit_is_written_as_spark_writes_it),
		POOL_TEST(test_a_commit_reads_back),
		POOL_TEST(test_bad_commits_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

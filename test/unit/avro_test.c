/* Avro schemas, values and containers. Expected bytes follow the Avro specification. */
#include "unit.h"

#include <libdeflate.h>
#include <snappy-c.h>

#include "avro/container.h"
#include "avro/json_datum.h"
#include "avro/value.h"
#include "avro/value_write.h"
#include "base/nested.h"
#include "damage.h"
#include "hudi/schema/schema.h"
#include "hudi_tables.h"
#include "storage/storage.h"

#define BYTES(literal) slice_of(literal, sizeof(literal) - 1)
#define SYNC "0123456789abcdef"

static const char *const schema_json =
	"{'type':'record','name':'r','namespace':'a.b','fields':["
	"{'name':'n','type':'long'},"
	"{'name':'s','type':['null','string'],'default':null},"
	"{'name':'e','type':{'type':'enum','name':'suit','symbols':['x','y']},'default':'y'},"
	"{'name':'list','type':{'type':'array','items':['a.b.suit','null']}},"
	"{'name':'map','type':{'type':'map','values':{'type':'fixed','name':'two','size':2}}},"
	"{'name':'d','type':{'type':'bytes','logicalType':'decimal','precision':4,'scale':1}},"
	"{'name':'t','type':{'type':'long','logicalType':'timestamp-millis'},'default':3},"
	"{'name':'inner','type':{'type':'record','name':'i','fields':["
	"{'name':'f','type':'float'},{'name':'b','type':'boolean'},{'name':'t','type':'two'}]}}]}";

static const char *const record_json =
	"{'n':-65,'s':'foo','e':'y','list':['x',null],'map':{'k':'ab'},'d':'A','t':3,"
	"'inner':{'f':1.5,'b':true,'t':'cd'}}";

#define RECORD_BYTES                                                                               \
	"\x81\x01"                                                                                     \
	"\x02\x06"                                                                                     \
	"foo"                                                                                          \
	"\x02"                                                                                         \
	"\x04\x00\x00\x02\x00"                                                                         \
	"\x02\x02"                                                                                     \
	"kab\x00"                                                                                      \
	"\x02"                                                                                         \
	"A"                                                                                            \
	"\x06"                                                                                         \
	"\x00\x00\xc0\x3f\x01"                                                                         \
	"cd"

static const char *
quoted(MemPool *pool, const char *text)
{
	char *copy = pool_strdup(pool, text);

	for (char *at = copy; (at = strchr(at, '\'')) != NULL;)
		*at = '"';
	return copy;
}

static const AvroSchema *
parse(MemPool *pool, const char *text)
{
	return avro_schema_parse(pool, slice_of_text(quoted(pool, text)), "test");
}

/* One bare value, which must fill the bytes. */
static struct json_object *
read_datum(MemPool *pool, const AvroSchema *schema, Slice bytes, const char *source)
{
	struct json_object *values = jsonc_set(jsonc_new_root(pool), "values", json_object_new_array());
	AvroReader reader = avro_reader(bytes, source);
	AvroBudget budget = avro_budget(bytes, source);

	avro_json_read(pool, &reader, schema, values, &budget);
	avro_require_end(&reader);
	return json_object_array_get_idx(values, 0);
}

static void
test_datums_both_ways(void **state)
{
	MemPool *pool = *state;
	const AvroSchema *schema = parse(pool, schema_json);
	struct json_object *record = read_datum(pool, schema, BYTES(RECORD_BYTES), "test");
	ByteBuf written = buf_new(pool);

	assert_string_equal(jsonc_format(pool, record, false), quoted(pool, record_json));
	json_object_object_del(record, "e");
	json_object_object_del(record, "t");
	avro_json_write(schema, record, &written);
	assert_true(slice_equal(buf_slice(&written), BYTES(RECORD_BYTES)));
}

static void
test_extreme_numbers_and_sized_blocks(void **state)
{
	MemPool *pool = *state;
	Slice bytes = BYTES("\x03\x28\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\xfe\xff\xff\xff\xff\xff"
						"\xff\xff\xff\x01\x02\x00\x00");
	struct json_object *list =
		read_datum(pool, parse(pool, "{'type':'array','items':'long'}"), bytes, "test");

	assert_string_equal(jsonc_format(pool, list, false),
						"[-9223372036854775808,9223372036854775807,0]");
}

/* Each column as an item. */
static Slice
read_columns(MemPool *pool, const char *json, Slice bytes)
{
	const AvroSchema *schema = avro_schema_parse(pool, slice_of_text(json), "test");
	const TableSchema *table = schema_parse(pool, json, "test");
	ValueType type = {.kind = KIND_STRUCT,
					  .child_count = (uint16_t) (table->count - META_COLUMN_COUNT),
					  .children = table->fields + META_COLUMN_COUNT};
	AvroReader reader = avro_reader(bytes, "test");
	ByteBuf value = buf_new(pool);

	(void) avro_read_value(&reader, schema, type, &value);
	avro_require_end(&reader);
	return buf_slice(&value);
}

static void
test_values_take_their_forms_in_memory(void **state)
{
	const Slice expected[] = {BYTES("\xbf\xff\xff\xff\xff\xff\xff\xff"),
							  BYTES("foo"),
							  BYTES("y"),
							  BYTES("\1\0\0\0x\xff\xff\xff\xff"),
							  BYTES("\1\0\0\0k\2\0\0\0ab"),
							  BYTES("\0A"),
							  BYTES("\xb8\x0b\0\0\0\0\0\0"),
							  BYTES("\4\0\0\0\0\0\xc0\x3f\1\0\0\0\1\2\0\0\0cd")};
	Slice rest = read_columns(*state, quoted(*state, schema_json), BYTES(RECORD_BYTES));
	Cell item;

	for (size_t i = 0; i < COUNT_OF(expected); i++)
		assert_true(nested_next(&rest, &item) && slice_equal(item.bytes, expected[i]));
}

/* Reads the bytes by one schema, and writes the values by another. */
static Slice
rewritten(MemPool *pool, const char *from, Slice bytes, const char *to)
{
	const TableSchema *table = schema_parse(pool, quoted(pool, from), "test");
	Slice items = read_columns(pool, quoted(pool, from), bytes);
	Cell *cells = POOL_ARRAY(pool, Cell, table->count);
	ByteBuf written = buf_new(pool);

	for (Cell *cell = cells; nested_next(&items, cell);)
		cell++;
	avro_write_record(&written, parse(pool, to), table->fields + META_COLUMN_COUNT, cells);
	return buf_slice(&written);
}

#define ONE_FIELD(type) "{'type':'record','name':'r','fields':[{'name':'x','type':" type "}]}"
#define DECIMAL_IN(type) ONE_FIELD("{" type ",'logicalType':'decimal','precision':4,'scale':1}")
#define OPTIONAL_MILLIS ONE_FIELD("['null',{'type':'int','logicalType':'time-millis'}]")

static void
write_null_as_required(void *pool)
{
	(void) rewritten(pool, OPTIONAL_MILLIS, BYTES("\0"), ONE_FIELD("'int'"));
}

static void
write_unknown_symbol(void *pool)
{
	(void) rewritten(pool, ONE_FIELD("'string'"), BYTES("\2z"),
					 ONE_FIELD("{'type':'enum','name':'e','symbols':['x']}"));
}

static void
test_values_are_written_as_their_schema_says(void **state)
{
	MemPool *pool = *state;
	const char *padded = DECIMAL_IN("'type':'fixed','name':'f','size':4");
	const char *null_last = ONE_FIELD("[{'type':'int','logicalType':'time-millis'},'null']");

	assert_true(slice_equal(rewritten(pool, schema_json, BYTES(RECORD_BYTES), schema_json),
							BYTES(RECORD_BYTES)));
	assert_true(slice_equal(rewritten(pool, DECIMAL_IN("'type':'bytes'"), BYTES("\2\xfe"), padded),
							BYTES("\xff\xff\xff\xfe")));
	assert_true(
		slice_equal(rewritten(pool, padded, BYTES("\0\0\0\x80"), DECIMAL_IN("'type':'bytes'")),
					BYTES("\4\0\x80")));
	assert_true(
		slice_equal(rewritten(pool, OPTIONAL_MILLIS, BYTES("\2\6"), null_last), BYTES("\0\6")));
	assert_true(slice_equal(rewritten(pool, OPTIONAL_MILLIS, BYTES("\0"), null_last), BYTES("\2")));
	expect_failure(SQLSTATE_NULL_KEY, "\"x\" is null", write_null_as_required, pool);
	expect_failure(SQLSTATE_NOT_SUPPORTED, "does not fit", write_unknown_symbol, pool);
}

static Slice
container_of(MemPool *pool, const char *codec)
{
	Slice plain = BYTES(RECORD_BYTES RECORD_BYTES);
	uint8_t stored[200];
	size_t size = sizeof(stored);
	ByteBuf file = buf_new(pool);

	if (strcmp(codec, "snappy") == 0)
	{
		assert_int_equal(
			snappy_compress((const char *) plain.data, plain.size, (char *) stored, &size),
			SNAPPY_OK);
		memcpy(stored + size,
			   &(uint32_t){__builtin_bswap32(libdeflate_crc32(0, plain.data, plain.size))}, 4);
		size += 4;
	}
	else
	{
		struct libdeflate_compressor *deflater = libdeflate_alloc_compressor(6);

		size = libdeflate_deflate_compress(deflater, plain.data, plain.size, stored, size);
		libdeflate_free_compressor(deflater);
	}
	buf_append_text(&file, "Obj\1\4\x14"
						   "avro.codec");
	avro_write_bytes(&file, slice_of_text(codec));
	buf_append_text(&file, "\x16"
						   "avro.schema");
	avro_write_bytes(&file, slice_of_text(quoted(pool, schema_json)));
	buf_append_byte(&file, 0);
	for (int block = 0; block < 2; block++)
	{
		buf_append_text(&file, SYNC "\4");
		avro_write_bytes(&file, slice_of(stored, size));
	}
	buf_append_text(&file, SYNC);
	return buf_slice(&file);
}

static void
read_container(MemPool *pool, Slice file, void *arg)
{
	(void) avro_container_read(pool, file, "test");
}

static void
test_compressed_containers(void **state)
{
	MemPool *pool = *state;
	const char *const codecs[] = {"deflate", "snappy"};

	for (size_t i = 0; i < COUNT_OF(codecs); i++)
	{
		Slice file = container_of(pool, codecs[i]);
		struct json_object *values = avro_container_read(pool, file, "test");

		assert_int_equal(json_object_array_length(values), 4);
		assert_string_equal(jsonc_format(pool, json_object_array_get_idx(values, 3), false),
							quoted(pool, record_json));
		assert_true(read_damaged_copies(pool, file, 1, read_container, NULL) > file.size);
	}
}

static void
test_a_commit_of_spark_is_written_back_as_it_was(void **state)
{
	MemPool *pool = *state;
	const char *folder = pool_printf(pool, "%s/.hoodie/timeline",
									 sample_table(pool, "cow/v8_simplekeygen_nonhivestyle"));
	FolderListing listing = storage_list(pool, folder);
	size_t commits = 0;

	for (size_t i = 0; i < listing.count; i++)
	{
		const char *name = listing.entries[i].name;
		Slice file;

		if (name[0] == '.' || strchr(name, '_') == NULL)
			continue;
		assert_true(storage_read_file(pool, pool_printf(pool, "%s/%s", folder, name), &file));

		AvroReader header = avro_reader(slice_of(file.data + 5, file.size - 5), name);

		assert_true(slice_equal(avro_read_bytes(&header), slice_of_text("avro.schema")));

		Slice schema = avro_read_bytes(&header);
		struct json_object *commit = avro_container_read_one(pool, file, name);
		Slice ours =
			avro_container_write(pool, pool_strndup(pool, schema.data, schema.size), commit);
		size_t body = file.size - header.rest.size + 1 + strlen(SYNC);

		assert_non_null(json_object_object_get(commit, "partitionToWriteStats"));
		assert_int_equal(ours.size, file.size);
		assert_memory_equal(ours.data + body, file.data + body, file.size - body - strlen(SYNC));
		assert_true(json_object_equal(commit, avro_container_read_one(pool, ours, name)));
		commits++;
	}
	assert_true(commits > 0);
}

static void
read_with_damaged_bytes(MemPool *pool, Slice bytes, void *json)
{
	(void) read_columns(pool, json, bytes);
}

static void
read_with_damaged_schema(MemPool *pool, Slice json, void *arg)
{
	(void) read_columns(pool, pool_strndup(pool, json.data, json.size), BYTES(RECORD_BYTES));
}

static void
test_damaged_values_and_schemas(void **state)
{
	const char *json = quoted(*state, schema_json);

	assert_true(read_damaged_copies(*state, BYTES(RECORD_BYTES), 1, read_with_damaged_bytes,
									(void *) json) > sizeof(RECORD_BYTES));
	assert_true(read_damaged_copies(*state, slice_of_text(json), 1, read_with_damaged_schema,
									NULL) > strlen(json));
}

typedef struct BadInput
{
	const char *schema;
	const char *bytes;
	const char *message;
	MemPool *pool;
} BadInput;

static void
read_bad_input(void *arg)
{
	const BadInput *input = arg;

	(void) read_datum(input->pool, parse(input->pool, input->schema), slice_of_text(input->bytes),
					  "test");
}

static void
test_bad_input_is_named(void **state)
{
	BadInput inputs[] = {
		{"{'type':'array','items':'null'}", "\xfe\xff\xff\xff\xff\xff\x7f", "too many empty parts",
		 *state},
		{"{'type':'array','items':'other'}", "", "undefined type", *state},
		{"{'type':'array','items':[['int']]}", "", "union within a union", *state},
		{"{'type':'long'}", "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02", "too long", *state},
		{"{'type':'int'}", "\xff\xff\xff\xff\x7f", "out of range", *state},
		{"{'type':'string'}", "\x01", "ends too early", *state},
		{"{'type':'boolean'}", "\x01\x01", "1 bytes follow", *state}};

	for (size_t i = 0; i < COUNT_OF(inputs); i++)
		expect_failure(SQLSTATE_DATA_CORRUPTED, inputs[i].message, read_bad_input, &inputs[i]);

	BadInput endless = {"{'type':'record','name':'r','fields':[{'name':'f','type':'r'}]}", "",
						"levels", *state};

	expect_failure(SQLSTATE_LIMIT_EXCEEDED, endless.message, read_bad_input, &endless);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {POOL_TEST(test_datums_both_ways),
									   POOL_TEST(test_extreme_numbers_and_sized_blocks),
									   POOL_TEST(test_values_take_their_forms_in_memory),
									   POOL_TEST(test_values_are_written_as_their_schema_says),
									   POOL_TEST(test_compressed_containers),
									   POOL_TEST(test_a_commit_of_spark_is_written_back_as_it_was),
									   POOL_TEST(test_damaged_values_and_schemas),
									   POOL_TEST(test_bad_input_is_named)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

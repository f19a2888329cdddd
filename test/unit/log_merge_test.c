/* Log files that Spark cannot be made to write on demand, and damaged ones. */
#include "unit.h"

#include "avro/binary.h"
#include "base/base64.h"
#include "base/big_endian.h"
#include "damage.h"
#include "engine/scan/log_merge.h"
#include "hudi/log/log_positions.h"

#define BYTES(literal) slice_of(literal, sizeof(literal) - 1)

/* Instants differ in their last digit. 1 is archived, 8 is pending, and 9 is unknown. */
#define INSTANT_PREFIX "2024010100000000"

#define FIELDS                                                                                     \
	"{\"name\":\"ts\",\"type\":\"long\"},"                                                         \
	"{\"name\":\"v\",\"type\":\"string\"}"
#define RECORD_OF(fields) "{\"type\":\"record\",\"name\":\"r\",\"fields\":[" fields "]}"
#define BLOCK_SCHEMA                                                                               \
	RECORD_OF("{\"name\":\"_hoodie_record_key\",\"type\":\"string\"},"                             \
			  "{\"name\":\"_hoodie_operation\",\"type\":\"string\"}," FIELDS)

/* A slice of one log file, in a table that is merged by ts. */
typedef struct Log
{
	MemPool *pool;
	TableConfig config;
	TableVersion version;
	InstantTime times[7];
	LogFile file;
	const Cell *path_values;
	ByteBuf bytes;
	const char *rows; /* the v of each merged row, in order of arrival */
} Log;

static InstantTime
instant(int digit)
{
	InstantTime time = {INSTANT_PREFIX};

	time.text[strlen(INSTANT_PREFIX)] = (char) ('0' + digit);
	return time;
}

static Log *
new_log(MemPool *pool)
{
	Log *log = POOL_NEW(pool, Log);

	log->pool = pool;
	log->config = (TableConfig){.location = unit_temp_folder(pool),
								.merge_mode = MERGE_BY_EVENT_TIME,
								.populate_meta_fields = true};
	log->config.ordering_fields = (NameList){POOL_ARRAY(pool, const char *, 1), 1};
	log->config.ordering_fields.names[0] = "ts";
	log->version.schema = schema_parse(pool, RECORD_OF(FIELDS), "test");
	log->version.keys = key_layout_create(pool, &log->config, log->version.schema);
	for (int i = 0; i < 7; i++)
		log->times[i] = instant(i + 2);
	log->version.committed = (CommittedWrites){.times = log->times,
											   .count = 6,
											   .archived_before = instant(2),
											   .pending = &log->times[6],
											   .pending_count = 1};
	log->file.path = pool_printf(pool, "%s/log", log->config.location);
	log->bytes = buf_new(pool);
	return log;
}

static void
put_sized(ByteBuf *to, Slice bytes, size_t size)
{
	buf_append_big(to, bytes.size, size);
	buf_append(to, bytes.data, bytes.size);
}

/* `header` is by key, and is given the instant. */
static void
add_block(Log *log, LogBlockType type, int time, const char *header[LOG_HEADER_KEY_COUNT],
		  Slice content)
{
	ByteBuf body = buf_new(log->pool);
	int count = 0;

	header[LOG_INSTANT] = pool_strdup(log->pool, instant(time).text);
	for (int key = 0; key < LOG_HEADER_KEY_COUNT; key++)
		count += header[key] != NULL;
	buf_append_big(&body, 1, 4);
	buf_append_big(&body, type, 4);
	buf_append_big(&body, (uint64_t) count, 4);
	for (int key = 0; key < LOG_HEADER_KEY_COUNT; key++)
		if (header[key] != NULL)
		{
			buf_append_big(&body, (uint64_t) key, 4);
			put_sized(&body, slice_of_text(header[key]), 4);
		}
	put_sized(&body, content, 8);
	buf_append_big(&body, 0, 4);
	buf_append_big(&body, body.size + 14, 8);
	buf_append_text(&log->bytes, "#HUDI#");
	put_sized(&log->bytes, buf_slice(&body), 8);
}

#define HEADER(...) ((const char *[LOG_HEADER_KEY_COUNT]){[LOG_SCHEMA] = BLOCK_SCHEMA, __VA_ARGS__})

static Slice
one_record(Log *log, const char *key, const char *operation, int64_t ts, const char *v)
{
	ByteBuf record = buf_new(log->pool);
	ByteBuf content = buf_new(log->pool);

	avro_write_bytes(&record, slice_of_text(key));
	avro_write_bytes(&record, slice_of_text(operation));
	avro_write_long(&record, ts);
	avro_write_bytes(&record, slice_of_text(v));
	buf_append_big(&content, 3, 4);
	buf_append_big(&content, 1, 4);
	put_sized(&content, buf_slice(&record), 4);
	return buf_slice(&content);
}

static void
add_row(Log *log, int time, const char *key, int64_t ts, const char *v)
{
	add_block(log, LOG_AVRO, time, HEADER(), one_record(log, key, "I", ts, v));
}

/* `ordering` is the union's bytes. */
static void
add_delete(Log *log, int time, const char *key, Slice ordering)
{
	ByteBuf list = buf_new(log->pool);
	ByteBuf content = buf_new(log->pool);

	buf_append_text(&list, "\2\2");
	avro_write_bytes(&list, slice_of_text(key));
	buf_append_byte(&list, 0);
	buf_append(&list, ordering.data, ordering.size);
	buf_append_byte(&list, 0);
	buf_append_big(&content, 3, 4);
	put_sized(&content, buf_slice(&list), 4);
	add_block(log, LOG_DELETES, time, HEADER(), buf_slice(&content));
}

static void
add_rollback(Log *log, int target)
{
	add_block(log, LOG_COMMAND, 9,
			  HEADER([LOG_TARGET_INSTANT] = pool_strdup(log->pool, instant(target).text),
					 [LOG_COMMAND_TYPE] = "0"),
			  BYTES(""));
}

static void
merge_bytes(MemPool *pool, Slice bytes, void *arg)
{
	Log *log = arg;
	int column = log->version.schema->count - 1;
	ColumnList columns = {&column, 1};
	FileSlice slice = {.logs = &log->file, .log_count = 1, .path_values = log->path_values};
	LogCounters counters = {0};
	ByteBuf rows = buf_new(pool);

	storage_remove(log->file.path);
	storage_write_file(log->file.path, bytes);

	LogMerge *merge = log_merge_run(pool, &log->version, &slice, NULL, &columns, &counters);

	for (const Cell *row; merge != NULL && (row = log_merge_next_row(merge)) != NULL;)
		buf_append(&rows, row[column].bytes.data, row[column].bytes.size);
	log->rows = buf_text(&rows);
}

static void
merge_log(void *arg)
{
	Log *log = arg;

	merge_bytes(log->pool, buf_slice(&log->bytes), log);
}

static const char *
merged(Log *log)
{
	merge_log(log);
	return log->rows;
}

static void
test_only_committed_blocks_count(void **state)
{
	Log *log = new_log(*state);

	assert_string_equal(merged(log), "");
	add_row(log, 1, "a", 0, "A");
	add_row(log, 8, "b", 0, "pending");
	add_row(log, 9, "c", 0, "unknown");
	add_row(log, 0, "d", 0, "rolled back, and then archived");
	add_row(log, 3, "e", 0, "first attempt");
	add_rollback(log, 0);
	add_rollback(log, 3);
	add_row(log, 3, "f", 0, "F");
	add_block(log, LOG_CDC, 3, HEADER(), one_record(log, "g", "I", 0, "change"));
	assert_string_equal(merged(log), "AF");
}

static void
test_blocks_go_with_their_write_or_its_compaction(void **state)
{
	Log *log = new_log(*state);

	add_row(log, 2, "a", 0, "1");
	add_row(log, 3, "a", 0, "2");
	add_row(log, 2, "a", 0, "3");
	assert_string_equal(merged(log), "2");
	add_row(log, 4, "a", 0, "4");
	add_block(log, LOG_AVRO, 5,
			  HEADER([LOG_COMPACTED_INSTANTS] = INSTANT_PREFIX "2," INSTANT_PREFIX "3"),
			  one_record(log, "a", "I", 0, "5"));
	assert_string_equal(merged(log), "4");
	add_block(log, LOG_AVRO, 6,
			  HEADER([LOG_COMPACTED_INSTANTS] = INSTANT_PREFIX "5," INSTANT_PREFIX "4"),
			  one_record(log, "b", "I", 0, "6"));
	assert_string_equal(merged(log), "6");
}

static void
test_operations_that_delete(void **state)
{
	Log *log = new_log(*state);
	const char *const operations[] = {"I", "U", "-U", "D"};

	for (size_t i = 0; i < COUNT_OF(operations); i++)
	{
		add_row(log, 2, operations[i], 5, "old");
		add_block(log, LOG_AVRO, 3, HEADER(),
				  one_record(log, operations[i], operations[i], 5, operations[i]));
	}
	add_block(log, LOG_AVRO, 4, HEADER(), one_record(log, "U", "D", 4, "late"));
	assert_string_equal(merged(log), "IU");
}

static void
test_orderings_of_deletes(void **state)
{
	const struct
	{
		Slice ordering;
		const char *after_delete;                   /* of a row with ts 5 */
		const char *after_insert;                   /* of one with ts 5 again */
	} cases[] = {{BYTES("\x00"), "", "new"},        /* null */
				 {BYTES("\x04\x00"), "", "new"},    /* int 0 */
				 {BYTES("\x06\x00"), "old", "new"}, /* long 0 */
				 {BYTES("\x06\x0a"), "", "new"},    /* long 5 */
				 {BYTES("\x06\x0c"), "", ""},       /* long 6 */
				 {BYTES("\x04\x0c"), "", ""},       /* int 6, from before the column was widened */
				 {BYTES("\x18\x02\x02\x06\x08\x00"), "old", "new"}, /* an array of long 4 */
				 {BYTES("\x02\x01"), "", "new"}, /* and types that a long cannot be compared with */
				 {BYTES("\x08\0\0\0\0"), "", "new"},
				 {BYTES("\x0a\0\0\0\0\0\0\0\0"), "", "new"},
				 {BYTES("\x0c\x02z"), "", "new"},
				 {BYTES("\x0e\x02z"), "", "new"},
				 {BYTES("\x10\x02"), "", "new"},
				 {BYTES("\x12\x02\x01"), "", "new"},
				 {BYTES("\x14\x02"), "", "new"},
				 {BYTES("\x16\x02"), "", "new"}};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
	{
		Log *log = new_log(*state);

		add_row(log, 2, "a", 5, "old");
		add_delete(log, 3, "a", cases[i].ordering);
		assert_string_equal(merged(log), cases[i].after_delete);
		add_row(log, 4, "a", 5, "new");
		assert_string_equal(merged(log), cases[i].after_insert);
	}
}

/* Torn at every byte, with and without a block after it. */
static void
test_torn_blocks_of_failed_writes_are_skipped(void **state)
{
	Log *log = new_log(*state);

	add_row(log, 2, "a", 0, "A");

	size_t start = log->file.bytes = log->bytes.size;

	add_row(log, 8, "b", 0, "B");
	for (size_t end = log->bytes.size; end-- > start;)
	{
		log->bytes.size = start;
		add_row(log, 8, "b", 0, "B");
		log->bytes.size = end;
		assert_string_equal(merged(log), "A");

		/* A torn magic makes the block before it look corrupt, to Hudi as well. */
		if (end < start + strlen("#HUDI#"))
			continue;
		add_row(log, 3, "c", 0, "C");
		assert_string_equal(merged(log), "AC");
	}
}

static void
test_torn_blocks_of_committed_writes_are_errors(void **state)
{
	Log *log = new_log(*state);

	add_row(log, 2, "a", 0, "A");
	log->bytes.size--;
	add_row(log, 3, "b", 0, "B");
	assert_string_equal(merged(log), "B"); /* an attempt that no commit mentions */
	log->file.bytes = log->bytes.size;
	expect_failure(SQLSTATE_DATA_CORRUPTED, "at byte 0 is corrupt", merge_log, log);
	add_rollback(log, 2);
	assert_string_equal(merged(log), "B");

	log = new_log(*state);
	add_row(log, 1, "a", 0, "archived");
	log->bytes.size--;
	expect_failure(SQLSTATE_DATA_CORRUPTED, "at byte 0 is corrupt", merge_log, log);

	log = new_log(*state);
	add_row(log, 9, "a", 0, "with a damaged instant");
	log->file.bytes = log->bytes.size;
	expect_failure(SQLSTATE_DATA_CORRUPTED, "no block of the commit", merge_log, log);
}

static void
test_refusals(void **state)
{
	Log *log = new_log(*state);

	add_block(log, LOG_HFILE, 2, HEADER(), BYTES(""));
	expect_failure(SQLSTATE_NOT_SUPPORTED, "HFile", merge_log, log);
	log->bytes.size = 0;
	add_block(log, LOG_DELETES, 2, HEADER(), BYTES("\0\0\0\2\0\0\0\0"));
	expect_failure(SQLSTATE_NOT_SUPPORTED, "Kryo", merge_log, log);
	log->bytes.size = 0;
	add_block(log, LOG_BLOCK_TYPE_COUNT, 2, HEADER(), BYTES(""));
	expect_failure(SQLSTATE_NOT_SUPPORTED, "unknown type 7", merge_log, log);

	log->bytes.size = 0;
	add_row(log, 2, "a", 0, "A");
	log->config.ordering_fields.names[0] = "ts.inner";
	expect_failure(SQLSTATE_NOT_SUPPORTED, "\"ts.inner\" is not in its schema", merge_log, log);
	log->config.merge_mode = MERGE_CUSTOM;
	log->config.custom_merge = "the class Mine";
	expect_failure(SQLSTATE_NOT_SUPPORTED, "the class Mine", merge_log, log);
}

static void
test_deleted_keys_of_doubtful_spelling_are_refused(void **state)
{
	Log *log = new_log(*state);

	log->config.populate_meta_fields = false;
	log->config.key_fields = (NameList){(const char *[]){"v"}, 1};
	log->config.key_style = KEYS_EITHER;
	log->version.keys = key_layout_create(log->pool, &log->config, log->version.schema);
	add_row(log, 2, "a", 0, "A");
	add_row(log, 3, "b", 0, "A");
	assert_string_equal(merged(log), "A");
	add_delete(log, 4, "v:A", BYTES("\0"));
	expect_failure(SQLSTATE_NOT_SUPPORTED, "deleted keys", merge_log, log);
}

static void
test_a_column_that_only_the_path_holds(void **state)
{
	Log *log = new_log(*state);
	const Cell path_values[] = {[META_COLUMN_COUNT + 2] = {.bytes = BYTES("west")}};

	log->version.schema = schema_parse(
		log->pool, RECORD_OF(FIELDS ",{\"name\":\"part\",\"type\":\"string\"}"), "test");
	log->version.keys = key_layout_create(log->pool, &log->config, log->version.schema);
	log->path_values = path_values;
	add_row(log, 2, "a", 0, "A");
	assert_string_equal(merged(log), "west");
}

static void
test_milliseconds_declared_as_microseconds(void **state)
{
	Log *log = new_log(*state);
	const char *header[LOG_HEADER_KEY_COUNT] = {
		[LOG_SCHEMA] = RECORD_OF(
			"{\"name\":\"_hoodie_record_key\",\"type\":\"string\"},"
			"{\"name\":\"other\",\"type\":\"string\"},"
			"{\"name\":\"ts\",\"type\":{\"type\":\"long\",\"logicalType\":\"timestamp-micros\"}},"
			"{\"name\":\"v\",\"type\":\"string\"}")};

	log->version.schema = schema_parse(
		log->pool,
		RECORD_OF(
			"{\"name\":\"ts\",\"type\":{\"type\":\"long\",\"logicalType\":\"timestamp-millis\"}}"),
		"test");
	log->version.keys = key_layout_create(log->pool, &log->config, log->version.schema);
	add_block(log, LOG_AVRO, 2, header, one_record(log, "a", "", 7, ""));
	assert_int_equal(load_u64(merged(log)), 7000);
}

/* With the size that its commit recorded, no prefix of a file can pass for the whole. */
static void
test_damaged_logs(void **state)
{
	Log *log = new_log(*state);

	add_row(log, 2, "a", 1, "A");
	add_delete(log, 3, "a", BYTES("\x18\x02\x02\x06\x08\x00"));
	add_rollback(log, 3);
	add_delete(log, 4, "a", BYTES("\x12\x02\x01"));
	log->file.bytes = log->bytes.size;
	assert_true(read_damaged_copies(log->pool, buf_slice(&log->bytes), 1, merge_bytes, log) >
				log->bytes.size);
}

static void
read_positions(MemPool *pool, Slice bitmap, void *result)
{
	ByteBuf bytes = buf_new(pool);
	OpenLogBlock block = {.path = "test"};

	buf_append(&bytes, bitmap.data, bitmap.size);

	Slice text = base64_encode(pool, &bytes);

	block.header[LOG_POSITIONS] = pool_strndup(pool, text.data, text.size);
	*(LogPositions *) result = log_positions_read(pool, &block, 70000);
}

static void
test_positions(void **state)
{
	/* An array of 1 and 9, and in the next 65,536 a run from 2 to 4. */
	Slice bitmap = BYTES("\1\0\0\0\0\0\0\0"
						 "\0\0\0\0"
						 "\x3b\x30\1\0"
						 "\2"
						 "\0\0\1\0\1\0\2\0"
						 "\1\0\x09\0"
						 "\1\0\2\0\2\0");
	const uint32_t expected[] = {1, 9, 65538, 65539, 65540};
	LogPositions positions;

	read_positions(*state, bitmap, &positions);
	assert_int_equal(positions.count, COUNT_OF(expected));
	assert_memory_equal(positions.rows, expected, sizeof(expected));
	assert_true(read_damaged_copies(*state, bitmap, 1, read_positions, &positions) >
				3 * bitmap.size);
}

int
main(void)
{
	static const bool syncs = false;
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_only_committed_blocks_count),
		POOL_TEST(test_blocks_go_with_their_write_or_its_compaction),
		POOL_TEST(test_operations_that_delete),
		POOL_TEST(test_orderings_of_deletes),
		POOL_TEST(test_torn_blocks_of_failed_writes_are_skipped),
		POOL_TEST(test_torn_blocks_of_committed_writes_are_errors),
		POOL_TEST(test_refusals),
		POOL_TEST(test_a_column_that_only_the_path_holds),
		POOL_TEST(test_deleted_keys_of_doubtful_spelling_are_refused),
		POOL_TEST(test_milliseconds_declared_as_microseconds),
		POOL_TEST(test_damaged_logs),
		POOL_TEST(test_positions)};

	storage_follow_fsync_setting(&syncs);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

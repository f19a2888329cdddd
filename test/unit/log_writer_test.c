/* Log files that we write, as the readers of Hudi's own find them. */
#include "unit.h"

#include "avro/binary.h"
#include "hudi/log/log_deletes.h"
#include "hudi/log/log_records.h"
#include "hudi/log/log_writer.h"

#define SCHEMA                                                                                     \
	"{\"type\":\"record\",\"name\":\"r\",\"fields\":[{\"name\":\"s\",\"type\":\"string\"}]}"
#define RECORDS 5000
#define RECORD_BYTES 1000

static Slice
text_of(int number)
{
	static char text[RECORD_BYTES];

	memset(text, 'a' + number % 26, sizeof(text));
	memcpy(text, &number, sizeof(number));
	return slice_of(text, sizeof(text));
}

static void
write_records(LogWriter *writer, LogBlockType type)
{
	log_writer_set_kind(writer, type, SCHEMA);
	for (int i = 0; i < RECORDS; i++)
	{
		ByteBuf *to = log_writer_begin_record(writer);

		/* A delete has a key, a null partition and a null ordering value. */
		if (type == LOG_DELETES)
			avro_write_long(to, 1);
		avro_write_bytes(to, text_of(i));
		if (type == LOG_DELETES)
			buf_append(to, "\0\0", 2);
		log_writer_end_record(writer);
	}
}

static void
expect_records(MemPool *pool, OpenLogBlock *block, int *next)
{
	const Field field = {"s", {.kind = KIND_STRING}, false};
	LogRecords *records = log_records_open(pool, block, &field, &(ColumnList){(int[]){0}, 1});

	for (Cell cell; log_records_next(records, &cell);)
		assert_true(slice_equal(cell.bytes, text_of((*next)++)));
}

static void
expect_deletes(MemPool *pool, OpenLogBlock *block, int *next)
{
	LogDeletes *deletes = log_deletes_open(pool, block, NULL, 0);

	for (LogDelete record; log_deletes_next(deletes, &record);)
		assert_true(slice_equal(record.key, text_of((*next)++)));
}

static void
test_records_and_deletes_come_back_from_bounded_blocks(void **state)
{
	MemPool *pool = *state;
	LogFile file = {.path = pool_printf(pool, "%s/log", unit_temp_folder(pool)),
					.time = {"20260101000000001"}};
	LogWriter *writer = log_writer_create(pool, file.path, file.time);
	LogBlocks list = {0};
	int records = 0;
	int deletes = 0;

	write_records(writer, LOG_AVRO);
	write_records(writer, LOG_DELETES);
	file.bytes = log_writer_finish(writer);
	log_file_list_blocks(pool, &file, &list);
	assert_int_equal(list.count, 4);
	assert_int_equal(list.blocks[3].end, file.bytes);
	for (size_t i = 0; i < list.count; i++)
	{
		const LogBlock *block = &list.blocks[i];

		assert_int_equal(block->type, i < 2 ? LOG_AVRO : LOG_DELETES);
		assert_string_equal(block->time.text, file.time.text);
		assert_true(block->end - block->start < LOG_BLOCK_BYTES + (size_t) 2 * RECORD_BYTES);
		if (block->type == LOG_AVRO)
			expect_records(pool, log_block_open(pool, block), &records);
		else
			expect_deletes(pool, log_block_open(pool, block), &deletes);
	}
	assert_int_equal(records, RECORDS);
	assert_int_equal(deletes, RECORDS);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_records_and_deletes_come_back_from_bounded_blocks)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

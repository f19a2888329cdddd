/* The writers refuse what the readers would. test/python/test_limits.py has the readers' side. */
#include "unit.h"

#include <sys/mman.h>

#include "base/size_limits.h"
#include "hudi/log/log_writer.h"
#include "parquet/page_encode.h"
#include "parquet/writer.h"
#include "storage/storage.h"

#define SCHEMA "{\"type\":\"record\",\"name\":\"r\",\"fields\":[]}"

typedef struct Attempt
{
	MemPool *pool;
	const char *path;
	Slice content;
} Attempt;

static void
unmap(void *arg)
{
	const Attempt *attempt = arg;

	assert_int_equal(munmap((void *) attempt->content.data, attempt->content.size + 1), 0);
}

/* Its content is zeros, and one more. They take no memory until they are written to. */
static Attempt *
attempt_with(MemPool *pool, size_t size, int protection)
{
	Attempt *attempt = POOL_NEW(pool, Attempt);
	void *start =
		mmap(NULL, size + 1, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	assert_true(start != MAP_FAILED);
	*attempt = (Attempt){pool, pool_printf(pool, "%s/file", unit_temp_folder(pool)),
						 slice_of(start, size)};
	pool_defer(pool, unmap, attempt);
	return attempt;
}

static void
write_whole_file(void *arg)
{
	const Attempt *attempt = arg;

	storage_write_file(attempt->path, attempt->content);
}

static void
finish_open_file(void *arg)
{
	const Attempt *attempt = arg;

	output_finish_with(storage_create(attempt->pool, attempt->path), attempt->content);
}

static void
test_a_metadata_file(void **state)
{
	Attempt *attempt = attempt_with(*state, MAX_METADATA_BYTES + 1, PROT_NONE);

	expect_failure(SQLSTATE_LIMIT_EXCEEDED, "bytes in a metadata file", write_whole_file, attempt);
	assert_false(storage_exists(attempt->path));
	expect_failure(SQLSTATE_LIMIT_EXCEEDED, "bytes in a metadata file", finish_open_file, attempt);
}

static void
encode_page(void *arg)
{
	const Attempt *attempt = arg;
	PageEncoder encoder = page_encoder_new(attempt->pool, NULL);
	Vector entries = {
		.count = 1,
		.values = {.data = (uint8_t *) attempt->content.data, .size = attempt->content.size}};
	ByteBuf page = buf_new(attempt->pool);

	(void) page_encode_dictionary(&encoder, CODEC_SNAPPY, &entries, &page);
}

static void
test_a_page(void **state)
{
	expect_failure(SQLSTATE_LIMIT_EXCEEDED, "bytes in a page", encode_page,
				   attempt_with(*state, MAX_PAGE_BYTES + 1, PROT_NONE));
}

static void
encode_many_values(void *arg)
{
	MemPool *pool = arg;
	PageEncoder encoder = page_encoder_new(pool, NULL);
	PageValues values = {.column = &(ParquetColumn){0}};
	ByteBuf page = buf_new(pool);

	(void) page_encode_data(&encoder, CODEC_SNAPPY,
							&(PageContent){.page = &values, .count = MAX_PAGE_SLOTS + 1}, &page);
}

static void
test_values_in_a_page(void **state)
{
	expect_failure(SQLSTATE_LIMIT_EXCEEDED, "values in a page", encode_many_values, *state);
}

static void
write_footer(void *arg)
{
	const Attempt *attempt = arg;
	const Field field = {"id", {.kind = KIND_INT32}, false};
	ParquetWriter *writer =
		parquet_writer_create(attempt->pool, storage_create(attempt->pool, attempt->path), "r",
							  &field, 1, (WriterOptions){.page_rows = 1});

	parquet_set_key_value(writer, "large", &attempt->content);
	(void) parquet_writer_finish(writer);
}

static void
test_a_footer(void **state)
{
	expect_failure(SQLSTATE_LIMIT_EXCEEDED, "bytes in a footer", write_footer,
				   attempt_with(*state, MAX_FOOTER_BYTES, PROT_READ));
}

static void
write_log(const Attempt *attempt, const char *schema, size_t record_bytes)
{
	LogWriter *writer =
		log_writer_create(attempt->pool, attempt->path, (InstantTime){"20260101000000001"});

	log_writer_set_kind(writer, LOG_AVRO, schema);

	/* The refusal comes before a look at the bytes, so they need not exist. */
	log_writer_begin_record(writer)->size += record_bytes;
	log_writer_end_record(writer);
	(void) log_writer_finish(writer);
}

static void
write_large_record(void *arg)
{
	write_log(arg, SCHEMA, MAX_LOG_RECORD_BYTES + 1);
}

static void
test_a_log_record(void **state)
{
	expect_failure(SQLSTATE_LIMIT_EXCEEDED, "bytes in a log record", write_large_record,
				   attempt_with(*state, 0, PROT_NONE));
}

static void
write_large_header(void *arg)
{
	const Attempt *attempt = arg;

	write_log(attempt, (const char *) attempt->content.data, 0);
}

static void
test_a_log_header(void **state)
{
	Attempt *attempt = attempt_with(*state, MAX_FOOTER_BYTES + 1, PROT_READ | PROT_WRITE);

	memset((void *) attempt->content.data, ' ', attempt->content.size);
	expect_failure(SQLSTATE_LIMIT_EXCEEDED, "bytes in a log block's header", write_large_header,
				   attempt);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_a_metadata_file),  POOL_TEST(test_a_page),
		POOL_TEST(test_values_in_a_page), POOL_TEST(test_a_footer),
		POOL_TEST(test_a_log_record),     POOL_TEST(test_a_log_header)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

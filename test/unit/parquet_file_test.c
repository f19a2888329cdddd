/* Whole files: what is written is read back, and no damage gets further than a clean failure. */
#include "unit.h"

#include <fcntl.h>
#include <unistd.h>

#include "parquet/leaf_reader.h"
#include "parquet/writer.h"

#define ROWS 150
#define PAGE_ROWS 40

/* Far more than these files need, and far less than a damaged length could ask for. */
#define MEMORY_LIMIT (4 * MEGABYTE)

static const Field fields[] = {
	{"few", {.kind = KIND_INT32}, true},
	{"unique", {.kind = KIND_STRING}, true},
	{"name", {.kind = KIND_STRING}, true},
	{"price", {.kind = KIND_DECIMAL, .precision = 20, .scale = 2}, false},
	{"flag", {.kind = KIND_BOOLEAN}, true},
	{"real", {.kind = KIND_DOUBLE}, true},
};

#define COLUMNS ((int) COUNT_OF(fields))

typedef struct Sample
{
	MemPool *pool;
	const char *path;
	const char *copy_path;
	Vector *columns;
	ParquetReader *reader;
} Sample;

static Vector *
make_columns(MemPool *pool)
{
	Vector *columns = POOL_ARRAY(pool, Vector, COLUMNS);

	for (int i = 0; i < COLUMNS; i++)
		columns[i] = vector_new(pool, value_width(fields[i].type));
	for (int32_t row = 0; row < ROWS; row++)
	{
		int32_t few = row % 5;
		uint8_t price[9];
		uint8_t flag = row % 3 == 0;
		double real = row / 8.0;
		Slice values[] = {
			slice_of(&few, sizeof(few)),   slice_of_text(pool_printf(pool, "key %d", row)),
			slice_of_text("name"),         slice_of(price, sizeof(price)),
			slice_of(&flag, sizeof(flag)), slice_of(&real, sizeof(real)),
		};

		decimal_store(price, sizeof(price), row * 1000 - 70000);
		for (int i = 0; i < COLUMNS; i++)
			vector_append_cell(&columns[i], (Cell){values[i], (i < 2 || i > 3) && row % 7 == 6});
	}
	return columns;
}

static Sample
write_sample(MemPool *pool, Compression compression)
{
	const char *folder = unit_temp_folder(pool);
	Sample sample = {pool, pool_printf(pool, "%s/sample", folder),
					 pool_printf(pool, "%s/copy", folder), make_columns(pool), NULL};
	OutputFile *file = storage_create(pool, sample.path);
	WriterOptions options = {.compression = compression, .page_rows = PAGE_ROWS};
	ParquetWriter *writer = parquet_writer_create(pool, file, "record", fields, COLUMNS, options);
	Slice value = slice_of_text("value");

	parquet_write_row_group(writer, sample.columns, ROWS);
	parquet_set_key_value(writer, "key", &value);
	parquet_writer_finish(writer);
	output_finish(file);
	sample.reader = parquet_open(pool, storage_open(pool, sample.path));
	return sample;
}

static Vector
read_column(MemPool *pool, const ParquetReader *reader, int column)
{
	ChunkReader *chunk = chunk_open(pool, reader, 0, column);
	Vector values = vector_new(pool, value_width(parquet_field(reader, column)->type));

	for (uint32_t page = 0; page < chunk_page_count(chunk); page++)
	{
		chunk_page_bounds(chunk, page);
		chunk_read_page(chunk, page, &values);
	}
	return values;
}

static bool
same_vectors(const Vector *a, const Vector *b)
{
	return slice_equal(buf_slice(&a->nulls), buf_slice(&b->nulls)) &&
		   slice_equal(buf_slice(&a->values), buf_slice(&b->values)) &&
		   slice_equal(buf_slice(&a->ends), buf_slice(&b->ends));
}

static void
test_files_round_trip(void **state)
{
	for (Compression compression = 0; compression <= COMPRESSION_NONE; compression++)
	{
		Sample sample = write_sample(*state, compression);
		Slice value;

		parquet_verify(*state, sample.reader);
		assert_int_equal(parquet_row_count(sample.reader), ROWS);
		assert_int_equal(parquet_find_column(sample.reader, "Few"), -1);
		assert_false(parquet_key_value(*state, sample.reader, "ke", &value));
		assert_true(parquet_key_value(*state, sample.reader, "key", &value));
		assert_true(slice_equal(value, slice_of_text("value")));
		for (int i = 0; i < COLUMNS; i++)
		{
			Vector values = read_column(*state, sample.reader, i);

			assert_int_equal(parquet_find_column(sample.reader, fields[i].name), i);
			assert_true(same_vectors(&values, &sample.columns[i]));
		}
	}
}

static void
test_pages_are_found_by_row_and_have_bounds(void **state)
{
	Sample sample = write_sample(*state, COMPRESSION_SNAPPY);
	ChunkReader *chunk = chunk_open(*state, sample.reader, 0, 3);
	ValueBounds bounds = chunk_page_bounds(chunk, 1);

	for (uint32_t row = 0; row < ROWS; row++)
		assert_int_equal(chunk_page_of_row(chunk, row), row / PAGE_ROWS);
	assert_int_equal(chunk_page_first_row(chunk, chunk_page_count(chunk)), ROWS);
	assert_true(bounds.has_range && bounds.may_have_values && !bounds.may_have_nulls);
	assert_true(decimal_load(bounds.min) == -30000 && decimal_load(bounds.max) == 9000);
	bounds = parquet_chunk_bounds(sample.reader, 0, 3);
	assert_true(decimal_load(bounds.min) == -70000 && decimal_load(bounds.max) == 79000);
}

static void
open_sample(void *arg)
{
	Sample *sample = arg;

	sample->reader = parquet_open(sample->pool, storage_open(sample->pool, sample->path));
}

static void
verify_sample(void *arg)
{
	Sample *sample = arg;

	parquet_verify(sample->pool, sample->reader);
}

/* Whatever can be read at all must be right. */
static void
read_sample(void *arg)
{
	Sample *sample = arg;

	for (int i = 0; i < COLUMNS; i++)
	{
		Vector values = read_column(sample->pool, sample->reader, i);

		assert_int_equal(values.count, ROWS);
		assert_true(same_vectors(&values, &sample->columns[i]));
	}
}

static void
splice_sample(void *arg)
{
	static const uint32_t edited[] = {3, 60};
	static const uint32_t deleted[] = {61};
	Sample *sample = arg;
	ColumnEdit *columns = POOL_ARRAY(sample->pool, ColumnEdit, COLUMNS);
	Vector name = vector_new(sample->pool, 0);
	RowGroupEdit edit = {columns, deleted, COUNT_OF(deleted), sample->columns, 5};

	for (int i = 0; i < COLUMNS; i++)
		columns[i] = (ColumnEdit){edited, COUNT_OF(edited), &sample->columns[i], false};
	vector_append(&name, slice_of_text("new name"));
	columns[2] = (ColumnEdit){.values = &name, .fill = true};
	storage_remove(sample->copy_path);

	ParquetWriter *writer =
		parquet_writer_create_like(sample->pool, storage_create(sample->pool, sample->copy_path),
								   sample->reader, (WriterOptions){.page_rows = PAGE_ROWS});

	parquet_splice_row_group(writer, 0, &edit);
	parquet_writer_finish(writer);
}

static bool
has_our_shape(const ParquetReader *reader)
{
	bool same = parquet_column_count(reader) == COLUMNS && parquet_row_group_count(reader) == 1;

	for (int i = 0; same && i < COLUMNS; i++)
		same = value_type_equal(parquet_field(reader, i)->type, fields[i].type) &&
			   parquet_field(reader, i)->nullable == fields[i].nullable;
	return same;
}

static bool
survives(void (*step)(void *arg), Sample *sample)
{
	Failure failure;
	bool succeeded = attempt(step, sample, &failure);

	if (!succeeded && strcmp(failure.sqlstate, SQLSTATE_DATA_CORRUPTED) != 0 &&
		strcmp(failure.sqlstate, SQLSTATE_NOT_SUPPORTED) != 0)
		fail_msg("%s: %s", failure.sqlstate, failure.message);
	if (!succeeded && strstr(failure.message, sample->path) == NULL)
		fail_msg("the file is not named: %s", failure.message);
	assert_true(pool_size(sample->pool) < MEMORY_LIMIT);
	return succeeded;
}

/* Whether the damage was noticed. */
static bool
try_damaged(Sample sample)
{
	sample.pool = pool_create(sample.pool);

	bool opened = survives(open_sample, &sample);
	bool sound = opened && survives(verify_sample, &sample);

	if (opened && has_our_shape(sample.reader))
	{
		assert_true(survives(read_sample, &sample) || !sound);
		assert_true(survives(splice_sample, &sample) || !sound);
	}
	pool_destroy(sample.pool);
	return !sound;
}

static void
put_byte(int descriptor, size_t offset, uint8_t byte)
{
	assert_int_equal(pwrite(descriptor, &byte, 1, (off_t) offset), 1);
}

static void
test_every_damaged_byte_is_survived(void **state)
{
	Sample sample = write_sample(*state, COMPRESSION_SNAPPY);
	int descriptor = open(sample.path, O_WRONLY);
	UnitRandom random = {5};
	size_t noticed = 0;
	Slice content;

	assert_true(storage_read_file(*state, sample.path, &content));
	assert_false(try_damaged(sample));
	for (size_t offset = 0; offset < content.size; offset++)
	{
		uint64_t choice = unit_random(&random);
		uint8_t change = choice % 2 == 0 ? 1U << (choice / 2 % 8) : 1 + choice / 2 % 255;

		put_byte(descriptor, offset, content.data[offset] ^ change);
		noticed += try_damaged(sample);
		put_byte(descriptor, offset, content.data[offset]);
	}
	assert_true(noticed > content.size * 3 / 4);
	for (size_t size = content.size; size > 0;)
	{
		size -= LESSER(size, 1 + size / 8);
		assert_int_equal(ftruncate(descriptor, (off_t) size), 0);
		assert_true(try_damaged(sample));
	}
	close(descriptor);
}

/* A checksum would stop the damage short of the decoders, so these pages go without. */
static void
test_damaged_page_bodies_are_survived(void **state)
{
	Sample sample = write_sample(*state, COMPRESSION_NONE);
	UnitRandom random = {6};
	Slice content;
	int rejected = 0;

	assert_true(storage_read_file(*state, sample.path, &content));
	for (int turn = 0; turn < 6000; turn++)
	{
		MemPool *pool = pool_create(*state);
		LeafReader *chunk =
			leaf_open(pool, sample.reader, 0, turn % COLUMNS,
					  page_decoder_create(pool, codec_contexts_create(pool)), false);
		PageLocation location = chunk->pages[unit_random_below(&random, chunk->page_count)];
		StoredPage page = {.column = chunk->column};
		uint8_t *bytes = pool_calloc(pool, location.size + READ_SLACK, 1);
		Vector values = vector_new(pool, chunk->column->width);

		memcpy(bytes, content.data + location.offset, location.size);
		assert_true(page_header_parse(slice_of(bytes, location.size), &page.header));
		bytes += page.header.header_size;
		page.body = slice_of(bytes, page.header.stored_size);
		page.header.has_crc = false;
		if (unit_random(&random) % 2 == 0)
			page.header.encoding = unit_random_below(&random, ENCODING_BYTE_STREAM_SPLIT + 1);
		for (int i = 0; i < 2; i++)
			unit_random_bytes(&random, bytes + unit_random(&random) % LESSER(page.body.size, 24),
							  1);

		const Vector *entries = leaf_dictionary(chunk);

		if (page_decode_data(chunk->decoder, &page, &chunk->decoder->page) == NULL)
		{
			page_values_export(&chunk->decoder->page, entries, &values);
			assert_int_equal(values.count, page.header.slots);
		}
		else
			rejected++;
		pool_destroy(pool);
	}
	assert_in_range(rejected, 1000, 5000);
}

static void
test_large_footer_values_are_read_on_demand(void **state)
{
	static const size_t sizes[][3] = {
		{5, 70000, 5}, {40000, 65536, 90000}, {65535, 65535, 200000}, {300000, 0, 1}};
	static const char *const keys[] = {"first", "second", "third"};
	uint8_t *bytes = pool_alloc(*state, 300003);

	for (size_t i = 0; i < 300003; i++)
		bytes[i] = (uint8_t) (i % 251);
	for (size_t i = 0; i < COUNT_OF(sizes); i++)
	{
		const char *path = pool_printf(*state, "%s/%zu", unit_temp_folder(*state), i);
		OutputFile *file = storage_create(*state, path);
		ParquetWriter *writer = parquet_writer_create(*state, file, "record", fields, COLUMNS,
													  (WriterOptions){.page_rows = PAGE_ROWS});
		Slice value;

		for (size_t k = 0; k < COUNT_OF(keys); k++)
			parquet_set_key_value(writer, keys[k], &(Slice){bytes + k, sizes[i][k]});
		parquet_writer_finish(writer);
		output_finish(file);

		ParquetReader *reader = parquet_open(*state, storage_open(*state, path));

		for (size_t k = 0; k < COUNT_OF(keys); k++)
		{
			assert_true(parquet_key_value(*state, reader, keys[k], &value));
			assert_true(slice_equal(value, slice_of(bytes + k, sizes[i][k])));
		}
	}
}

/* A file without rows, in which only this key changes. */
static ParquetReader *
copy_with_key(MemPool *pool, const ParquetReader *source, const char *key, const Slice *value)
{
	const char *path = pool_printf(pool, "%s/copy", unit_temp_folder(pool));
	OutputFile *file = storage_create(pool, path);
	ParquetWriter *writer =
		parquet_writer_create_like(pool, file, source, (WriterOptions){.page_rows = PAGE_ROWS});

	parquet_set_key_value(writer, key, value);
	parquet_writer_finish(writer);
	output_finish(file);
	return parquet_open(pool, storage_open(pool, path));
}

static void
test_a_large_footer_value_is_read_only_if_the_next_file_keeps_it(void **state)
{
	UnitRandom random = {7};
	uint8_t *bytes = pool_alloc(*state, 100000);
	Slice large = slice_of(bytes, 100000);
	Slice small = slice_of_text("small");
	Slice value;

	unit_random_bytes(&random, bytes, large.size);

	ParquetReader *first = write_sample(*state, COMPRESSION_NONE).reader;
	ParquetReader *source = copy_with_key(*state, first, "large", &large);

	/* Removing the pair before it moves it. */
	assert_true(
		parquet_key_value(*state, copy_with_key(*state, source, "key", NULL), "large", &value));
	assert_true(slice_equal(value, large));

	/* From here on, any read of the source fails. */
	assert_int_equal(truncate(input_path(source->file), 0), 0);
	assert_true(
		parquet_key_value(*state, copy_with_key(*state, source, "large", &small), "large", &value));
	assert_true(slice_equal(value, small));
	assert_false(
		parquet_key_value(*state, copy_with_key(*state, source, "large", NULL), "large", &value));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		POOL_TEST(test_files_round_trip),
		POOL_TEST(test_large_footer_values_are_read_on_demand),
		POOL_TEST(test_a_large_footer_value_is_read_only_if_the_next_file_keeps_it),
		POOL_TEST(test_pages_are_found_by_row_and_have_bounds),
		POOL_TEST(test_every_damaged_byte_is_survived),
		POOL_TEST(test_damaged_page_bodies_are_survived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

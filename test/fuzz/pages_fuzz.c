/* A Parquet file's pages: decoded whole, picked from, verified and spliced. */
#include "fuzz.h"

#include "parquet/writer.h"

/* A few bytes can stand for any number of rows, which would only be slow. */
#define MOST_ROWS 20000

typedef struct File
{
	MemPool *pool;
	const ParquetReader *reader;
	int column;
	Vector *columns; /* of the first row group */
} File;

static void
read_column(void *arg)
{
	const File *file = arg;
	ChunkReader *chunk = chunk_open(file->pool, file->reader, 0, file->column);
	ValuePicker *picker = value_picker_create(file->pool);
	Vector *values = &file->columns[file->column];

	*values = vector_new(file->pool, value_width(parquet_field(file->reader, file->column)->type));
	for (uint32_t page = 0; page < chunk_page_count(chunk); page++)
	{
		uint32_t end = chunk_page_first_row(chunk, page + 1);
		Cell picked;
		bool is_picked = end > values->count && chunk_pick_value(chunk, end - 1, picker, &picked);

		chunk_read_page(chunk, page, values);
		fuzz_require(values->count == end, "a page has the rows that it promised");
		fuzz_require(!is_picked || cells_equal(picked, vector_cell(values, end - 1)),
					 "a picked value is the decoded one");
	}
}

static void
verify(void *arg)
{
	const File *file = arg;

	parquet_verify(file->pool, file->reader);
}

/* The second row takes the values of the first, the third goes, and the first two are appended. */
static void
splice(const File *file)
{
	static const uint32_t edited = 1;
	static const uint32_t deleted = 2;
	ColumnEdit *edits = POOL_ARRAY(file->pool, ColumnEdit, parquet_column_count(file->reader));
	ByteBuf copy = buf_new(file->pool);
	ParquetWriter *writer =
		parquet_writer_create_like(file->pool, output_to_memory(file->pool, &copy), file->reader,
								   (WriterOptions){.page_rows = 64});

	for (int i = 0; i < parquet_column_count(file->reader); i++)
		edits[i] = (ColumnEdit){.rows = &edited, .count = 1, .values = &file->columns[i]};
	parquet_splice_row_group(writer, 0, &(RowGroupEdit){edits, &deleted, 1, file->columns, 2});
	(void) parquet_writer_finish(writer);
}

void
fuzz_one(MemPool *pool, Slice input)
{
	ParquetReader *reader = parquet_open(pool, storage_open(pool, fuzz_store(pool, "file", input)));
	File file = {pool, reader, 0, POOL_ARRAY(pool, Vector, parquet_column_count(reader))};
	bool is_read = true;

	if (parquet_row_group_count(reader) == 0 || parquet_row_count(reader) > MOST_ROWS)
		return;
	for (; file.column < parquet_column_count(reader); file.column++)
		is_read &= fuzz_step(read_column, &file);
	(void) fuzz_step(verify, &file);
	if (is_read && parquet_row_group_rows(reader, 0) > 2)
		splice(&file);
}

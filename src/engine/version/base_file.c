/* A base file, open for reading. */
#include "engine/version/base_file.h"

#include <inttypes.h>

#include "base/scratch.h"

#define FOOTER_AFRESH "hudi_fdw.afresh"

FileSlice
slice_of_write(MemPool *pool, const TableConfig *config, const WriteStat *stat, InstantTime time)
{
	return (FileSlice){.partition = stat->partition,
					   .file_id = stat->file_id,
					   .path = pool_printf(pool, "%s/%s", config->location, stat->path),
					   .time = time,
					   .rows = stat->rows,
					   .bytes = stat->bytes};
}

BaseFile *
base_file_open(MemPool *pool, const TableSchema *schema, const FileSlice *slice)
{
	InputFile *input = storage_open(pool, slice->path);
	BaseFile *file = POOL_NEW(pool, BaseFile);

	if (input_size(input) != slice->bytes)
		fail_damaged(slice->path, "it has %" PRIu64 " bytes, but its commit recorded %" PRIu64,
					 input_size(input), slice->bytes);
	file->slice = slice;
	file->schema = schema;
	file->stored = parquet_open_cached(pool, input);
	file->parquet = parquet_project(pool, file->stored, schema->fields, schema->count,
									slice->path_values, schema->is_new);
	if (parquet_row_count(file->parquet) != slice->rows)
		fail_damaged(slice->path, "it has %" PRIu64 " rows, but its commit recorded %" PRIu64,
					 parquet_row_count(file->parquet), slice->rows);
	file->row_group_count = parquet_row_group_count(file->parquet);
	file->first_rows = POOL_ARRAY(pool, uint32_t, (size_t) file->row_group_count + 1);
	for (int i = 0; i < file->row_group_count; i++)
		file->first_rows[i + 1] = file->first_rows[i] + parquet_row_group_rows(file->parquet, i);
	return file;
}

typedef struct AbsentColumn
{
	const BaseFile *file;
	int column;
} AbsentColumn;

/* A footer has no checksum, and a damaged name must not turn a column into nulls. */
static void
check_absence(MemPool *pool, void *arg)
{
	const AbsentColumn *absent = arg;
	const BaseFile *file = absent->file;
	const char *name = file->schema->fields[absent->column].name;
	Slice avro;

	if (parquet_key_value(pool, file->stored, FOOTER_AVRO_SCHEMA, &avro) &&
		(absent->column < META_COLUMN_COUNT
			 ? memmem(avro.data, avro.size, name, strlen(name)) != NULL
			 : slice_equal(avro, slice_of_text(file->schema->avro_with_meta))))
		fail_damaged(file->slice->path, "it lacks column \"%s\"", name);
}

int
base_file_column(const BaseFile *file, int column)
{
	const Cell *path_values = file->slice->path_values;

	if (parquet_column_is_stored(file->parquet, column) ||
		(path_values != NULL && !path_values[column].is_null))
		return column;
	if (instant_is_set(file->slice->time) && !schema_column_is_new(file->schema, column))
		with_scratch_pool(check_absence, &(AbsentColumn){file, column});
	return -1;
}

ValueBounds
base_file_bounds(const BaseFile *file, int row_group, int column)
{
	if (base_file_column(file, column) < 0)
		return (ValueBounds){.may_have_nulls = true};
	return parquet_chunk_bounds(file->parquet, row_group, column);
}

int
base_file_row_group_of(const BaseFile *file, uint32_t row)
{
	int low = 0;
	int high = file->row_group_count - 1;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (file->first_rows[middle + 1] <= row)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void
base_file_mark_afresh(ParquetWriter *writer, const char *path)
{
	Slice name = slice_of_text(file_name_of(path));

	parquet_set_key_value(writer, FOOTER_AFRESH, &name);
}

bool
base_file_is_afresh(MemPool *pool, const ParquetReader *reader, const char *path)
{
	Slice name;

	return parquet_key_value(pool, reader, FOOTER_AFRESH, &name) &&
		   slice_equal(name, slice_of_text(file_name_of(path)));
}

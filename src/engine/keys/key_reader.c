/* Reading the keys of one base file. */
#include "engine/keys/key_reader.h"

#include "engine/version/column_cursor.h"

#define BATCH_ROWS 4096
#define ROW_IDS_AT_ONCE 1024

struct KeyReader
{
	const KeyLayout *keys;
	ColumnBatch batch; /* of keys->unique */
	Cell *cells;
	ByteBuf key;
	uint32_t batch_start;
	uint32_t batch_end;
	uint32_t next_row;
	uint32_t row_count;

	RecordIndex *index;
	uint32_t group;
	uint32_t first_id_row;
	uint32_t id_count;
	RowId ids[ROW_IDS_AT_ONCE];
};

KeyReader *
key_reader_open(MemPool *pool, const TableVersion *version, uint32_t group, uint32_t first_row)
{
	BaseFile *file = base_file_open(pool, version->schema, &version->groups[group]);
	KeyReader *reader = POOL_NEW(pool, KeyReader);

	*reader = (KeyReader){.keys = version->keys,
						  .batch = column_batch_open(pool, file, &version->keys->unique),
						  .cells = POOL_ARRAY(pool, Cell, (size_t) version->schema->count),
						  .key = buf_new(pool),
						  .batch_end = first_row,
						  .next_row = first_row,
						  .index = version->index,
						  .group = group,
						  .row_count = (uint32_t) file->slice->rows};
	return reader;
}

static void
read_batch(KeyReader *reader)
{
	uint32_t count = LESSER(reader->row_count - reader->next_row, BATCH_ROWS);

	check_cancel();
	column_batch_read(&reader->batch, reader->next_row, count);
	reader->batch_start = reader->next_row;
	reader->batch_end = reader->next_row + count;
}

static bool
load_cells(KeyReader *reader, uint32_t offset)
{
	const ColumnList *unique = &reader->keys->unique;

	for (int i = 0; i < unique->count; i++)
	{
		if (vector_is_null(&reader->batch.values[i], offset))
			return false;
		reader->cells[unique->columns[i]] = vector_cell(&reader->batch.values[i], offset);
	}
	return true;
}

bool
key_reader_next(KeyReader *reader, StoredKey *key)
{
	while (reader->next_row < reader->row_count)
	{
		if (reader->next_row == reader->batch_end)
			read_batch(reader);

		uint32_t row = reader->next_row++;

		if (!load_cells(reader, row - reader->batch_start))
			continue;
		reader->key.size = 0;
		index_key_append(reader->keys, reader->cells, &reader->key);
		*key = (StoredKey){row, buf_slice(&reader->key), reader->cells};
		return true;
	}
	return false;
}

RowId
key_reader_row_id(KeyReader *reader)
{
	uint32_t row = reader->next_row - 1;

	if (row - reader->first_id_row >= reader->id_count)
	{
		reader->first_id_row = row;
		reader->id_count = LESSER(reader->row_count - row, ROW_IDS_AT_ONCE);
		record_index_row_ids(reader->index, reader->group, row, reader->id_count, reader->ids);
	}
	return reader->ids[row - reader->first_id_row];
}

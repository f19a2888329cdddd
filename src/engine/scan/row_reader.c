/* Reading a version's stored rows one at a time. */
#include "engine/scan/row_reader.h"

#include "engine/scan/log_overlay.h"
#include "engine/settings.h"

#define MOST_OPEN_FILES 32
#define MOST_OVERLAYS 64

/* Decoding and keeping a page costs about as much as picking this many values from it. */
#define MOST_REPEATS 3
#define LEAST_PAGE_MEMORY (8 * MEGABYTE)

typedef struct DecodedChunk
{
	ChunkReader *reader; /* NULL if the file predates the column */
	Vector **pages;
	const Vector *last_page;
	uint32_t last_page_start;
	uint32_t picked_page;
	uint32_t repeats; /* of picks in that page */
	uint32_t picks;
	bool is_dense; /* rows lie so close that whole pages are worth decoding */
} DecodedChunk;

typedef struct OpenGroup
{
	BaseFile *file;
	DecodedChunk **chunks; /* by row group, then column; in the page pool */
	LogOverlay *overlay;
} OpenGroup;

struct RowReader
{
	TableVersion *version;
	MemPool *file_pool;
	MemPool *page_pool;
	size_t page_limit;
	OpenGroup *groups;
	uint32_t open[MOST_OPEN_FILES];
	int open_count;
	ValuePicker *picker;
	ByteBuf *picked; /* by column */

	MemPool *overlay_pool;
	int overlay_count;
	size_t overlay_limit; /* for each; 0 until needed */
	ColumnList unlogged;
};

RowReader *
row_reader_create(MemPool *pool, TableVersion *version)
{
	RowReader *reader = POOL_NEW(pool, RowReader);

	reader->version = version;
	reader->file_pool = pool_create(pool);
	reader->page_pool = pool_create(pool);
	reader->overlay_pool = pool_create(pool);
	reader->unlogged.columns = POOL_ARRAY(pool, int, version->schema->count);
	reader->page_limit = GREATER(engine_settings.work_memory / 3, LEAST_PAGE_MEMORY);
	reader->groups = POOL_ARRAY(pool, OpenGroup, version->group_count);
	reader->picker = value_picker_create(pool);
	reader->picked = POOL_ARRAY(pool, ByteBuf, version->schema->count);
	for (int column = 0; column < version->schema->count; column++)
		reader->picked[column] = buf_new(pool);
	return reader;
}

/* Everything goes at once: rows come either in order or at random, and neither gains from LRU. */
static void
forget_pages(RowReader *reader)
{
	for (int i = 0; i < reader->open_count; i++)
		reader->groups[reader->open[i]].chunks = NULL;
	pool_reset(reader->page_pool);
}

static void
close_files(RowReader *reader)
{
	forget_pages(reader);
	while (reader->open_count > 0)
		reader->groups[reader->open[--reader->open_count]].file = NULL;
	pool_reset(reader->file_pool);
}

static OpenGroup *
use_group(RowReader *reader, uint32_t number)
{
	const TableVersion *version = reader->version;
	OpenGroup *group = &reader->groups[number];

	if (group->file == NULL)
	{
		if (reader->open_count == MOST_OPEN_FILES ||
			pool_size(reader->file_pool) > reader->page_limit)
			close_files(reader);
		group->file = base_file_open(reader->file_pool, version->schema, &version->groups[number]);
		reader->open[reader->open_count++] = number;
	}
	if (group->chunks == NULL)
		group->chunks =
			POOL_ARRAY(reader->page_pool, DecodedChunk *,
					   (size_t) group->file->row_group_count * (size_t) version->schema->count);
	return group;
}

static DecodedChunk *
open_chunk(MemPool *pool, const BaseFile *file, int row_group, int column)
{
	DecodedChunk *chunk = POOL_NEW(pool, DecodedChunk);
	int file_column = base_file_column(file, column);

	if (file_column >= 0)
	{
		chunk->reader = chunk_open(pool, file->parquet, row_group, file_column);
		chunk->pages = POOL_ARRAY(pool, Vector *, chunk_page_count(chunk->reader));
	}
	return chunk;
}

static void
turn_to_row(MemPool *pool, DecodedChunk *chunk, const Field *field, uint32_t row)
{
	uint32_t page = chunk_page_of_row(chunk->reader, row);

	if (chunk->pages[page] == NULL)
	{
		Vector *values = POOL_NEW(pool, Vector);

		*values = vector_new(pool, value_width(field->type));
		chunk_read_page(chunk->reader, page, values);
		chunk->pages[page] = values;
	}
	chunk->last_page = chunk->pages[page];
	chunk->last_page_start = chunk_page_first_row(chunk->reader, page);
}

static bool
pick_value(RowReader *reader, DecodedChunk *chunk, int column, uint32_t row, Cell *cell)
{
	uint32_t page = chunk_page_of_row(chunk->reader, row);
	ByteBuf *copy = &reader->picked[column];

	chunk->repeats = chunk->picked_page == page ? chunk->repeats + 1 : 0;
	chunk->is_dense = chunk->repeats > MOST_REPEATS ||
					  ++chunk->picks > chunk_page_count(chunk->reader) + MOST_REPEATS ||
					  !chunk_pick_value(chunk->reader, row, reader->picker, cell);
	if (chunk->is_dense)
		return false;
	chunk->picked_page = page;
	copy->size = 0;
	buf_append(copy, cell->bytes.data, cell->bytes.size);
	cell->bytes = buf_slice(copy);
	return true;
}

/* Cells last until the next call. */
static void
read_base_row(RowReader *reader, uint32_t group_number, uint32_t number, const ColumnList *columns,
			  Cell *row)
{
	const TableSchema *schema = reader->version->schema;

	if (columns->count == 0)
		return;

	bool starts_afresh = pool_size(reader->page_pool) > reader->page_limit;

	if (starts_afresh)
		forget_pages(reader);

	OpenGroup *group = use_group(reader, group_number);
	int row_group = base_file_row_group_of(group->file, number);
	DecodedChunk **chunks = &group->chunks[(size_t) row_group * (size_t) schema->count];

	number -= group->file->first_rows[row_group];
	for (int i = 0; i < columns->count; i++)
	{
		int column = columns->columns[i];

		if (chunks[column] == NULL)
			chunks[column] = open_chunk(reader->page_pool, group->file, row_group, column);

		DecodedChunk *chunk = chunks[column];

		if (chunk->reader == NULL)
		{
			row[column] = (Cell){.is_null = true};
			continue;
		}
		if (!chunk->is_dense && pick_value(reader, chunk, column, number, &row[column]))
			continue;
		if (chunk->last_page == NULL || number - chunk->last_page_start >= chunk->last_page->count)
			turn_to_row(reader->page_pool, chunk, &schema->fields[column], number);
		row[column] = vector_cell(chunk->last_page, number - chunk->last_page_start);
	}

	/* The pages of one row must fit, or each row would decode them again. */
	if (starts_afresh)
		reader->page_limit = GREATER(reader->page_limit, 2 * pool_size(reader->page_pool));
}

static size_t
memory_for_each_overlay(const TableVersion *version)
{
	size_t slices = 0;

	for (uint32_t group = 0; group < version->group_count; group++)
		slices += version->groups[group].log_count > 0;
	return GREATER(engine_settings.work_memory / GREATER(LESSER(slices, MOST_OVERLAYS), 1),
				   MEGABYTE);
}

static LogOverlay *
use_overlay(RowReader *reader, uint32_t number)
{
	const TableVersion *version = reader->version;
	OpenGroup *group = &reader->groups[number];

	if (group->overlay != NULL)
		return group->overlay;
	if (reader->overlay_limit == 0)
		reader->overlay_limit = memory_for_each_overlay(version);
	if (reader->overlay_count++ == MOST_OVERLAYS)
	{
		for (uint32_t other = 0; other < version->group_count; other++)
			reader->groups[other].overlay = NULL;
		pool_reset(reader->overlay_pool);
		reader->overlay_count = 1;
	}
	return group->overlay = log_overlay_open(reader->overlay_pool, version,
											 &version->groups[number], reader->overlay_limit);
}

static LoggedRow
find_in_logs(RowReader *reader, uint32_t group, uint32_t position)
{
	const FileSlice *slice = &reader->version->groups[group];
	LogOverlay *overlay = use_overlay(reader, group);
	Cell meta[META_COLUMN_COUNT] = {0};

	if (log_overlay_needs_key(overlay))
	{
		if (position >= slice->rows)
			return (LoggedRow){.state = ROW_LOGGED_AS_DELETED};
		read_base_row(reader, group, position, &(ColumnList){&(int){META_RECORD_KEY}, 1}, meta);
		if (meta[META_RECORD_KEY].is_null)
			fail_damaged(slice->path, "a row has no record key");
	}
	return log_overlay_find(overlay, position, meta[META_RECORD_KEY].bytes);
}

static bool
read_logged_row(RowReader *reader, uint32_t group, uint32_t position, const ColumnList *columns,
				Cell *row)
{
	const FileSlice *slice = &reader->version->groups[group];

	if (columns->count == 0 && slice_log_promise(slice) == LOG_UPDATES_BASE_ROWS)
		return position < slice->rows;

	LoggedRow logged = find_in_logs(reader, group, position);

	if (logged.state == ROW_LOGGED_AS_DELETED)
		return false;
	reader->unlogged.count = 0;
	for (const int *column = columns->columns; column < columns->columns + columns->count; column++)
	{
		if (columns_include(&logged.columns, *column))
			row[*column] = logged.cells[*column];
		else if (logged.state != ROW_LOGGED_WHOLE)
			reader->unlogged.columns[reader->unlogged.count++] = *column;
		else
			row[*column] =
				slice->path_values != NULL ? slice->path_values[*column] : (Cell){.is_null = true};
	}
	read_base_row(reader, group, position, &reader->unlogged, row);
	return true;
}

bool
row_reader_fetch(RowReader *reader, RowId id, const ColumnList *columns, Cell *row)
{
	const TableVersion *version = reader->version;
	uint32_t group = row_id_group(id);
	uint32_t position;

	if (!row_position(version, id, &position))
		return false;
	if (version->groups[group].log_count > 0)
		return read_logged_row(reader, group, position, columns, row);
	read_base_row(reader, group, position, columns, row);
	return true;
}

void
row_reader_fetch_base(RowReader *reader, RowId id, const ColumnList *columns, Cell *row)
{
	uint32_t number;

	if (!record_index_row_number(reader->version->index, id, &number))
		fail(SQLSTATE_INTERNAL, "a stored row is not in its base file");
	read_base_row(reader, row_id_group(id), number, columns, row);
}

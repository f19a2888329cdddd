/* A table as one statement sees it, and access to its rows one at a time. */
#include "engine/scan/view.h"

#include "engine/keys/key_search.h"
#include "engine/settings.h"
#include "engine/version/base_file.h"

#define MOST_OPEN_FILES 32
#define LEAST_PAGE_MEMORY (8 * MEGABYTE)

static bool
find_stored_change(const TableView *view, RowId id, RowChange *change)
{
	return view->changes != NULL &&
		   versions_share_row_ids(view->version, changes_base(view->changes)) &&
		   changes_find(view->changes, id, view->command, change);
}

static inline bool
is_deleted(const TableView *view, RowId stored)
{
	RowChange change;

	return find_stored_change(view, stored, &change) && change.kind == CHANGE_DELETE;
}

bool
view_may_repeat_keys(const TableView *view)
{
	const TableVersion *version = view->version;

	return version->key_search != NULL ? key_search_met_duplicates(version->key_search)
									   : record_index_info(version->index)->has_duplicates;
}

void
view_find_copies(const TableView *view, Slice key, ByteBuf *ids)
{
	size_t start = ids->size;
	RowId pending;

	/* A key is inserted only when it is free. */
	if (view->changes != NULL && changes_find_key(view->changes, key, view->command, &pending))
	{
		buf_append(ids, &pending, sizeof(pending));
		return;
	}
	if (view->version->key_search != NULL)
		key_search_find_copies(view->version->key_search, key, ids);
	else
		record_index_probe_copies(view->version->index, key, ids);

	size_t end = ids->size;

	ids->size = start;
	for (size_t at = start; at < end; at += sizeof(RowId))
	{
		RowId id = load_u64(ids->data + at);

		if (!is_deleted(view, id))
			buf_append(ids, &id, sizeof(id));
	}
}

static RowId
find_another_copy(const TableView *view, Slice key)
{
	ByteBuf ids = buf_new(view->version->pool);

	view_find_copies(view, key, &ids);

	RowId id = ids.size > 0 ? load_u64(ids.data) : NO_ROW;

	buf_release(&ids);
	return id;
}

RowId
view_resolve_key(const TableView *view, Slice key, RowId stored)
{
	RowId pending;

	if (view->changes != NULL && changes_find_key(view->changes, key, view->command, &pending))
		return pending;
	if (stored != NO_ROW && is_deleted(view, stored))
		return view_may_repeat_keys(view) ? find_another_copy(view, key) : NO_ROW;
	return stored;
}

bool
view_find_key(const TableView *view, Slice key, RowId *id)
{
	if (view->version->key_search != NULL)
		*id = key_search_find(view->version->key_search, key);
	else if (!record_index_probe(view->version->index, key, id))
		*id = NO_ROW;
	*id = view_resolve_key(view, key, *id);
	return *id != NO_ROW;
}

void
view_find_stored_keys(const TableView *view, const Vector *keys, RowId *ids)
{
	KeySearch *search = view->version->key_search;

	if (search == NULL)
		record_index_probe_all(view->version->index, keys, ids);
	else
		for (uint32_t i = 0; i < keys->count; i++)
			ids[i] =
				vector_is_null(keys, i) ? NO_ROW : key_search_find(search, vector_value(keys, i));
}

void
view_find_keys(const TableView *view, const Vector *keys, RowId *ids)
{
	view_find_stored_keys(view, keys, ids);
	if (view->changes == NULL)
		return;
	for (uint32_t i = 0; i < keys->count; i++)
		changes_prefetch(view->changes, ids[i]);
	for (uint32_t i = 0; i < keys->count; i++)
		if (!vector_is_null(keys, i))
			ids[i] = view_resolve_key(view, vector_value(keys, i), ids[i]);
}

typedef struct DecodedChunk
{
	ChunkReader *reader; /* NULL if the file predates the column */
	Vector **pages;
	const Vector *last_page;
	uint32_t last_page_start;
} DecodedChunk;

typedef struct OpenGroup
{
	BaseFile *file;
	DecodedChunk **chunks; /* by row group, then column; in the page pool */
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
};

RowReader *
row_reader_create(MemPool *pool, TableVersion *version)
{
	RowReader *reader = POOL_NEW(pool, RowReader);

	reader->version = version;
	reader->file_pool = pool_create(pool);
	reader->page_pool = pool_create(pool);
	reader->page_limit = GREATER(engine_settings.work_memory / 3, LEAST_PAGE_MEMORY);
	reader->groups = POOL_ARRAY(pool, OpenGroup, version->group_count);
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

bool
row_reader_fetch(RowReader *reader, RowId id, const ColumnList *columns, Cell *row)
{
	const TableSchema *schema = reader->version->schema;
	uint32_t number;

	if (!record_index_row_number(reader->version->index, id, &number))
		return false;
	if (columns->count == 0)
		return true;

	bool starts_afresh = pool_size(reader->page_pool) > reader->page_limit;

	if (starts_afresh)
		forget_pages(reader);

	OpenGroup *group = use_group(reader, row_id_group(id));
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
		if (chunk->last_page == NULL || number - chunk->last_page_start >= chunk->last_page->count)
			turn_to_row(reader->page_pool, chunk, &schema->fields[column], number);
		row[column] = vector_cell(chunk->last_page, number - chunk->last_page_start);
	}

	/* The pages of one row must fit, or each row would decode them again. */
	if (starts_afresh)
		reader->page_limit = GREATER(reader->page_limit, 2 * pool_size(reader->page_pool));
	return true;
}

void
view_read_row(const TableView *view, RowReader *reader, RowId id, const ColumnList *columns,
			  Cell *row)
{
	RowChange change;

	if ((id & ROW_ID_PENDING) != 0)
	{
		if (!changes_find(view->changes, id, view->command, &change))
			fail(SQLSTATE_INTERNAL, "a pending row is not in the change set");
		for (int column = 0; column < META_COLUMN_COUNT; column++)
			row[column] = (Cell){.is_null = true};
	}
	else if (!row_reader_fetch(reader, id, columns, row))
		fail(SQLSTATE_INTERNAL, "a stored row is not in the table's version");
	else if (!find_stored_change(view, id, &change))
		return;
	changes_overlay(view->changes, &change, row);
}

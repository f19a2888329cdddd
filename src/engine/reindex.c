/* Building the record index from the base files. */
#include "engine/reindex.h"

#include "base/random.h"
#include "engine/base_file.h"
#include "engine/settings.h"

#define BATCH_ROWS 4096

static void
add_key(KeyMap *map, const BaseFile *file, const KeyLayout *keys, const Cell *row, ByteBuf *key,
		RowId id)
{
	uint64_t other;

	/* No lookup can ask for a null. */
	for (int i = 0; i < keys->unique.count; i++)
		if (row[keys->unique.columns[i]].is_null)
			return;
	key->size = 0;
	index_key_append(keys, row, key);
	if (key_map_get(map, buf_slice(key), &other))
		fail_with_hint(
			SQLSTATE_NOT_SUPPORTED,
			"The table can be read. Remove the duplicates with the engine that wrote them.",
			"cannot index Hudi table \"%s\": row %u of file \"%s\" repeats an earlier key",
			keys->config->location, row_id_ordinal(id), file->slice->path);
	key_map_put(map, buf_slice(key), id);
}

static void
add_group_keys(MemPool *pool, KeyMap *map, const TableVersion *version, uint32_t group)
{
	const ColumnList *unique = &version->keys->unique;
	BaseFile *file = base_file_open(pool, version->schema, &version->groups[group]);
	ColumnCursor **cursors = POOL_ARRAY(pool, ColumnCursor *, (size_t) unique->count);
	Vector *values = POOL_ARRAY(pool, Vector, (size_t) unique->count);
	Cell *row = POOL_ARRAY(pool, Cell, (size_t) version->schema->count);
	ByteBuf key = buf_new(pool);
	uint32_t rows = (uint32_t) file->slice->rows;

	for (int i = 0; i < unique->count; i++)
	{
		cursors[i] = column_cursor_open(pool, file, unique->columns[i]);
		values[i] = vector_new(pool, value_width(version->schema->fields[unique->columns[i]].type));
	}
	for (uint32_t first = 0; first < rows; first += BATCH_ROWS)
	{
		uint32_t count = LESSER(rows - first, BATCH_ROWS);

		for (int i = 0; i < unique->count; i++)
		{
			vector_clear(&values[i]);
			column_cursor_read(cursors[i], first, count, &values[i]);
		}
		for (uint32_t offset = 0; offset < count; offset++)
		{
			for (int i = 0; i < unique->count; i++)
				row[unique->columns[i]] = vector_cell(&values[i], offset);
			add_key(map, file, version->keys, row, &key, row_id_of(group, first + offset));
		}
	}
}

void
reindex_version(MemPool *pool, const TableVersion *version)
{
	if (version->commit_count == 0)
		return;

	MemPool *scratch = pool_create(pool);
	MemPool *file_pool = pool_create(scratch);
	KeyMap *keys = key_map_create(scratch, engine_settings.work_memory);

	for (uint32_t group = 0; version->keys->unique.count > 0 && group < version->group_count;
		 group++)
	{
		add_group_keys(file_pool, keys, version, group);
		pool_reset(file_pool);
	}

	/* Ordinals start again from the row numbers, so this is a new lineage. */
	RecordIndex *blank = version_blank_index(scratch, version, random_number());

	index_update_finish(index_update_begin(scratch, blank, version->time), keys, NULL, NULL);
	pool_destroy(scratch);
}

/* A table as of one commit: its schema, its base files and its record index. */
#pragma once

#include "engine/history.h"
#include "hudi/keys.h"
#include "index/record_index.h"
#include "parquet/reader.h"

typedef struct TableVersion
{
	MemPool *pool;
	int references;
	const TableConfig *config;
	const TableSchema *schema;
	const KeyLayout *keys;
	InstantTime time;      /* of the last commit; empty before the first */
	InstantTime last_move; /* of the last commit that changed a row's key or partition */
	size_t commit_count;
	FileSlice *groups; /* by their numbers in RowIds */
	uint32_t group_count;
	uint64_t rows;

	/* Always there for RowIds. If no stored state fits the table, it is blank and finds no key. */
	RecordIndex *index;
	bool index_has_keys;
} TableVersion;

/*
 * The version that `visibility` sees, kept alive until the pool ends. If that is `known`, which
 * may be NULL, it is shared instead of being read again.
 */
TableVersion *version_open(MemPool *pool, const char *location, const Visibility *visibility,
						   TableVersion *known);

/* The same table without files, as TRUNCATE leaves it. */
TableVersion *version_emptied(MemPool *pool, const TableVersion *version);

/* Keeps the version alive until the pool ends. */
void version_retain(MemPool *pool, TableVersion *version);

/* A blank index with the version's groups, whose ordinals are the row numbers. */
RecordIndex *version_blank_index(MemPool *pool, const TableVersion *version, uint64_t lineage);

/* Whether a RowId means the same row in both. */
bool versions_share_row_ids(const TableVersion *a, const TableVersion *b);

/* How index_key_append() spells this table's keys; a stored index must agree. */
const char *index_key_format(MemPool *pool, const KeyLayout *keys);

/*
 * The record index's key for a row, from its cells in keys->unique, none of them null: each
 * value's bytes, with a length before all but the last of those whose width varies.
 */
static inline void
index_key_append(const KeyLayout *keys, const Cell *row, ByteBuf *to)
{
	for (int i = 0; i < keys->unique.count; i++)
	{
		int column = keys->unique.columns[i];
		Slice value = row[column].bytes;

		if (i + 1 < keys->unique.count && keys->schema->fields[column].type.kind == KIND_STRING)
		{
			uint32_t size = (uint32_t) value.size;

			buf_append(to, &size, sizeof(size));
		}
		buf_append(to, value.data, value.size);
	}
}

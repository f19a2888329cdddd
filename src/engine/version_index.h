/* A version's record index, and how its keys are spelled there. */
#pragma once

#include "engine/version.h"

/* Sets the index of a version that has all else, and puts its groups in the index's order. */
void version_attach_index(MemPool *scratch, TableVersion *version, const History *history);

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

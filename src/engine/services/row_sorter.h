/* Sorting whole rows by some of their columns, in bounded memory. */
#pragma once

#include "hudi/keys/keys.h"

typedef struct RowSorter RowSorter;

static inline bool
type_is_sortable(ValueType type)
{
	return !type_is_nested(type) && type.kind != KIND_OTHER;
}

/* Rising as by value_compare(), with nulls last. Rows that tie keep their order. */
RowSorter *row_sorter_create(MemPool *pool, const TableSchema *schema, ColumnList order,
							 size_t memory_limit);

/* A row has a cell for each column of the schema. */
void row_sorter_add(RowSorter *sorter, const Cell *row);

/* NULL at the end. The row lasts until the next call, and none can be added after the first. */
const Cell *row_sorter_next(RowSorter *sorter);

/* Lists of a schema's columns, and the questions that are asked of all of them. */
#pragma once

#include "base/vector.h"
#include "hudi/keys/keys.h"

ColumnList all_columns(MemPool *pool, const TableSchema *schema);

/* Those from `first` on whose type is supported. The list has room for all of the schema's. */
ColumnList readable_columns(MemPool *pool, const TableSchema *schema, int first);

/* These add what `list` lacks, and no column -1. It must have room. */
void columns_add(ColumnList *list, int column);
void columns_add_all(ColumnList *list, const ColumnList *more);

/* The name of the first column whose type is not supported, or NULL. */
const char *first_unreadable_column(const TableSchema *schema);

/* The name of the first column that `other` lacks or has with another type, or NULL. */
const char *first_unmatched_column(const TableSchema *schema, const TableSchema *other);

/* An empty vector for each column of the schema. */
Vector *column_vectors_new(MemPool *pool, const TableSchema *schema);

/* `row` has a cell for each column of the schema. */
static inline bool
columns_have_null(const ColumnList *columns, const Cell *row)
{
	for (int i = 0; i < columns->count; i++)
		if (row[columns->columns[i]].is_null)
			return true;
	return false;
}

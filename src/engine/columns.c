/* Lists of a schema's columns. */
#include "engine/columns.h"

ColumnList
all_columns(MemPool *pool, const TableSchema *schema)
{
	ColumnList list = {POOL_ARRAY(pool, int, schema->count), schema->count};

	for (int column = 0; column < schema->count; column++)
		list.columns[column] = column;
	return list;
}

ColumnList
readable_columns(MemPool *pool, const TableSchema *schema, int first)
{
	ColumnList list = {POOL_ARRAY(pool, int, schema->count), 0};

	for (int column = first; column < schema->count; column++)
		if (schema->fields[column].type.kind != KIND_OTHER)
			list.columns[list.count++] = column;
	return list;
}

void
columns_add(ColumnList *list, int column)
{
	if (column >= 0 && !columns_include(list, column))
		list->columns[list->count++] = column;
}

void
columns_add_all(ColumnList *list, const ColumnList *more)
{
	for (int i = 0; i < more->count; i++)
		columns_add(list, more->columns[i]);
}

const char *
first_unreadable_column(const TableSchema *schema)
{
	for (const Field *field = schema->fields; field < schema->fields + schema->count; field++)
		if (field->type.kind == KIND_OTHER)
			return field->name;
	return NULL;
}

const char *
first_unmatched_column(const TableSchema *schema, const TableSchema *other)
{
	for (const Field *field = schema->fields; field < schema->fields + schema->count; field++)
	{
		int column = schema_find(other, field->name);

		if (column < 0 || !value_type_equal(other->fields[column].type, field->type))
			return field->name;
	}
	return NULL;
}

Vector *
column_vectors_new(MemPool *pool, const TableSchema *schema)
{
	Vector *vectors = POOL_ARRAY(pool, Vector, (size_t) schema->count);

	for (int column = 0; column < schema->count; column++)
		vectors[column] = vector_new(pool, value_width(schema->fields[column].type));
	return vectors;
}

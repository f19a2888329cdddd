/* A table's columns, and their Avro form. */
#pragma once

#include "base/value_type.h"

/* The meta columns lead every base file, and every TableSchema. */
enum
{
	META_COMMIT_TIME,
	META_COMMIT_SEQNO,
	META_RECORD_KEY,
	META_PARTITION_PATH,
	META_FILE_NAME,
	META_COLUMN_COUNT
};

#define RECORD_KEY_COLUMN "_hoodie_record_key"

typedef struct TableSchema
{
	Field *fields;
	int count;
	const char *record_name;    /* with its namespace, as Parquet's root is named */
	const char *avro;           /* without the meta columns, as commits record it */
	const char *avro_with_meta; /* as footers record it */

	/*
	 * For each column, NULL or the name of an Avro type within it that reads as an ordinary one,
	 * but that Hudi expects in another Parquet form than ours, or with fewer values.
	 */
	const char **unwritable;

	const bool *is_new; /* NULL, or by column: not yet committed, so no file holds its values */
} TableSchema;

static inline bool
schema_column_is_new(const TableSchema *schema, int column)
{
	return schema->is_new != NULL && column < schema->count && schema->is_new[column];
}

/* `fields` are the data columns. Fails on names that Avro forbids or that differ only in case. */
TableSchema *schema_create(MemPool *pool, const char *table_name, const Field *fields, int count);

/* `source` is the file to blame for bad JSON. */
TableSchema *schema_parse(MemPool *pool, const char *avro, const char *source);

/*
 * Each makes a new schema, in which the record's name and the other fields' JSON are unchanged. A
 * retyped column keeps its doc, and loses any default but null.
 */
TableSchema *schema_add_column(MemPool *pool, const TableSchema *schema, const Field *field);
TableSchema *schema_drop_column(MemPool *pool, const TableSchema *schema, int column);
TableSchema *schema_retype_column(MemPool *pool, const TableSchema *schema, int column,
								  ValueType type);

/* Like avro_with_meta, with only the marked columns. One may lose a named type that way. */
const char *schema_partial_avro(MemPool *pool, const TableSchema *schema, const bool *is_kept);

/* Fails, naming the column, unless Hudi could merge a base file that we made for this schema. */
void schema_require_writable(const TableSchema *schema);

/* The column with this name, else the only one that matches ignoring case, else -1. */
int schema_find(const TableSchema *schema, const char *name);

/* Whether the name is that of a meta column. */
bool schema_is_meta_name(const char *name);

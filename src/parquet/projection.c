/* A reader's columns: the file's own fields, or those that a table wants to find in it. */
#include <ctype.h>
#include <strings.h>

#include "base/hash.h"
#include "base/value_convert.h"
#include "parquet/source.h"

/* Finds a file's fields by name, ignoring case. The table is probed linearly. */
typedef struct NameTable
{
	const SchemaNode **slots;
	size_t mask;
} NameTable;

static size_t
hash_name(const char *name)
{
	size_t hash = 0;

	for (; *name != '\0'; name++)
		hash = hash * 31 + (size_t) tolower((unsigned char) *name);
	return hash * GOLDEN_64 >> 32;
}

static NameTable
name_table_of(MemPool *pool, const ParquetSchema *schema)
{
	size_t size = (size_t) 2 << bits_needed((uint64_t) schema->field_count);
	NameTable table = {POOL_ARRAY(pool, const SchemaNode *, size), size - 1};

	for (int i = 0; i < schema->field_count; i++)
	{
		size_t at = hash_name(schema->fields[i].field.name);

		while (table.slots[at & table.mask] != NULL)
			at++;
		table.slots[at & table.mask] = &schema->fields[i];
	}
	return table;
}

/* A field that `taken` marks belongs to the column that has exactly its name. */
static void
match_by_table(const NameTable *table, const SchemaNode *fields, const bool *taken,
			   ReaderColumn *column)
{
	for (size_t at = hash_name(column->field.name); table->slots[at & table->mask] != NULL; at++)
	{
		const SchemaNode *node = table->slots[at & table->mask];

		if (taken == NULL && strcmp(node->field.name, column->field.name) == 0)
		{
			column->stored = node;
			return;
		}
		if (taken != NULL && !taken[node - fields] &&
			strcasecmp(node->field.name, column->field.name) == 0)
		{
			column->is_ambiguous = column->stored != NULL;
			column->stored = node;
		}
	}
}

/* Most files have just the wanted fields, in order, and need no table. */
static void
match_names(MemPool *pool, const ParquetSchema *schema, ReaderColumn *columns, int count)
{
	int same = 0;

	for (; same < LESSER(count, schema->field_count) &&
		   strcmp(schema->fields[same].field.name, columns[same].field.name) == 0;
		 same++)
		columns[same].stored = &schema->fields[same];
	if (same == count)
		return;

	NameTable table = name_table_of(pool, schema);
	bool *taken = POOL_ARRAY(pool, bool, schema->field_count);

	for (int i = 0; i < count; i++)
	{
		if (columns[i].stored == NULL)
			match_by_table(&table, schema->fields, NULL, &columns[i]);
		if (columns[i].stored != NULL)
			taken[columns[i].stored - schema->fields] = true;
	}
	for (int i = same; i < count; i++)
		if (columns[i].stored == NULL)
			match_by_table(&table, schema->fields, taken, &columns[i]);
}

/* The plain integer that an annotation turns into this type, or KIND_OTHER. */
static ValueKind
counted_as(ValueType type)
{
	if (type.kind == KIND_DATE || (type.kind == KIND_TIME && type.precision != 0))
		return KIND_INT32;
	if (type_is_timestamp(type) || type.kind == KIND_TIME)
		return KIND_INT64;
	return KIND_OTHER;
}

/* Hudi before 1.1 could annotate milliseconds as microseconds. Its readers go by the table. */
static bool
is_misannotated(const ParquetSchema *schema, const SchemaNode *leaf, ValueType wanted)
{
	return wanted.kind == KIND_TIMESTAMPTZ && wanted.precision == MILLISECOND_PRECISION &&
		   leaf->field.type.kind == KIND_TIMESTAMPTZ && leaf->layout.form == LAYOUT_SAME &&
		   strcmp(schema->fields[0].field.name, "_hoodie_commit_time") == 0;
}

/*
 * Hudi's writers differ in what they annotate, so the wanted type stands in for what is left out.
 */
static void
adapt_leaf(const ParquetSchema *schema, SchemaNode *leaf, ValueType wanted)
{
	ValueType stored = leaf->field.type;
	ValueLayout *layout = &leaf->layout;

	if ((layout->form == LAYOUT_SAME && stored.kind == counted_as(wanted)) ||
		is_misannotated(schema, leaf, wanted))
		layout->form = wanted.precision == MILLISECOND_PRECISION ? LAYOUT_MILLIS : LAYOUT_SAME;
	else if (wanted.kind == counted_as(stored) && layout->stored_width == value_width(wanted))
		*layout = (ValueLayout){.form = LAYOUT_SAME, .stored_width = layout->stored_width};
	else if (layout->form == LAYOUT_UUID && wanted.kind == KIND_BINARY)
		layout->form = LAYOUT_FIXED_BYTES;
	else if (layout->form != LAYOUT_VOID)
		return;
	leaf->field.type = wanted;
	layout->memory_width = value_width(wanted);
}

static SchemaNode
adapt(MemPool *pool, const ParquetSchema *schema, SchemaNode node, ValueType wanted)
{
	ValueType stored = node.field.type;

	if (stored.kind == KIND_OTHER || wanted.kind == KIND_OTHER)
		return node;
	if (node.children == NULL)
		adapt_leaf(schema, &node, wanted);
	else if (stored.kind == wanted.kind)
	{
		SchemaNode *children = POOL_ARRAY(pool, SchemaNode, stored.child_count);
		Field *fields = POOL_ARRAY(pool, Field, stored.child_count);

		memcpy(children, node.children, stored.child_count * sizeof(SchemaNode));
		for (int i = 0; i < wanted.child_count; i++)
		{
			int source =
				wanted.kind == KIND_STRUCT
					? field_find(stored.children, stored.child_count, wanted.children[i].name)
					: i;

			if (source >= 0)
				children[source] = adapt(pool, schema, children[source], wanted.children[i].type);
		}
		for (int i = 0; i < stored.child_count; i++)
			fields[i] = children[i].field;
		node.children = children;
		node.field.type.children = fields;
	}
	return node;
}

/* Chunk bounds are asked for without a pool, so those that need memory are made in advance. */
static void
prepare_bounds(MemPool *pool, const ParquetReader *reader, ReaderColumn *column)
{
	const SchemaNode *node = column->node;

	if (node == NULL || !column_has_statistics(reader, column) ||
		(layout_loads_as_is(&node->layout) && !column->needs_conversion))
		return;
	column->chunk_bounds = POOL_ARRAY(pool, ValueBounds, reader->meta.row_group_count);
	for (int i = 0; i < reader->meta.row_group_count; i++)
		column->chunk_bounds[i] = column_bounds(
			pool, reader, column, &reader->meta.row_groups[i].chunks[node->first_leaf].stats);
}

static void
bind_column(MemPool *pool, const ParquetSchema *schema, ReaderColumn *column)
{
	const SchemaNode *node = column->stored;
	ValueType wanted = column->field.type;

	if (!value_type_equal(node->field.type, wanted))
	{
		SchemaNode *adapted = POOL_NEW(pool, SchemaNode);

		*adapted = adapt(pool, schema, *node, wanted);
		node = adapted;
		if (!value_type_converts(node->field.type, wanted))
			return;
		column->needs_conversion = !value_type_same_bytes(node->field.type, wanted);
	}
	if (wanted.kind != KIND_OTHER && !column->is_ambiguous)
		column->node = node;
}

void
reader_list_columns(MemPool *pool, ParquetReader *reader)
{
	const ParquetSchema *schema = &reader->meta.schema;

	reader->column_count = schema->field_count;
	reader->columns = POOL_ARRAY(pool, ReaderColumn, schema->field_count);
	for (int i = 0; i < schema->field_count; i++)
	{
		const SchemaNode *node = &schema->fields[i];

		reader->columns[i] = (ReaderColumn){
			.field = node->field,
			.stored = node,
			.node = node->field.type.kind != KIND_OTHER ? node : NULL,
		};
		prepare_bounds(pool, reader, &reader->columns[i]);
	}
}

ParquetReader *
parquet_project(MemPool *pool, const ParquetReader *reader, const Field *fields, int count,
				const Cell *missing, const bool *hidden)
{
	ParquetReader *view = POOL_NEW(pool, ParquetReader);

	*view = *reader;
	view->is_projection = true;
	view->column_count = count;
	view->columns = POOL_ARRAY(pool, ReaderColumn, count);
	for (int i = 0; i < count; i++)
	{
		view->columns[i].field = fields[i];
		view->columns[i].missing = missing != NULL ? missing[i] : (Cell){.is_null = true};
	}
	match_names(pool, &reader->meta.schema, view->columns, count);
	for (ReaderColumn *column = view->columns; column < view->columns + count; column++)
	{
		if (hidden != NULL && hidden[column - view->columns])
			column->stored = NULL;
		if (column->stored != NULL)
			bind_column(pool, &reader->meta.schema, column);
		prepare_bounds(pool, view, column);
	}
	return view;
}

void
column_fail_unreadable(MemPool *pool, const ParquetReader *reader, const ReaderColumn *column)
{
	const char *path = input_path(reader->file);
	ValueType stored = column->stored->field.type;

	if (column->is_ambiguous)
		fail(SQLSTATE_DUPLICATE_COLUMN,
			 "file \"%s\" has several columns whose names differ from \"%s\" only in case", path,
			 column->field.name);
	if (stored.kind == KIND_OTHER || column->field.type.kind == KIND_OTHER)
		fail(SQLSTATE_NOT_SUPPORTED,
			 "column \"%s\" of file \"%s\" has a type that is not supported", column->field.name,
			 path);
	fail(SQLSTATE_DATATYPE_MISMATCH,
		 "file \"%s\" stores column \"%s\" as %s, which cannot be read as %s", path,
		 column->field.name, value_type_name(pool, stored),
		 value_type_name(pool, column->field.type));
}

int
parquet_column_count(const ParquetReader *reader)
{
	return reader->column_count;
}

const Field *
parquet_field(const ParquetReader *reader, int column)
{
	return &reader->columns[column].field;
}

int
parquet_find_column(const ParquetReader *reader, const char *name)
{
	for (int i = 0; i < reader->column_count; i++)
		if (strcmp(reader->columns[i].field.name, name) == 0)
			return i;
	return -1;
}

bool
parquet_column_is_stored(const ParquetReader *reader, int column)
{
	return reader->columns[column].stored != NULL;
}

bool
parquet_column_is_null_type(const ParquetReader *reader, int column)
{
	const SchemaNode *stored = reader->columns[column].stored;

	return stored != NULL && stored->layout.form == LAYOUT_VOID;
}

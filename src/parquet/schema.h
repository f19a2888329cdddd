/* A file's schema: its fields, the leaf columns that store them, and how values are laid out. */
#pragma once

#include "base/vector.h"
#include "parquet/thrift.h"
#include "parquet/value_layout.h"

/* A leaf of the schema, which has a chunk in each row group. */
typedef struct ParquetColumn
{
	const char *name;     /* dotted, if it is nested */
	ValueType ordered_as; /* how stored values compare; KIND_OTHER if we keep no statistics */
	Slice *path;
	int depth;
	PhysicalType physical;
	uint32_t width; /* of a decoded value, or 0 for byte arrays */
	uint8_t max_definition;
	uint8_t max_repetition;
	BoundsOrder order;
	Slice encoded_order; /* if empty, ORDER_OF_TYPE is written */
} ParquetColumn;

/* A field, or a part of one, without the groups that only serve to spell a list or a map. */
typedef struct SchemaNode
{
	Field field;
	struct SchemaNode *children; /* one for each of the type's; NULL for a leaf or KIND_OTHER */
	ValueLayout layout;          /* of a leaf */
	int first_leaf;
	int leaf_count;
	uint8_t definition;    /* the level from which it is not null; entries start one higher */
	uint8_t repetition;    /* of a list or a map: the level of each entry but the first */
	bool has_legacy_shape; /* a list or a map, here or below, is not spelled as we would */
	Slice encoded;         /* of a top-level field: its elements */
	uint32_t element_count;
} SchemaNode;

typedef struct ParquetSchema
{
	Slice encoded; /* the list of elements, which a spliced file repeats byte for byte */
	Slice record_name;
	SchemaNode *fields;
	int field_count;
	ParquetColumn *columns;
	int count;
} ParquetSchema;

/* Which values Spark wrote in its legacy calendar. */
typedef struct LegacyCalendar
{
	bool in_annotated;
	bool in_int96;
} LegacyCalendar;

/* A null takes as much memory as a value of fixed width. `path` is as for fail_over_limit(). */
static inline void
page_require_slots(const char *path, const ParquetColumn *column, uint32_t slots)
{
	require_within_limit(path, "values in a page", slots, MAX_PAGE_SLOTS);
	require_within_limit(path, "bytes in a page", (uint64_t) slots * column->width, MAX_PAGE_BYTES);
}

/* Whether a column's levels say more than which of its values are null. */
static inline bool
column_has_structure(const ParquetColumn *column)
{
	return column->max_definition > 1 || column->max_repetition > 0;
}

static inline bool
column_is_floating(const ParquetColumn *column)
{
	return column->physical == PHYSICAL_FLOAT || column->physical == PHYSICAL_DOUBLE;
}

/* Whether the vectors of a top-level field hold just what the pages of its one leaf do. */
static inline bool
node_stores_as_is(const SchemaNode *node)
{
	return node->children == NULL && layout_stores_as_is(&node->layout);
}

/* `file` is the path for fail_over_limit(). */
ParquetSchema parquet_schema_read(MemPool *pool, ByteReader *in, ThriftType type, const char *file);

/* Field i is copied from kept[i] if `kept` and that are not NULL. */
ParquetSchema parquet_schema_build(MemPool *pool, Slice record_name, const Field *fields,
								   const SchemaNode *const *kept, int count);

void schema_mark_calendar(ParquetSchema *schema, LegacyCalendar calendar);

/*
 * What merging needs to know of a record: its key, its ordering, and whether it is a delete.
 *
 * A `row` has a cell for each of MergeRules.fields. An ordering is an item (base/nested.h) for each
 * ordering field, and so is empty when merging by commit time.
 */
#pragma once

#include "engine/columns.h"

/* A column, or a field within structs. */
typedef struct FieldPath
{
	int column; /* -1 if the table has no such field */
	ValueType type;
	int depth;
	int children[MAX_NESTING_DEPTH];
} FieldPath;

typedef struct MergeRules
{
	const KeyLayout *keys;
	Field *fields; /* the schema's, and Hudi's operation column, which only log records may have */
	int field_count;

	ColumnList key_columns;
	ColumnList ordering_columns;
	ColumnList deciding_columns; /* those above, and all that can mark a delete */

	FieldPath *ordering;
	ValueType *ordering_types;
	int ordering_count;

	FieldPath is_deleted;
	FieldPath marker;
	int operation;
} MergeRules;

/* Fails, with the cause, if the table merges by rules that we do not follow. */
MergeRules *merge_rules_create(MemPool *pool, const KeyLayout *keys);

/*
 * Fails unless the keys that delete blocks hold are sure to be spelled as merge_key() spells them.
 */
void merge_require_comparable_keys(const MergeRules *rules);

/* The results of these two may lie in `space`, which they empty first. */
Cell merge_key(const MergeRules *rules, const Cell *row, ByteBuf *space);
Slice merge_ordering(const MergeRules *rules, const Cell *row, ByteBuf *space);

/* `space` is for scratch. */
bool merge_is_delete(const MergeRules *rules, const Cell *row, ByteBuf *space);

/* Whether a delete with this ordering goes by commit time, as one without any does. */
bool merge_ordering_is_default(const MergeRules *rules, Slice ordering);

int merge_ordering_compare(const MergeRules *rules, Slice a, Slice b);

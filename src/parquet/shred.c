/* Taking the values of a field apart into the slots and levels of one of its leaves. */
#include "parquet/shred.h"

#include "base/nested.h"

/* The nodes from a top-level field down to the leaf. */
typedef const SchemaNode *const *NodePath;

static void
add_levels(PageValues *page, uint8_t repetition, uint8_t definition)
{
	if (column_has_structure(page->column))
		buf_append_byte(&page->definitions, definition);
	if (page->column->max_repetition > 0)
		buf_append_byte(&page->repetitions, repetition);
}

static void
add_gap(PageValues *page, uint8_t repetition, uint8_t definition)
{
	vector_append_null(&page->slots);
	add_levels(page, repetition, definition);
}

static void
add_value(PageValues *page, const SchemaNode *leaf, Slice value, uint8_t repetition)
{
	ByteBuf *bytes = &page->slots.values;
	size_t start = bytes->size;

	if (page->slots.width == 0)
		buf_extend(bytes, LENGTH_SIZE);
	if (!layout_store(&leaf->layout, value, bytes))
		layout_fail_store(&leaf->layout, page->column->name, value);
	if (page->slots.width == 0)
		store_u32(bytes->data + start, (uint32_t) (bytes->size - start - LENGTH_SIZE));
	vector_end_row(&page->slots, false);
	add_levels(page, repetition, leaf->definition);
}

static void shred(PageValues *page, NodePath path, Cell cell, uint8_t repetition);

/* A struct is like a list or a map with just one entry. */
static void
shred_entries(PageValues *page, NodePath path, Slice items, uint8_t repetition)
{
	const SchemaNode *node = path[0];
	int wanted = (int) (path[1] - node->children);
	Cell item;

	for (int child = 0; nested_next(&items, &item);)
	{
		if (child == wanted)
		{
			shred(page, path + 1, item, repetition);
			if (node->field.type.kind == KIND_STRUCT)
				return;
			repetition = node->repetition;
		}
		child = child + 1 < node->field.type.child_count ? child + 1 : 0;
	}
	if (node->field.type.kind == KIND_STRUCT)
		fail(SQLSTATE_INTERNAL, "a value lacks the field of column \"%s\"", page->column->name);
}

static void
shred(PageValues *page, NodePath path, Cell cell, uint8_t repetition)
{
	const SchemaNode *node = path[0];

	if (cell.is_null && !node->field.nullable)
		fail(SQLSTATE_DATA_EXCEPTION, "column \"%s\" is stored as required, and cannot be null",
			 page->column->name);
	if (cell.is_null)
		add_gap(page, repetition, node->definition - 1);
	else if (node->children == NULL)
		add_value(page, node, cell.bytes, repetition);
	else if (cell.bytes.size == 0 && node->field.type.kind != KIND_STRUCT)
		add_gap(page, repetition, node->definition);
	else
		shred_entries(page, path, cell.bytes, repetition);
}

static void
shred_each(const SchemaNode *node, int leaf, const Vector *values, uint32_t first, uint32_t count,
		   PageValues *page)
{
	const SchemaNode *path[MAX_NESTING_DEPTH + 1] = {node};

	for (int depth = 1; node->children != NULL; path[depth++] = node)
		for (node = node->children; leaf >= node->first_leaf + node->leaf_count;)
			node++;
	for (uint32_t row = first; row < first + count; row++)
		shred(page, path, vector_cell(values, values->count > 1 ? row : 0), 0);
	page->rows += count;
}

void
shred_rows(const SchemaNode *node, int leaf, const Vector *values, uint32_t first, uint32_t count,
		   PageValues *page)
{
	bool is_other = node->field.type.kind == KIND_OTHER;

	if (is_other && !node->field.nullable)
		fail(SQLSTATE_NOT_SUPPORTED,
			 "cannot add rows: column \"%s\" cannot be null, and its type is not supported",
			 node->field.name);
	if (is_other || (values->count == 1 && vector_is_null(values, 0) && node->field.nullable))
		page_values_add_nulls(page, count);
	else if (node_stores_as_is(node))
		page_values_import(page, values, first, count);
	else
		shred_each(node, leaf, values, first, count, page);
}

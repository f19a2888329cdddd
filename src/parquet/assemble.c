/*
 * Putting the values of a field together. The first leaf below a node tells its shape, and every
 * other leaf must agree, level for level.
 */
#include "parquet/assemble.h"

#include "base/nested.h"

#define NO_PAGE UINT32_MAX

typedef struct LeafCursor
{
	LeafReader *leaf;
	const PageValues *values;
	uint32_t page; /* that is in `values` */
	uint32_t row;  /* that starts at `slot`, between calls */
	uint32_t slot;
} LeafCursor;

struct Assembler
{
	const SchemaNode *node;
	LeafCursor *cursors;
	ByteBuf *out;
};

Assembler *
assembler_create(MemPool *pool, const SchemaNode *node, LeafReader *const *leaves)
{
	Assembler *assembler = POOL_NEW(pool, Assembler);

	assembler->node = node;
	assembler->cursors = POOL_ARRAY(pool, LeafCursor, node->leaf_count);
	for (int i = 0; i < node->leaf_count; i++)
		assembler->cursors[i] =
			(LeafCursor){.leaf = leaves[i], .values = &leaves[i]->decoder->page, .page = NO_PAGE};
	return assembler;
}

static LeafCursor *
cursor_of(const Assembler *assembler, const SchemaNode *node)
{
	return &assembler->cursors[node->first_leaf - assembler->node->first_leaf];
}

static _Noreturn void
fail_levels(const LeafCursor *cursor)
{
	leaf_fail_damaged(cursor->leaf, "has levels that do not fit its field");
}

static uint8_t
next_repetition(const LeafCursor *cursor)
{
	const PageValues *page = cursor->values;

	return page->column->max_repetition > 0 && cursor->slot < page->slots.count
			   ? page->repetitions.data[cursor->slot]
			   : 0;
}

static uint8_t
next_definition(const LeafCursor *cursor)
{
	const PageValues *page = cursor->values;

	if (cursor->slot == page->slots.count)
		fail_levels(cursor);
	if (column_has_structure(page->column))
		return page->definitions.data[cursor->slot];
	return page->column->max_definition - vector_is_null(&page->slots, cursor->slot);
}

/* A null, or a list or map without entries, takes one slot of every leaf below it. */
static void
pass_over(const Assembler *assembler, const SchemaNode *node, uint8_t repetition,
		  uint8_t definition)
{
	LeafCursor *cursors = cursor_of(assembler, node);

	for (LeafCursor *cursor = cursors; cursor < cursors + node->leaf_count; cursor++)
	{
		if (next_definition(cursor) != definition || next_repetition(cursor) != repetition)
			fail_levels(cursor);
		cursor->slot++;
	}
}

/* Takes the node if it is null. */
static bool
take_null(const Assembler *assembler, const SchemaNode *node, uint8_t repetition)
{
	const LeafCursor *cursor = cursor_of(assembler, node);

	if (next_definition(cursor) >= node->definition)
		return false;
	if (!node->field.nullable)
		fail_levels(cursor);
	pass_over(assembler, node, repetition, node->definition - 1);
	return true;
}

static void
take_leaf(const Assembler *assembler, const SchemaNode *node, uint8_t repetition)
{
	LeafCursor *cursor = cursor_of(assembler, node);
	const PageValues *page = cursor->values;
	Slice stored = page->indexed ? slot_value(&cursor->leaf->decoder->dictionary,
											  page_indices(page)[cursor->slot])
								 : slot_value(&page->slots, cursor->slot);

	if (next_repetition(cursor) != repetition)
		fail_levels(cursor);
	if (!layout_load(&node->layout, stored, assembler->out))
		layout_fail_load(&node->layout, page->column->name, input_path(cursor->leaf->reader->file));
	cursor->slot++;
}

static void take_value(const Assembler *assembler, const SchemaNode *node, uint8_t repetition);

static void
take_children(const Assembler *assembler, const SchemaNode *node, uint8_t repetition)
{
	for (int i = 0; i < node->field.type.child_count; i++)
	{
		if (take_null(assembler, &node->children[i], repetition))
		{
			nested_append_null(assembler->out);
			continue;
		}

		size_t start = nested_begin_item(assembler->out);

		take_value(assembler, &node->children[i], repetition);
		nested_end_item(assembler->out, start);
	}
}

/* Takes a node that is not null. Its first slot in each leaf must have this repetition level. */
static void
take_value(const Assembler *assembler, const SchemaNode *node, uint8_t repetition)
{
	const LeafCursor *cursor = cursor_of(assembler, node);

	if (node->children == NULL)
		take_leaf(assembler, node, repetition);
	else if (node->field.type.kind == KIND_STRUCT)
		take_children(assembler, node, repetition);
	else if (next_definition(cursor) == node->definition)
		pass_over(assembler, node, repetition, node->definition);
	else
	{
		take_children(assembler, node, repetition);
		while (next_repetition(cursor) == node->repetition)
		{
			/* A dictionary lets a small page stand for a great many bytes. */
			if (assembler->out->size > UINT32_MAX)
				vector_fail_too_large();
			take_children(assembler, node, node->repetition);
		}
	}
}

/* Leaves the cursor without a page, so that a failure cannot leave it astray. */
static void
seek(LeafCursor *cursor, uint32_t row)
{
	uint32_t page = leaf_page_of_row(cursor->leaf, row);
	bool is_decoded = page == cursor->page;

	cursor->page = NO_PAGE;
	if (!is_decoded)
		leaf_decode_page(cursor->leaf, page, &cursor->leaf->decoder->page);
	if (!is_decoded || row < cursor->row)
	{
		cursor->row = cursor->leaf->pages[page].first_row;
		cursor->slot = 0;
	}
	cursor->slot = page_values_skip_rows(cursor->values, cursor->slot, row - cursor->row);
}

void
assemble_rows(Assembler *assembler, uint32_t first, uint32_t count, Vector *values)
{
	const SchemaNode *node = assembler->node;
	LeafCursor *end = assembler->cursors + node->leaf_count;

	assembler->out = &values->values;
	for (LeafCursor *cursor = assembler->cursors; cursor < end; cursor++)
		seek(cursor, first);
	for (uint32_t i = 0; i < count; i++)
	{
		if (take_null(assembler, node, 0))
			vector_append_null(values);
		else
		{
			take_value(assembler, node, 0);
			vector_end_row(values, false);
		}
	}
	for (LeafCursor *cursor = assembler->cursors; cursor < end; cursor++)
	{
		if (next_repetition(cursor) != 0)
			fail_levels(cursor);
		cursor->page = leaf_page_of_row(cursor->leaf, first);
		cursor->row = first + count;
	}
}

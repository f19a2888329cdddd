/* Reading one of a reader's columns in a row group, from as many leaves as store it. */
#include <stdatomic.h>
#include <stdlib.h>

#include "base/value_convert.h"
#include "parquet/assemble.h"

/* A column that the file lacks is handed out in pages no larger than this. */
#define MISSING_PAGE_ROWS 4096
#define MISSING_PAGE_BYTES MEGABYTE

struct ChunkReader
{
	MemPool *pool;
	const ParquetReader *reader;
	const ReaderColumn *column;
	LeafReader *leaf;     /* the first; NULL if the file lacks the column */
	Assembler *assembler; /* NULL if the leaf's values can be handed out as they are */
	Vector unconverted;
	PageLocation *pages; /* only their first rows count; one more follows the last */
	uint32_t page_count;
	uint64_t dictionary; /* as in a ColumnRun; 0 until one has had indices */
};

static void
cut_missing_column(ChunkReader *chunk, uint32_t rows)
{
	size_t page_rows =
		LESSER(MISSING_PAGE_ROWS, MISSING_PAGE_BYTES / (chunk->column->missing.bytes.size + 1) + 1);

	chunk->page_count = (uint32_t) divide_up(rows, page_rows);
	chunk->pages = POOL_ARRAY(chunk->pool, PageLocation, chunk->page_count + 1);
	for (uint32_t i = 0; i <= chunk->page_count; i++)
		chunk->pages[i].first_row = (uint32_t) LESSER(i * page_rows, rows);
}

static int
compare_first_rows(const void *a, const void *b)
{
	uint32_t of_a = ((const PageLocation *) a)->first_row;
	uint32_t of_b = ((const PageLocation *) b)->first_row;

	return (of_a > of_b) - (of_a < of_b);
}

/* Starts a page wherever one of the leaves does. */
static void
cut_nested_column(ChunkReader *chunk, LeafReader *const *leaves, int leaf_count)
{
	ByteBuf all = buf_new(chunk->pool);

	for (int i = 0; i < leaf_count; i++)
		buf_append(&all, leaves[i]->pages, (leaves[i]->page_count + 1) * sizeof(PageLocation));

	size_t count = all.size / sizeof(PageLocation);

	qsort(all.data, count, sizeof(PageLocation), compare_first_rows);
	chunk->pages = (PageLocation *) all.data;
	chunk->page_count = 0;
	for (size_t i = 1; i < count; i++)
		if (chunk->pages[i].first_row != chunk->pages[chunk->page_count].first_row)
			chunk->pages[++chunk->page_count] = chunk->pages[i];
}

static void
open_leaves(ChunkReader *chunk, int row_group)
{
	MemPool *pool = chunk->pool;
	const SchemaNode *node = chunk->column->node;
	LeafReader **leaves = POOL_ARRAY(pool, LeafReader *, node->leaf_count);
	CodecContexts *codecs = codec_contexts_create(pool);

	for (int i = 0; i < node->leaf_count; i++)
		leaves[i] = leaf_open(pool, chunk->reader, row_group, node->first_leaf + i,
							  page_decoder_create(pool, codecs), false);
	chunk->leaf = leaves[0];
	chunk->pages = leaves[0]->pages;
	chunk->page_count = leaves[0]->page_count;
	if (node->leaf_count > 1)
		cut_nested_column(chunk, leaves, node->leaf_count);
	if (node->children != NULL || !layout_loads_as_is(&node->layout))
		chunk->assembler = assembler_create(pool, node, leaves);
	chunk->unconverted = vector_new(pool, value_width(node->field.type));
}

ChunkReader *
chunk_open(MemPool *pool, const ParquetReader *reader, int row_group, int column)
{
	ChunkReader *chunk = POOL_NEW(pool, ChunkReader);

	*chunk = (ChunkReader){.pool = pool, .reader = reader, .column = &reader->columns[column]};
	if (chunk->column->stored == NULL)
		cut_missing_column(chunk, reader->meta.row_groups[row_group].rows);
	else if (chunk->column->node == NULL)
		column_fail_unreadable(pool, reader, chunk->column);
	else
		open_leaves(chunk, row_group);
	return chunk;
}

uint32_t
chunk_page_count(const ChunkReader *chunk)
{
	return chunk->page_count;
}

uint32_t
chunk_page_of_row(const ChunkReader *chunk, uint32_t row)
{
	return page_of_row(chunk->pages, chunk->page_count, row);
}

uint32_t
chunk_page_first_row(const ChunkReader *chunk, uint32_t page)
{
	return chunk->pages[page].first_row;
}

ValueBounds
chunk_page_bounds(ChunkReader *chunk, uint32_t page)
{
	const ValueStats *stats = NULL;

	if (column_has_statistics(chunk->reader, chunk->column))
	{
		stats = leaf_page_stats(chunk->leaf);
		stats = stats != NULL ? &stats[page] : &chunk->leaf->meta->stats;
	}
	return column_bounds(chunk->pool, chunk->reader, chunk->column, stats);
}

void
chunk_read_page(ChunkReader *chunk, uint32_t page, Vector *values)
{
	const ReaderColumn *column = chunk->column;
	uint32_t first = chunk->pages[page].first_row;
	uint32_t count = chunk->pages[page + 1].first_row - first;
	Vector *loaded = column->needs_conversion ? &chunk->unconverted : values;

	if (values->width != value_width(column->field.type))
		fail(SQLSTATE_INTERNAL, "column \"%s\" has a width of %u, not %u", column->field.name,
			 value_width(column->field.type), values->width);
	vector_clear(&chunk->unconverted);
	if (chunk->leaf == NULL)
		while (count-- > 0)
			vector_append_cell(values, column->missing);
	else if (chunk->assembler != NULL)
		assemble_rows(chunk->assembler, first, count, loaded);
	else
	{
		PageDecoder *decoder = chunk->leaf->decoder;

		leaf_decode_page(chunk->leaf, page, &decoder->page);
		page_values_export(&decoder->page, &decoder->dictionary, loaded);
	}
	if (column->needs_conversion)
		vector_convert(column->node->field.type, column->field.type, loaded, values);
}

static bool
is_stored_as_read(const ChunkReader *chunk)
{
	return chunk->leaf != NULL && chunk->assembler == NULL && !chunk->column->needs_conversion;
}

ColumnRun
chunk_decode_page(ChunkReader *chunk, uint32_t page, Vector *spare)
{
	static _Atomic uint64_t dictionaries;

	vector_clear(spare);
	if (!is_stored_as_read(chunk))
	{
		chunk_read_page(chunk, page, spare);
		return run_of_vector(spare);
	}

	PageValues *decoded = &chunk->leaf->decoder->page;
	Vector *dictionary = &chunk->leaf->decoder->dictionary;

	leaf_decode_page(chunk->leaf, page, decoded);

	/* A null's index must lead to some entry. */
	if (decoded->indexed && dictionary->count == 0)
	{
		page_values_export(decoded, dictionary, spare);
		return run_of_vector(spare);
	}

	ColumnRun run = run_of_vector(decoded->indexed ? dictionary : &decoded->slots);

	run.nulls = decoded->slots.nulls.data;
	run.prefix = run.entries->width == 0 ? LENGTH_SIZE : 0;
	if (!decoded->indexed)
		return run;
	if (chunk->dictionary == 0)
		chunk->dictionary = atomic_fetch_add_explicit(&dictionaries, 1, memory_order_relaxed) + 1;
	run.indices = page_indices(decoded);
	run.dictionary = chunk->dictionary;
	return run;
}

ValuePicker *
value_picker_create(MemPool *pool)
{
	PageDecoder *decoder = page_decoder_create(pool, codec_contexts_create(pool));

	decoder->holder = pool_create(pool);
	return decoder;
}

bool
chunk_pick_value(ChunkReader *chunk, uint32_t row, ValuePicker *picker, Cell *cell)
{
	return is_stored_as_read(chunk) && leaf_pick_value(chunk->leaf, row, picker, cell);
}

static bool
stands_alone(const ChunkReader *chunk)
{
	return is_stored_as_read(chunk) && chunk->leaf->dictionary.size == 0;
}

bool
chunk_pages_are_copies(ChunkReader *a, uint32_t page_of_a, ChunkReader *b, uint32_t page_of_b)
{
	const PageLocation *in_a = &a->pages[page_of_a];
	const PageLocation *in_b = &b->pages[page_of_b];

	if (!stands_alone(a) || !stands_alone(b) || in_a->size != in_b->size ||
		in_a[1].first_row - in_a->first_row != in_b[1].first_row - in_b->first_row ||
		a->leaf->meta->codec != b->leaf->meta->codec ||
		a->leaf->column->max_definition != b->leaf->column->max_definition)
		return false;
	return slice_equal(leaf_read_range(a->leaf, in_a->offset, in_a->size),
					   leaf_read_range(b->leaf, in_b->offset, in_b->size));
}

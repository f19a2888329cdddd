/* Encoding a column afresh from what a projection reads: converted values, or a default. */
#include "parquet/rewrite.h"

#include "parquet/bloom_filter.h"
#include "parquet/source.h"

typedef struct Rewrite
{
	const ChunkOrder *order; /* of the first leaf; the others have the same edit */
	ChunkBuilder *builders;
	ByteBuf bloom_bits; /* empty unless a filter is due, which it is only for a single leaf */
	uint32_t edits_done;
	uint32_t deletions_done;
} Rewrite;

static void
add_rows(Rewrite *rewrite, const Vector *values, uint32_t count)
{
	for (int i = 0; i < rewrite->order->node->leaf_count; i++)
		builder_add_rows(&rewrite->builders[i], values, count);
	if (rewrite->bloom_bits.size > 0)
		bloom_filter_add_rows(&rewrite->bloom_bits, rewrite->order, values, count,
							  &rewrite->builders->work->page);
}

/* Appends what becomes of the old rows that start at `first_row`. */
static void
apply_edit(Rewrite *rewrite, const Vector *old, uint32_t first_row, Vector *result)
{
	const ChunkOrder *order = rewrite->order;
	const ColumnEdit *edit = &order->edit;

	for (uint32_t i = 0; i < old->count; i++)
	{
		uint32_t edited = rewrite->edits_done;

		if (rewrite->deletions_done < order->deleted_count &&
			order->deleted_rows[rewrite->deletions_done] == first_row + i)
			rewrite->deletions_done++;
		else if (edited < edit->count && edit->rows[edited] == first_row + i)
		{
			vector_append_cell(result,
							   vector_cell(edit->values, edit->values->count > 1 ? edited : 0));
			rewrite->edits_done++;
		}
		else
			vector_append_cell(result, vector_cell(old, i));
	}
}

static void
add_old_rows(Rewrite *rewrite, MemPool *pool)
{
	const ChunkOrder *order = rewrite->order;
	const ReaderColumn *column = &order->source->columns[order->source_column];
	Vector old = vector_new(pool, value_width(column->field.type));
	Vector result = old;

	if (column->stored == NULL && order->edit.count == 0)
	{
		vector_append_cell(&old, column->missing);
		add_rows(rewrite, &old, order->rows - order->appended_count);
		return;
	}

	ChunkReader *chunk = chunk_open(pool, order->source, order->row_group, order->source_column);

	for (uint32_t page = 0; page < chunk_page_count(chunk); page++)
	{
		vector_clear(&old);
		vector_clear(&result);
		chunk_read_page(chunk, page, &old);
		apply_edit(rewrite, &old, chunk_page_first_row(chunk, page), &result);
		add_rows(rewrite, &result, result.count);
	}
}

void
rewrite_column(const ChunkOrder *orders, Workspace *const *works, ChunkDraft *drafts)
{
	int leaf_count = orders->node->leaf_count;

	for (int i = 0; i < leaf_count; i++)
		pool_reset(drafts[i].pool);

	MemPool *pool = pool_create(drafts->pool);
	Rewrite rewrite = {.order = orders, .builders = POOL_ARRAY(pool, ChunkBuilder, leaf_count)};

	for (int i = 0; i < leaf_count; i++)
		rewrite.builders[i] = builder_start(&orders[i], works[i], &drafts[i], orders->codec);
	if (bloom_filter_is_due(orders))
		rewrite.bloom_bits = bloom_filter_start(pool, orders->rows);
	if (orders->edit.fill)
		add_rows(&rewrite, orders->edit.values, orders->rows);
	else
	{
		add_old_rows(&rewrite, pool);
		add_rows(&rewrite, orders->appended, orders->appended_count);
	}
	for (int i = 0; i < leaf_count; i++)
		builder_finish(&rewrite.builders[i]);
	if (rewrite.bloom_bits.size > 0)
		bloom_filter_finish(&rewrite.bloom_bits, drafts);
	pool_destroy(pool);
}

/* Turning the orders for a row group into chunks. */
#include "parquet/drafter.h"

#include "base/parallel.h"
#include "parquet/bloom_filter.h"
#include "parquet/rewrite.h"
#include "parquet/source.h"

/* Starting a thread pays once about this many values are to be encoded. */
#define PARALLEL_VALUES 32768

#define MOST_EXPECTED_GROUP_BYTES (16 * MEGABYTE)

static ChunkDraft
empty_draft(MemPool *pool)
{
	return (ChunkDraft){.pool = pool_create(pool), .bytes = buf_new(pool_create(pool))};
}

Drafter *
drafter_create(MemPool *pool, size_t leaf_count)
{
	Drafter *drafter = POOL_NEW(pool, Drafter);

	*drafter = (Drafter){
		.pool = pool,
		.count = leaf_count,
		.orders = POOL_ARRAY(pool, ChunkOrder, leaf_count),
		.drafts = POOL_ARRAY(pool, ChunkDraft, leaf_count),
		.idle_lock = PTHREAD_MUTEX_INITIALIZER,
	};
	for (size_t leaf = 0; leaf < leaf_count; leaf++)
		drafter->drafts[leaf] = empty_draft(pool);
	return drafter;
}

ChunkDraft
drafter_detach(Drafter *drafter, size_t leaf)
{
	ChunkDraft draft = drafter->drafts[leaf];

	drafter->drafts[leaf] = empty_draft(drafter->pool);
	return draft;
}

static Workspace *
take_workspace(Drafter *drafter)
{
	pthread_mutex_lock(&drafter->idle_lock);
	Workspace *work = drafter->idle_workspaces;
	if (work != NULL)
		drafter->idle_workspaces = work->next_idle;
	pthread_mutex_unlock(&drafter->idle_lock);

	return work != NULL ? work : workspace_create(pool_create(drafter->pool));
}

static void
return_workspace(Drafter *drafter, Workspace *work)
{
	pthread_mutex_lock(&drafter->idle_lock);
	work->next_idle = drafter->idle_workspaces;
	drafter->idle_workspaces = work;
	pthread_mutex_unlock(&drafter->idle_lock);
}

static void
draft_rewritten_column(Drafter *drafter, const SchemaNode *node)
{
	MemPool *pool = pool_create(drafter->pool);
	Workspace **works = POOL_ARRAY(pool, Workspace *, node->leaf_count);

	for (int i = 0; i < node->leaf_count; i++)
		works[i] = take_workspace(drafter);
	rewrite_column(&drafter->orders[node->first_leaf], works, &drafter->drafts[node->first_leaf]);
	for (int i = 0; i < node->leaf_count; i++)
		return_workspace(drafter, works[i]);
	pool_destroy(pool);
}

static void
draft_chunk(void *arg, size_t leaf)
{
	Drafter *drafter = arg;
	const ChunkOrder *order = &drafter->orders[leaf];

	if (!order_is_rewrite(order))
	{
		Workspace *work = take_workspace(drafter);

		splice_chunk(order, work, &drafter->drafts[leaf]);
		bloom_filter_settle(order, work, &drafter->drafts[leaf]);
		return_workspace(drafter, work);
	}
	else if (order->leaf == order->node->first_leaf)
		draft_rewritten_column(drafter, order->node);
}

/* Changes here and there leave no run that a remote store would copy, so all is read. */
static void
expect_patched_group(const ChunkOrder *order)
{
	const RowGroupMeta *group = &order->source->meta.row_groups[order->row_group];
	uint64_t start = group->chunks[0].pages.offset;
	uint64_t size = 0;

	for (uint32_t i = 0; i < group->chunk_count; i++)
		size += group->chunks[i].pages.size;
	if (size <= MOST_EXPECTED_GROUP_BYTES && start + size <= input_size(order->source->file))
		input_expect(order->source->file, start, size);
}

static bool
is_patch(const ChunkOrder *order)
{
	return order->source != NULL &&
		   (order->deleted_count > 0 || (order->edit.count > 0 && order->edit.count < order->rows));
}

void
drafter_run(Drafter *drafter)
{
	size_t count = drafter->count;
	uint64_t values = 0;
	const ChunkOrder *patch = NULL;

	for (const ChunkOrder *order = drafter->orders; order < drafter->orders + count; order++)
	{
		uint64_t touched = (uint64_t) order->edit.count + order->deleted_count;
		uint64_t encoded = touched * order->page_rows + order->appended_count;

		values +=
			order->reencode || order_is_rewrite(order) ? order->rows : LESSER(encoded, order->rows);
		patch = is_patch(order) ? order : patch;
	}
	if (patch != NULL)
		expect_patched_group(patch);
	if (values >= PARALLEL_VALUES)
		parallel_for(count, draft_chunk, drafter);
	else
		for (size_t column = 0; column < count; column++)
			draft_chunk(drafter, column);
}

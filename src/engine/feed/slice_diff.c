/*
 * The rows in which two states of some file groups differ.
 *
 * The rows that alignment leaves over are paired by key: first in step, which finds those that were
 * updated in their place, and then across groups. There, one that has only moved cancels with its
 * old self first, so that another row with the same key cannot take that for its before image.
 */
#include "engine/feed/slice_diff.h"

#include "base/nested.h"
#include "engine/columns.h"
#include "engine/feed/row_store.h"
#include "engine/feed/slice_rows.h"
#include "engine/settings.h"
#include "index/key_map.h"

typedef struct Diff
{
	const DiffRequest *request;
	DiffSink sink;
	void *arg;
	ColumnList columns;
	ColumnList values; /* those of them that are not meta columns */
	ByteBuf record_key;
	ByteBuf identity;
	ByteBuf new_identity;
	size_t pair; /* that is being read */

	SpillBudget budget;
	RowStore *old_rows; /* each linked to the one before it with the same identity */
	RowStore *new_rows; /* each linked to the last such old row, and then to its own */
	KeyMap *last_old_rows;
} Diff;

static void
choose_columns(MemPool *pool, Diff *diff)
{
	const KeyLayout *keys = diff->request->keys;
	int stamp[] = {META_COMMIT_TIME, META_RECORD_KEY};

	diff->columns.columns = POOL_ARRAY(pool, int, keys->schema->count);
	diff->values.columns = POOL_ARRAY(pool, int, keys->schema->count);
	columns_add_all(&diff->columns, &diff->request->columns);
	columns_add_all(&diff->columns, keys->config->populate_meta_fields
										? &(ColumnList){stamp, COUNT_OF(stamp)}
										: &keys->key);
	for (int i = 0; i < diff->columns.count; i++)
		if (diff->columns.columns[i] >= META_COLUMN_COUNT)
			diff->values.columns[diff->values.count++] = diff->columns.columns[i];
}

static Cell
record_key_of(Diff *diff, const Cell *row)
{
	const KeyLayout *keys = diff->request->keys;

	if (keys->config->populate_meta_fields)
		return row[META_RECORD_KEY];
	if (keys->key.count == 0)
		return (Cell){.is_null = true};
	diff->record_key.size = 0;
	record_key_append(keys, row, &diff->record_key);
	return (Cell){.bytes = buf_slice(&diff->record_key)};
}

/* Without its images. A row that has no key is known by its values. */
static RowDiff
identify(Diff *diff, const Cell *row, size_t pair)
{
	const SlicePair *slices = &diff->request->pairs[pair];
	RowDiff result = {.record_key = record_key_of(diff, row), .pair = pair};
	ByteBuf *identity = &diff->identity;

	result.identity = result.record_key.bytes;
	if (!result.record_key.is_null && diff->request->keys->config->key_is_global)
		return result;
	identity->size = 0;
	nested_append(identity, result.record_key);
	for (int i = 0; result.record_key.is_null && i < diff->values.count; i++)
		nested_append(identity, row[diff->values.columns[i]]);
	buf_append_text(identity, (slices->after != NULL ? slices->after : slices->before)->partition);
	result.identity = buf_slice(identity);
	return result;
}

static void
emit_new(Diff *diff, const Cell *before, const Cell *after, size_t pair)
{
	RowDiff result = identify(diff, after, pair);

	result.before = before;
	result.after = after;
	diff->sink(diff->arg, &result);
}

static void
emit_gone(Diff *diff, const Cell *before, size_t pair)
{
	RowDiff result = identify(diff, before, pair);

	result.before = before;
	diff->sink(diff->arg, &result);
}

static void
emit_insert(void *arg, const Cell *row)
{
	emit_new(arg, NULL, row, ((Diff *) arg)->pair);
}

static void
emit_delete(void *arg, const Cell *row)
{
	emit_gone(arg, row, ((Diff *) arg)->pair);
}

/* 0 if there is none. */
static uint64_t
last_old_row(const Diff *diff, Slice identity)
{
	uint64_t address;

	return key_map_get(diff->last_old_rows, identity, &address) ? address : 0;
}

static void
keep_old_row(void *arg, const Cell *row)
{
	Diff *diff = arg;

	row_store_add(diff->old_rows, row, diff->pair);
}

static void
keep_new_row(void *arg, const Cell *row)
{
	Diff *diff = arg;

	row_store_add(diff->new_rows, row, diff->pair);
}

static bool
is_deleted_outright(const DiffRequest *request, size_t pair)
{
	return request->deletes_replaced_rows && request->pairs[pair].after == NULL;
}

static bool
is_stamped(const DiffRequest *request, const Cell *row)
{
	InstantTime time;

	return instant_parse(row[META_COMMIT_TIME].bytes, &time) &&
		   instant_is_among(request->stamps, request->stamp_count, time);
}

static bool
have_equal_values(const Diff *diff, const Cell *a, const Cell *b)
{
	for (int i = 0; i < diff->values.count; i++)
		if (!cells_equal(a[diff->values.columns[i]], b[diff->values.columns[i]]))
			return false;
	return true;
}

/*
 * Takes a free old row of a chain: one with the values of `like`, or any if that is NULL. Returns 0
 * if there is none. Taken rows leave the chain, which can be long where keys repeat.
 */
static uint64_t
take_old_row(Diff *diff, uint64_t address, const Cell *like)
{
	for (StoredRow previous = {0}; address != 0;)
	{
		StoredRow row = row_store_get(diff->old_rows, address);

		if (row.pairing == ROW_FREE &&
			(like == NULL || have_equal_values(diff, like, row_store_cells(diff->old_rows, &row))))
		{
			row.pairing = ROW_PAIRED;
			row_store_update(diff->old_rows, &row);
			return address;
		}
		address = row.link;
		if (row.pairing == ROW_FREE || previous.address == 0)
			previous = row;
		else
		{
			previous.link = address;
			row_store_update(diff->old_rows, &previous);
		}
	}
	return 0;
}

static void
pair_rows_in_step(Diff *diff)
{
	StoredRow new = {0};
	bool has_new = row_store_next(diff->new_rows, &new);

	for (StoredRow old = {0}; has_new && row_store_next(diff->old_rows, &old);)
	{
		while (has_new && new.pair < old.pair)
			has_new = row_store_next(diff->new_rows, &new);
		if (!has_new || new.pair != old.pair)
			continue;

		const Cell *before = row_store_cells(diff->old_rows, &old);
		const Cell *after = row_store_cells(diff->new_rows, &new);
		Slice identity = identify(diff, after, new.pair).identity;

		diff->new_identity.size = 0;
		buf_append(&diff->new_identity, identity.data, identity.size);
		if (!slice_equal(buf_slice(&diff->new_identity), identify(diff, before, old.pair).identity))
			continue;
		old.pairing = ROW_PAIRED;
		new.pairing = !is_stamped(diff->request, after) && have_equal_values(diff, before, after)
						  ? ROW_CANCELLED
						  : ROW_PAIRED;
		new.link = old.address;
		row_store_update(diff->old_rows, &old);
		row_store_update(diff->new_rows, &new);
		has_new = row_store_next(diff->new_rows, &new);
	}
}

/* Returns whether there are any. */
static bool
chain_free_old_rows(Diff *diff)
{
	for (StoredRow row = {0}; row_store_next(diff->old_rows, &row);)
	{
		if (row.pairing != ROW_FREE || is_deleted_outright(diff->request, row.pair))
			continue;

		Slice identity = identify(diff, row_store_cells(diff->old_rows, &row), row.pair).identity;

		row.link = last_old_row(diff, identity);
		key_map_put(diff->last_old_rows, identity, row.address);
		if (row.link != 0)
			row_store_update(diff->old_rows, &row);
	}
	return key_map_count(diff->last_old_rows) > 0;
}

static void
pair_rows_across_groups(Diff *diff)
{
	for (StoredRow row = {0}; row_store_next(diff->new_rows, &row);)
	{
		if (row.pairing != ROW_FREE)
			continue;

		const Cell *cells = row_store_cells(diff->new_rows, &row);

		row.link = last_old_row(diff, identify(diff, cells, row.pair).identity);
		if (!is_stamped(diff->request, cells) && take_old_row(diff, row.link, cells) != 0)
			row.pairing = ROW_CANCELLED;
		if (row.link != 0)
			row_store_update(diff->new_rows, &row);
	}
	for (StoredRow row = {0}; row_store_next(diff->new_rows, &row);)
		if (row.pairing == ROW_FREE && row.link != 0)
		{
			row.link = take_old_row(diff, row.link, NULL);
			row_store_update(diff->new_rows, &row);
		}
}

static void
emit_kept_rows(Diff *diff)
{
	if (!row_store_is_empty(diff->new_rows))
	{
		pair_rows_in_step(diff);
		if (chain_free_old_rows(diff))
			pair_rows_across_groups(diff);
	}
	for (StoredRow row = {0}; row_store_next(diff->old_rows, &row);)
		if (row.pairing == ROW_FREE)
			emit_gone(diff, row_store_cells(diff->old_rows, &row), row.pair);
	for (StoredRow row = {0}; row_store_next(diff->new_rows, &row);)
	{
		if (row.pairing == ROW_CANCELLED)
			continue;

		StoredRow old = row.link != 0 ? row_store_get(diff->old_rows, row.link) : (StoredRow){0};

		emit_new(diff, row.link != 0 ? row_store_cells(diff->old_rows, &old) : NULL,
				 row_store_cells(diff->new_rows, &row), row.pair);
	}
}

static SliceRows *
open_side(MemPool *pool, const Diff *diff, const FileSlice *slice, DiffSide side)
{
	return slice == NULL ? NULL
						 : slice_rows_open(pool, diff->request->keys, &diff->columns, slice, side);
}

static void
read_pair(MemPool *pool, Diff *diff, RowSink old_row, RowSink new_row)
{
	const DiffRequest *request = diff->request;
	const SlicePair *pair = &request->pairs[diff->pair];
	MemPool *scratch = pool_create(pool);
	SliceRows *before = open_side(scratch, diff, pair->before, request->before);
	SliceRows *after = open_side(scratch, diff, pair->after, request->after);

	if (before != NULL && after != NULL)
		slice_rows_omit_shared(before, after);
	if (before != NULL)
		slice_rows_read(before, old_row, diff);
	if (after != NULL)
		slice_rows_read(after, new_row, diff);
	pool_destroy(scratch);
}

/* The number of pairs up to the last that has rows on that side. */
static size_t
pairs_with_rows(const DiffRequest *request, bool after)
{
	size_t count = request->pair_count;

	while (count > 0 &&
		   (after ? request->pairs[count - 1].after : request->pairs[count - 1].before) == NULL)
		count--;
	return count;
}

void
slices_diff(MemPool *parent, const DiffRequest *request, DiffSink sink, void *arg)
{
	MemPool *pool = pool_create(parent);
	Diff *diff = POOL_NEW(pool, Diff);
	size_t with_old_rows = pairs_with_rows(request, false);
	bool has_new_rows = pairs_with_rows(request, true) > 0;

	*diff = (Diff){.request = request,
				   .sink = sink,
				   .arg = arg,
				   .record_key = buf_new(pool),
				   .identity = buf_new(pool),
				   .new_identity = buf_new(pool),
				   .budget.limit = engine_settings.work_memory / 2,
				   .last_old_rows = key_map_create(pool, engine_settings.work_memory)};
	choose_columns(pool, diff);
	diff->old_rows = row_store_create(pool, &diff->budget, request->keys->schema, &diff->columns);
	diff->new_rows = row_store_create(pool, &diff->budget, request->keys->schema, &diff->columns);

	/* Rows that nothing can pair with, and that nothing must precede, need not be kept. */
	for (; diff->pair < request->pair_count &&
		   (diff->pair < with_old_rows || !row_store_is_empty(diff->old_rows));
		 diff->pair++)
	{
		bool can_go_now = row_store_is_empty(diff->old_rows) &&
						  (!has_new_rows || is_deleted_outright(request, diff->pair));

		read_pair(pool, diff, can_go_now ? emit_delete : keep_old_row, keep_new_row);
	}
	emit_kept_rows(diff);
	for (; diff->pair < request->pair_count; diff->pair++)
		read_pair(pool, diff, NULL, emit_insert);
	pool_destroy(pool);
}

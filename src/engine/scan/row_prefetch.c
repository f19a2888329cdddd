/* Stored values for a batch of rows. */
#include "engine/scan/row_prefetch.h"

#include "base/radix_sort.h"
#include "engine/settings.h"

#define NO_RANK UINT32_MAX

/* A smaller batch gains nothing over the reader's own cache. */
#define SMALLEST_BATCH 16

struct RowPrefetch
{
	TableVersion *version;
	RowReader *reader;
	MemPool *batch_pool;
	const RowId *ids;
	uint32_t count;
	RowId *sorted; /* those that are stored */
	uint32_t sorted_count;
	uint32_t *ranks;  /* for each position, its place in `sorted` */
	Vector **columns; /* in that order; NULL until needed, and short if memory ran out */
	size_t bytes;
	Cell *scratch_row;
};

RowPrefetch *
row_prefetch_create(MemPool *pool, TableVersion *version)
{
	RowPrefetch *prefetch = POOL_NEW(pool, RowPrefetch);

	prefetch->version = version;
	prefetch->reader = row_reader_create(pool, version);
	prefetch->batch_pool = pool_create(pool);
	prefetch->scratch_row = POOL_ARRAY(pool, Cell, (size_t) version->schema->count);
	return prefetch;
}

static bool
is_stored(const RowPrefetch *prefetch, RowId id)
{
	uint32_t row;

	return (id & ROW_ID_PENDING) == 0 &&
		   record_index_row_number(prefetch->version->index, id, &row);
}

/* A stored row's id has 47 bits, which leaves room to sort its position along with it. */
static void
rank_rows(RowPrefetch *prefetch, const RowId *ids, uint32_t count)
{
	MemPool *pool = prefetch->batch_pool;
	uint64_t *entries = POOL_ARRAY(pool, uint64_t, count);
	uint32_t stored = 0;

	prefetch->ranks = POOL_ARRAY(pool, uint32_t, count);
	for (uint32_t position = 0; position < count; position++)
	{
		prefetch->ranks[position] = NO_RANK;
		if (is_stored(prefetch, ids[position]))
			entries[stored++] = ids[position] << POSITION_BITS | position;
	}
	radix_sort(pool, entries, stored);
	for (uint32_t rank = 0; rank < stored; rank++)
	{
		prefetch->ranks[entries[rank] % MOST_PREFETCHED_ROWS] = rank;
		entries[rank] >>= POSITION_BITS;
	}
	prefetch->sorted = entries;
	prefetch->sorted_count = stored;
}

void
row_prefetch_expect(RowPrefetch *prefetch, const RowId *ids, uint32_t count)
{
	MemPool *pool = prefetch->batch_pool;

	prefetch->count = 0;
	pool_reset(pool);
	if (count < SMALLEST_BATCH)
		return;
	rank_rows(prefetch, ids, count);
	prefetch->columns = POOL_ARRAY(pool, Vector *, (size_t) prefetch->version->schema->count);
	prefetch->bytes = 0;
	prefetch->ids = ids;
	prefetch->count = count;
}

static const Vector *
use_column(RowPrefetch *prefetch, int column)
{
	if (prefetch->columns[column] != NULL)
		return prefetch->columns[column];

	Vector *values = POOL_NEW(prefetch->batch_pool, Vector);
	size_t limit = GREATER(engine_settings.work_memory / 2, 16 * MEGABYTE);

	*values = vector_new(prefetch->batch_pool,
						 value_width(prefetch->version->schema->fields[column].type));
	while (values->count < prefetch->sorted_count && prefetch->bytes + vector_bytes(values) < limit)
	{
		check_cancel();
		if (!row_reader_fetch(prefetch->reader, prefetch->sorted[values->count],
							  &(ColumnList){&column, 1}, prefetch->scratch_row))
			prefetch->scratch_row[column] = (Cell){.is_null = true};
		vector_append_cell(values, prefetch->scratch_row[column]);
	}
	prefetch->bytes += vector_bytes(values);
	return prefetch->columns[column] = values;
}

static bool
read_expected(RowPrefetch *prefetch, uint32_t position, RowId id, const ColumnList *columns,
			  Cell *row)
{
	if (position >= prefetch->count || prefetch->ids[position] != id ||
		prefetch->ranks[position] == NO_RANK)
		return false;
	for (int i = 0; i < columns->count; i++)
	{
		const Vector *values = use_column(prefetch, columns->columns[i]);

		if (prefetch->ranks[position] >= values->count)
			return false;
		row[columns->columns[i]] = vector_cell(values, prefetch->ranks[position]);
	}
	return true;
}

void
row_prefetch_read(RowPrefetch *prefetch, const TableView *view, uint32_t position, RowId id,
				  const ColumnList *columns, Cell *row)
{
	RowChange change;

	if (!read_expected(prefetch, position, id, columns, row))
		view_read_row(view, prefetch->reader, id, columns, row);
	else if (changes_find(view->changes, id, view->command, &change))
		changes_overlay(view->changes, &change, row);
}

/* A list of rows that spills to a temporary file. */
#include "engine/feed/row_store.h"

#include "engine/changes/row_encoding.h"

#define PAGE_BITS 14

struct RowStore
{
	SpillStore *bytes;
	const ColumnList *columns;
	uint32_t *widths;
	Cell *cells;
	ByteBuf encoded;
	uint64_t first;
	uint64_t end;
};

RowStore *
row_store_create(MemPool *pool, SpillBudget *budget, const TableSchema *schema,
				 const ColumnList *columns)
{
	RowStore *store = POOL_NEW(pool, RowStore);

	*store =
		(RowStore){.bytes = spill_create(pool, budget, PAGE_BITS),
				   .columns = columns,
				   .widths = row_widths(pool, schema->fields, schema->count, "compare the rows of"),
				   .cells = POOL_ARRAY(pool, Cell, schema->count),
				   .encoded = buf_new(pool)};
	for (int column = 0; column < schema->count; column++)
		store->cells[column].is_null = true;
	return store;
}

bool
row_store_is_empty(const RowStore *store)
{
	return store->first == 0;
}

void
row_store_add(RowStore *store, const Cell *row, size_t pair)
{
	Slice encoded = row_encode(store->widths, store->columns, row, &store->encoded);
	StoredRow stored = {.address = spill_allocate(store->bytes, sizeof(StoredRow) + encoded.size),
						.size = encoded.size,
						.pair = (uint32_t) pair};

	row_store_update(store, &stored);
	spill_write(store->bytes, stored.address + sizeof(StoredRow), encoded.data, encoded.size);
	if (store->first == 0)
		store->first = stored.address;
	store->end = stored.address + sizeof(StoredRow) + encoded.size;
}

StoredRow
row_store_get(RowStore *store, uint64_t address)
{
	StoredRow row;

	memcpy(&row, spill_read(store->bytes, address, sizeof(row)), sizeof(row));
	return row;
}

void
row_store_update(RowStore *store, const StoredRow *row)
{
	spill_write(store->bytes, row->address, row, sizeof(*row));
}

bool
row_store_next(RowStore *store, StoredRow *row)
{
	uint64_t address = row->address == 0 ? store->first : row->address + sizeof(*row) + row->size;

	if (address == store->end)
		return false;
	check_cancel();
	*row = row_store_get(store, address);
	return true;
}

const Cell *
row_store_cells(RowStore *store, const StoredRow *row)
{
	(void) row_decode(store->widths,
					  spill_read(store->bytes, row->address + sizeof(*row), row->size), NULL,
					  store->cells);
	return store->cells;
}

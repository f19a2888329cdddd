/* A list of rows that spills to a temporary file, with room to note how they pair up. */
#pragma once

#include "base/spill_store.h"
#include "hudi/keys/keys.h"

typedef enum Pairing
{
	ROW_FREE,
	ROW_PAIRED,
	ROW_CANCELLED /* paired with a row that is the same */
} Pairing;

typedef struct StoredRow
{
	uint64_t address; /* 0 for none */
	uint64_t link;    /* the address of a row in this store or in another, or 0 */
	uint64_t size;
	uint32_t pair;
	Pairing pairing;
} StoredRow;

typedef struct RowStore RowStore;

RowStore *row_store_create(MemPool *pool, SpillBudget *budget, const TableSchema *schema,
						   const ColumnList *columns);

bool row_store_is_empty(const RowStore *store);

void row_store_add(RowStore *store, const Cell *row, size_t pair);

StoredRow row_store_get(RowStore *store, uint64_t address);

/* Saves its link, and its pairing. */
void row_store_update(RowStore *store, const StoredRow *row);

/* Steps to the next row, or from a zeroed one to the first. False at the end. */
bool row_store_next(RowStore *store, StoredRow *row);

/* By the schema's columns. They last until the next call on the store. */
const Cell *row_store_cells(RowStore *store, const StoredRow *row);

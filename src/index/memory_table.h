/* A hash table in memory that keeps its slots in hash order, as a run does. */
#pragma once

#include "base/random_access.h"
#include "index/entry.h"

typedef struct MemoryTable
{
	MemPool *pool;
	size_t budget; /* for the slots and the keys; growing takes up to half as much again */
	Slot *slots;
	size_t homes;
	size_t slot_count; /* the homes and room to overflow them; the last slot stays empty */
	size_t entry_count;
	ByteBuf keys;
} MemoryTable;

MemoryTable memory_table_new(MemPool *pool, size_t budget);

static inline void
memory_table_prefetch(const MemoryTable *table, const Entry *wanted)
{
	const Slot *home = &table->slots[home_of_head(wanted->head, table->homes)];

	prefetch_line(home);
	prefetch_line(home + 4);
}

bool memory_table_get(const MemoryTable *table, const Entry *wanted, uint64_t *value);

/* False if the budget has no room. An empty table takes any entry. */
bool memory_table_put(MemoryTable *table, const Entry *entry);

/* Empties the table, and sizes it to be filled again with keys like those it had. */
void memory_table_clear(MemoryTable *table);

EntrySource *memory_table_entries(MemPool *pool, const MemoryTable *table);

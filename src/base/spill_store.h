/*
 * A growing array of bytes that keeps its recently used pages in memory and the rest in a
 * temporary file. Bytes never written read as zero. A call that fails leaves earlier writes intact.
 */
#pragma once

#include "base/bytes.h"

typedef struct SpillStore SpillStore;

/* Memory that several stores share. One that starts late may still have an eighth of the limit. */
typedef struct SpillBudget
{
	size_t limit;
	size_t used;
} SpillBudget;

SpillStore *spill_create(MemPool *pool, SpillBudget *budget, int page_bits);

/* For reading on another thread, while the original is not used. */
SpillStore *spill_share(MemPool *pool, const SpillStore *original, SpillBudget *budget);

/* Returns the address of `size` new bytes, which is never 0. */
uint64_t spill_allocate(SpillStore *store, size_t size);

void spill_write(SpillStore *store, uint64_t address, const void *data, size_t size);

/* A quicker way to write, until the next call on the store. NULL if the bytes lie in two pages. */
uint8_t *spill_room(SpillStore *store, uint64_t address, size_t size);

/* The bytes last until the next call on the store. */
const uint8_t *spill_read(SpillStore *store, uint64_t address, size_t size);

/* Starts bringing cache lines from there on into the processor, if they are in memory. */
void spill_prefetch(const SpillStore *store, uint64_t address, size_t lines);

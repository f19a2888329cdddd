/* Runs: immutable hash tables on disk, written and read from end to end in hash order. */
#pragma once

#include "base/random_access.h"
#include "index/block_file.h"
#include "index/entry.h"

#define SLOTS_PER_BLOCK (BLOCK_PAYLOAD / sizeof(Slot))

typedef struct Run
{
	uint64_t entry_count;
	uint64_t homes;
	BlockFile slots;
	BlockFile keys; /* the key area, in the order of the slots */
} Run;

/* Probes are slow if there turn out to be more entries than `expected_count`. */
Run run_write(EntrySource *source, uint64_t expected_count, BlockWriter slots, BlockWriter keys);

/* The same into two temporary files, behind `last`, which is all zeros for the first run. */
Run run_write_after(MemPool *pool, EntrySource *source, uint64_t expected_count, TempFile *slots,
					TempFile *keys, const Run *last);

/* Checks the run's structure as it goes. The run must stay where it is. */
EntrySource *run_entries(MemPool *pool, const Run *run);

bool run_find(Run *run, const Entry *wanted, uint64_t *value);

/* Each entry with the key in turn. *position starts as 0. */
bool run_find_next(Run *run, const Entry *wanted, uint64_t *position, uint64_t *value);

static inline void
run_prefetch(const Run *run, const Entry *wanted)
{
	uint64_t home = home_of_head(wanted->head, run->homes);
	uint64_t block = home / SLOTS_PER_BLOCK;

	if (block < run->slots.cached_count)
	{
		const char *slot = (const char *) run->slots.cached + (home + block) * sizeof(Slot);

		/* An entry lies two slots past its home on average, so often in the next cache line. */
		prefetch_line(slot);
		prefetch_line(slot + 4 * sizeof(Slot));
	}
}

/* Looking many keys up in hash order. */
#include "index/sweep.h"

#include "base/parallel.h"
#include "base/radix_sort.h"
#include "base/scratch.h"

/* Runs with fewer blocks than this outside their cache are soon in it. */
#define LEAST_SWEPT_BLOCKS 4096

#define KEYS_PER_TASK 8192
#define LOOKAHEAD ((size_t) 16)

/* Keys are sorted by the top bits of their hashes. The low half of the number is their position. */
#define ORDER_MASK (~(uint64_t) 0 << 40)

typedef struct Sweep
{
	const Run *runs;
	size_t run_count;
	const Vector *keys;
	uint64_t *values;
	MemPool *pool;
	uint64_t *order;
	size_t count; /* in `order` */
} Sweep;

bool
sweep_pays(const Run *runs, size_t run_count)
{
	uint64_t blocks = 0;

	for (const Run *run = runs; run < runs + run_count; run++)
		blocks += run->slots.block_count - run->slots.cached_count + run->keys.block_count -
				  run->keys.cached_count;
	return blocks >= LEAST_SWEPT_BLOCKS;
}

/* In two stages: where a later key ends, and then the bytes of a nearer one. */
static inline void
prefetch_key(const Vector *keys, uint32_t later, uint32_t nearer)
{
	if (keys->width == 0)
		prefetch_line((const uint32_t *) keys->ends.data + later);
	prefetch_line(vector_value(keys, nearer).data);
}

static void
sweep_part(void *arg, size_t part)
{
	const Sweep *sweep = arg;
	const uint64_t *order = sweep->order + part * KEYS_PER_TASK;
	size_t count = LESSER(sweep->count - part * KEYS_PER_TASK, KEYS_PER_TASK);
	MemPool *pool = pool_create(sweep->pool);
	Entry *wanted = pool_alloc(pool, count * sizeof(Entry));

	check_cancel();
	for (size_t i = 0; i < count; i++)
	{
		if (i + 2 * LOOKAHEAD < count)
			prefetch_key(sweep->keys, (uint32_t) order[i + 2 * LOOKAHEAD],
						 (uint32_t) order[i + LOOKAHEAD]);
		wanted[i] = entry_of_key(vector_value(sweep->keys, (uint32_t) order[i]));
		wanted[i].value = NOT_IN_RUNS;
	}
	for (size_t number = sweep->run_count; number-- > 0;)
	{
		Run run = sweep->runs[number];

		run.slots = block_file_in_order(pool, &run.slots, sweep->count);
		run.keys = block_file_in_order(pool, &run.keys, sweep->count);
		for (Entry *entry = wanted; entry < wanted + count; entry++)
			if (entry->value == NOT_IN_RUNS)
				(void) run_find(&run, entry, &entry->value);
	}
	for (size_t i = 0; i < count; i++)
		sweep->values[(uint32_t) order[i]] = wanted[i].value;
	pool_destroy(pool);
}

static void
sort_and_sweep(MemPool *pool, void *arg)
{
	Sweep *sweep = arg;
	const Vector *keys = sweep->keys;

	sweep->pool = pool;
	sweep->order = pool_alloc(pool, keys->count * sizeof(uint64_t));
	for (uint32_t i = 0; i < keys->count; i++)
	{
		sweep->values[i] = NOT_IN_RUNS;
		if (!vector_is_null(keys, i))
			sweep->order[sweep->count++] =
				(entry_of_key(vector_value(keys, i)).head & ORDER_MASK) | i;
	}
	radix_sort_from(pool, sweep->order, sweep->count, __builtin_ctzll(ORDER_MASK));
	parallel_for(divide_up(sweep->count, KEYS_PER_TASK), sweep_part, sweep);
}

void
sweep_runs(Run *runs, size_t run_count, const Vector *keys, uint64_t *values)
{
	for (Run *run = runs; run < runs + run_count; run++)
	{
		block_file_expect_in_order(&run->slots, keys->count);
		block_file_expect_in_order(&run->keys, keys->count);
	}
	with_scratch_pool(
		sort_and_sweep,
		&(Sweep){.runs = runs, .run_count = run_count, .keys = keys, .values = values});
}

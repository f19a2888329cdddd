/*
 * A map that spills: a table in memory, runs in temporary files, and one bloom filter over the
 * runs. The table gets two thirds of the memory. The other third serves its growth until the first
 * spill, and the filter from then on.
 */
#include "index/key_map.h"

#include "index/memory_table.h"
#include "index/merge.h"

#define MAX_SPILLED_RUNS 32

/* Looking into a run takes as long as merging about this many entries. */
#define ENTRIES_PER_LOOK 16

/* Enough puts to outlast a cache miss. */
#define MAX_WAITING 16

/* A key sets one bit in each word of one block, which lies within a cache line. */
typedef struct FilterBlock
{
	uint64_t words[4];
} FilterBlock;

/* Runs lie one after another in two files, however many there are. */
typedef struct Spill
{
	MemPool *pool;
	TempFile *slots;
	TempFile *keys;
	Run runs[MAX_SPILLED_RUNS]; /* oldest first */
	size_t run_count;
	uint64_t entry_count;
	uint64_t extra_looks; /* that a single run would have saved */
} Spill;

struct KeyMap
{
	MemPool *pool;
	size_t memory_limit;
	MemoryTable table;
	Spill *spill; /* NULL, like the filter, until the table first fills */
	void *filter_memory;
	FilterBlock *filter;
	size_t filter_blocks;

	/*
	 * Loads often bring integer keys in rising order. A key above all that were put is known to be
	 * absent, and its put can wait until its slot has been fetched, so neither stalls on memory.
	 */
	uint64_t highest_rank;
	Entry waiting[MAX_WAITING]; /* a ring */
	size_t waiting_first;
	size_t waiting_count;
};

KeyMap *
key_map_create(MemPool *pool, size_t memory_limit)
{
	KeyMap *map = POOL_NEW(pool, KeyMap);

	map->pool = pool;
	map->memory_limit = memory_limit;
	map->table = memory_table_new(pool, memory_limit / 3 * 2);
	return map;
}

static inline FilterBlock *
filter_block(const KeyMap *map, uint64_t head)
{
	return &map->filter[home_of_head(head, map->filter_blocks)];
}

static inline uint64_t
filter_bit(uint64_t head, size_t word)
{
	return (uint64_t) 1 << ((scramble_bits(hash_of_head(head)) >> (6 * word)) & 63);
}

static inline bool
may_be_spilled(const KeyMap *map, uint64_t head)
{
	const FilterBlock *block = filter_block(map, head);
	uint64_t missing = 0;

	for (size_t word = 0; word < COUNT_OF(block->words); word++)
		missing |= filter_bit(head, word) & ~block->words[word];
	return missing == 0;
}

static void
create_filter(KeyMap *map)
{
	size_t blocks = GREATER(map->memory_limit / 3 / sizeof(FilterBlock), 1);
	size_t size = blocks * sizeof(FilterBlock);

	map->filter_memory = table_allocate_zeroed(map->pool, size + CACHE_LINE);
	map->filter = (FilterBlock *) align_up(map->filter_memory, CACHE_LINE);
	map->filter_blocks = blocks;
}

/* Blocks are in hash order too, so this walks the filter from end to end. */
static void
add_table_to_filter(KeyMap *map)
{
	for (size_t i = 0; i < map->table.slot_count; i++)
	{
		uint64_t head = map->table.slots[i].head;
		FilterBlock *block = filter_block(map, head);

		/* Empty slots all add the hash 0, which costs less than telling them apart. */
		for (size_t word = 0; word < COUNT_OF(block->words); word++)
			block->words[word] |= filter_bit(head, word);
	}
}

static Spill *
create_spill(MemPool *parent)
{
	MemPool *pool = pool_create(parent);
	Spill *spill = POOL_NEW(pool, Spill);

	spill->pool = pool;
	spill->slots = temp_file_create(pool);
	spill->keys = temp_file_create(pool);
	return spill;
}

static void
append_run(MemPool *scratch, Spill *spill, EntrySource *entries, uint64_t count)
{
	Run last = spill->run_count > 0 ? spill->runs[spill->run_count - 1] : (Run){0};
	Run run = run_write_after(scratch, entries, count, spill->slots, spill->keys, &last);

	spill->runs[spill->run_count++] = run;
	spill->entry_count += run.entry_count;
}

static uint64_t
stored_count(const KeyMap *map)
{
	return map->table.entry_count + (map->spill != NULL ? map->spill->entry_count : 0);
}

uint64_t
key_map_count(const KeyMap *map)
{
	return stored_count(map) + map->waiting_count;
}

static EntrySource *
all_entries(MemPool *pool, const KeyMap *map)
{
	EntrySource *newest = memory_table_entries(pool, &map->table);

	if (map->spill == NULL)
		return newest;
	return merge_newest_entries(pool, newest, map->spill->runs, map->spill->run_count);
}

/* Merging everything pays once lookups have wasted as much time as it takes. */
static bool
should_merge(const Spill *spill)
{
	return spill->run_count == MAX_SPILLED_RUNS ||
		   spill->extra_looks > spill->entry_count / ENTRIES_PER_LOOK;
}

/* The table is emptied last, so a failure at any step loses nothing. */
static void
spill_table(KeyMap *map)
{
	MemPool *scratch = pool_create(map->pool);

	if (map->filter == NULL)
		create_filter(map);
	add_table_to_filter(map);
	if (map->spill == NULL || should_merge(map->spill))
	{
		Spill *merged = create_spill(map->pool);

		append_run(scratch, merged, all_entries(scratch, map), stored_count(map));
		if (map->spill != NULL)
			pool_destroy(map->spill->pool);
		map->spill = merged;
	}
	else
		append_run(scratch, map->spill, memory_table_entries(scratch, &map->table),
				   map->table.entry_count);
	pool_destroy(scratch);
	memory_table_clear(&map->table);
}

static void
store_entry(KeyMap *map, const Entry *entry)
{
	while (!memory_table_put(&map->table, entry))
		spill_table(map);
}

static void
store_waiting(KeyMap *map, size_t leave)
{
	for (; map->waiting_count > leave; map->waiting_count--)
	{
		store_entry(map, &map->waiting[map->waiting_first]);
		map->waiting_first = (map->waiting_first + 1) % MAX_WAITING;
	}
}

/* Any function of the key would be correct; this one rises with an integer of up to 8 bytes. */
static inline uint64_t
rank_of_key(Slice key)
{
	return key.size <= LONGEST_INLINE_KEY ? bits_of_inline_key(key) : 0;
}

static inline void
prefetch_entry(const KeyMap *map, const Entry *wanted)
{
	memory_table_prefetch(&map->table, wanted);
	if (map->filter != NULL)
		prefetch_line(filter_block(map, wanted->head));
}

void
key_map_prefetch(const KeyMap *map, Slice key)
{
	if (rank_of_key(key) > map->highest_rank)
		return;

	Entry wanted = entry_of_key(key);

	prefetch_entry(map, &wanted);
}

bool
key_map_get(KeyMap *map, Slice key, uint64_t *value)
{
	if (rank_of_key(key) > map->highest_rank)
		return false;

	Entry wanted = entry_of_key(key);

	/* The cache misses on the table and on the filter then overlap. */
	prefetch_entry(map, &wanted);
	store_waiting(map, 0);

	Spill *spill = map->spill;

	if (memory_table_get(&map->table, &wanted, value))
		return true;
	if (spill == NULL || !may_be_spilled(map, wanted.head))
		return false;
	for (size_t i = spill->run_count; i-- > 0; spill->extra_looks += i > 0)
		if (run_find(&spill->runs[i], &wanted, value))
			return true;
	return false;
}

void
key_map_put(KeyMap *map, Slice key, uint64_t value)
{
	if (value > VALUE_MASK || key.size > UINT32_MAX)
		fail(SQLSTATE_LIMIT_EXCEEDED, "a key or its value is too large for the record index");

	Entry entry = entry_of_key(key);

	entry.value = value;
	if (rank_of_key(key) <= map->highest_rank)
	{
		store_waiting(map, 0);
		store_entry(map, &entry);
		return;
	}
	memory_table_prefetch(&map->table, &entry);
	store_waiting(map, MAX_WAITING - 1);
	map->waiting[(map->waiting_first + map->waiting_count++) % MAX_WAITING] = entry;
	map->highest_rank = rank_of_key(key);
}

EntrySource *
key_map_drain(MemPool *pool, KeyMap *map)
{
	store_waiting(map, 0);
	table_release(map->filter_memory, map->filter_blocks * sizeof(FilterBlock));
	map->filter_memory = map->filter = NULL;
	return all_entries(pool, map);
}

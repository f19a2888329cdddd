/* An external sort of keys by hash. */
#include "index/key_sorter.h"

#include "base/radix_sort.h"
#include "base/random_access.h"
#include "index/merge.h"

/* A slot, and its word in each of the sort's two arrays. */
#define BYTES_PER_KEY (sizeof(Slot) + 2 * sizeof(uint64_t))

/* In sorted order, slots lie all over memory. */
#define LOOK_AHEAD 16

struct KeySorter
{
	EntrySource source; /* of the keys in memory, once they are sorted */
	MemPool *pool;
	size_t memory_limit;
	uint64_t count;

	ByteBuf slots;
	ByteBuf long_keys; /* a key area */
	ByteBuf order;     /* for each slot, its hash and below that its number */
	size_t next;

	TempFile *slot_file; /* NULL until the first spill, like the other */
	TempFile *key_file;
	Run *runs;
	size_t run_count;
};

static size_t
count_in_memory(const KeySorter *sorter)
{
	return sorter->slots.size / sizeof(Slot);
}

static const Slot *
sorted_slot(const KeySorter *sorter, size_t position)
{
	return (const Slot *) sorter->slots.data +
		   (((const uint64_t *) sorter->order.data)[position] & HEAD_OFFSET_MASK);
}

static bool
next_sorted(EntrySource *source, Entry *entry)
{
	KeySorter *sorter = (KeySorter *) source;

	if (sorter->next == count_in_memory(sorter))
		return false;

	if (sorter->next + LOOK_AHEAD < count_in_memory(sorter))
		prefetch_line(sorted_slot(sorter, sorter->next + LOOK_AHEAD));

	Slot slot = *sorted_slot(sorter, sorter->next++);

	*entry = entry_of_slot(slot);
	if (entry->form == FORM_LONG)
		entry->long_key = key_area_get(&sorter->long_keys, slot);
	return true;
}

KeySorter *
key_sorter_create(MemPool *pool, size_t memory_limit)
{
	KeySorter *sorter = POOL_NEW(pool, KeySorter);

	sorter->source.next = next_sorted;
	sorter->pool = pool;
	sorter->memory_limit = memory_limit;
	sorter->slots = sorter->long_keys = sorter->order = buf_new(pool);
	return sorter;
}

static EntrySource *
sort_memory(KeySorter *sorter)
{
	radix_sort(sorter->pool, (uint64_t *) sorter->order.data, count_in_memory(sorter));
	sorter->next = 0;
	return &sorter->source;
}

static void
spill(KeySorter *sorter)
{
	MemPool *scratch = pool_create(sorter->pool);
	Run last = sorter->run_count > 0 ? sorter->runs[sorter->run_count - 1] : (Run){0};

	if (sorter->run_count == 0)
	{
		sorter->slot_file = temp_file_create(sorter->pool);
		sorter->key_file = temp_file_create(sorter->pool);
	}

	/* These runs are never probed, so they need no empty slots. */
	Run run = run_write_after(scratch, sort_memory(sorter), 0, sorter->slot_file, sorter->key_file,
							  &last);

	*POOL_PUSH(sorter->pool, sorter->runs, sorter->run_count) = run;
	sorter->slots.size = sorter->long_keys.size = sorter->order.size = 0;
	pool_destroy(scratch);
}

void
key_sorter_add(KeySorter *sorter, Slice key, uint64_t value)
{
	if (count_in_memory(sorter) * BYTES_PER_KEY + sorter->long_keys.size > sorter->memory_limit ||
		count_in_memory(sorter) == HEAD_OFFSET_MASK)
		spill(sorter);

	Entry entry = entry_of_key(key);
	uint64_t word = hash_of_head(entry.head) | count_in_memory(sorter);

	entry.value = value;

	Slot slot = slot_of_entry(
		&entry, entry.form == FORM_LONG ? key_area_append(&sorter->long_keys, key) : 0);

	buf_append(&sorter->slots, &slot, sizeof(slot));
	buf_append(&sorter->order, &word, sizeof(word));
	sorter->count++;
}

uint64_t
key_sorter_count(const KeySorter *sorter)
{
	return sorter->count;
}

EntrySource *
key_sorter_drain(MemPool *pool, KeySorter *sorter)
{
	return merge_entries(pool, sort_memory(sorter), sorter->runs, sorter->run_count);
}

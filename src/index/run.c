/* Runs: immutable hash tables on disk. */
#include "index/run.h"

#include "index/damage.h"

_Static_assert(BLOCK_SIZE == (SLOTS_PER_BLOCK + 1) * sizeof(Slot), "a trailer takes one slot");

Run
run_write(EntrySource *source, uint64_t expected_count, BlockWriter slots, BlockWriter keys)
{
	Run run = {.homes = HOMES_FOR(expected_count)};
	uint64_t next_position = 0;
	uint64_t key_offset = 0;

	for (Entry entry; source->next(source, &entry); run.entry_count++)
	{
		uint64_t position = GREATER(home_of_head(entry.head, run.homes), next_position);
		Slot slot = slot_of_entry(&entry, entry.form == FORM_LONG ? key_offset : 0);

		block_writer_put(&slots, NULL, (position - next_position) * sizeof(Slot));
		block_writer_put(&slots, &slot, sizeof(slot));
		next_position = position + 1;
		if (entry.form == FORM_LONG)
		{
			uint32_t size = (uint32_t) entry.long_key.size;

			block_writer_put(&keys, &size, sizeof(size));
			block_writer_put(&keys, entry.long_key.data, size);
			key_offset += sizeof(size) + size;
			if (key_offset >= MAX_KEY_OFFSET)
				fail(SQLSTATE_LIMIT_EXCEEDED, "the keys of a record index cannot exceed 1 TB");
		}
	}
	run.slots = block_writer_finish(&slots);
	run.keys = block_writer_finish(&keys);
	return run;
}

Run
run_write_after(MemPool *pool, EntrySource *source, uint64_t expected_count, TempFile *slots,
				TempFile *keys, const Run *last)
{
	return run_write(
		source, expected_count,
		block_writer_to_temp(pool, slots, last->slots.first_block + last->slots.block_count),
		block_writer_to_temp(pool, keys, last->keys.first_block + last->keys.block_count));
}

typedef struct RunCursor
{
	EntrySource source;
	const Run *run;
	BlockReader slots;
	BlockReader keys;
	uint64_t blocks_left;
	uint64_t entries_left;
	uint64_t last_hash;
	uint64_t key_offset;
	Slot taken[SLOTS_PER_BLOCK]; /* the full slots of the current block */
	size_t taken_count;
	size_t taken_next;
	ByteBuf key;
} RunCursor;

/* Empty slots come at random, so they are squeezed out without a branch. */
static void
take_block(RunCursor *cursor)
{
	size_t count = 0;

	block_reader_take(&cursor->slots, cursor->taken, sizeof(cursor->taken));
	for (size_t i = 0; i < SLOTS_PER_BLOCK; i++)
	{
		Slot slot = cursor->taken[i];

		cursor->taken[count] = slot;
		count += slot.tail != 0;
	}
	cursor->taken_count = count;
	cursor->taken_next = 0;
	cursor->blocks_left--;
}

static Slice
take_long_key(RunCursor *cursor, Slot slot)
{
	const BlockFile *keys = &cursor->run->keys;
	uint32_t size;

	block_reader_take(&cursor->keys, &size, sizeof(size));
	if (slot_key_offset(slot) != cursor->key_offset || size > keys->block_count * BLOCK_PAYLOAD)
		fail_index_damaged(block_file_path(keys), "a key is not where its slot says");
	cursor->key_offset += sizeof(size) + size;
	cursor->key.size = 0;
	block_reader_take(&cursor->keys, buf_extend(&cursor->key, size), size);
	return buf_slice(&cursor->key);
}

static bool
next_of_run(EntrySource *source, Entry *entry)
{
	RunCursor *cursor = (RunCursor *) source;

	while (cursor->taken_next == cursor->taken_count && cursor->blocks_left > 0)
		take_block(cursor);
	if ((cursor->taken_next == cursor->taken_count) != (cursor->entries_left == 0))
		fail_index_damaged(block_file_path(&cursor->run->slots), "its number of keys is wrong");
	if (cursor->entries_left == 0)
		return false;

	Slot slot = cursor->taken[cursor->taken_next++];

	if (hash_of_head(slot.head) < cursor->last_hash)
		fail_index_damaged(block_file_path(&cursor->run->slots), "its keys are out of order");
	cursor->last_hash = hash_of_head(slot.head);
	cursor->entries_left--;
	*entry = entry_of_slot(slot);
	if (entry->form == FORM_LONG)
		entry->long_key = take_long_key(cursor, slot);
	return true;
}

EntrySource *
run_entries(MemPool *pool, const Run *run)
{
	RunCursor *cursor = POOL_NEW(pool, RunCursor);

	cursor->source.next = next_of_run;
	cursor->run = run;
	cursor->slots = block_reader_new(pool, &run->slots);
	cursor->keys = block_reader_new(pool, &run->keys);
	cursor->blocks_left = run->slots.block_count;
	cursor->entries_left = run->entry_count;
	cursor->key = buf_new(pool);
	return &cursor->source;
}

static bool
key_area_holds(BlockFile *keys, uint64_t offset, Slice key)
{
	uint32_t size = (uint32_t) key.size;
	const Slice parts[] = {slice_of(&size, sizeof(size)), key};
	uint8_t spare[BLOCK_SIZE];
	uint64_t block = offset / BLOCK_PAYLOAD;
	size_t at = offset % BLOCK_PAYLOAD;
	const uint8_t *payload = block_file_get(keys, block, spare);

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		for (size_t done = 0; done < parts[i].size;)
		{
			if (at == BLOCK_PAYLOAD)
			{
				payload = block_file_get(keys, ++block, spare);
				at = 0;
			}

			size_t step = LESSER(parts[i].size - done, BLOCK_PAYLOAD - at);

			if (memcmp(payload + at, parts[i].data + done, step) != 0)
				return false;
			at += step;
			done += step;
		}
	return true;
}

static inline __attribute__((always_inline)) bool
search_from(Run *run, const Entry *wanted, uint64_t *position, uint64_t *value)
{
	size_t at = *position % SLOTS_PER_BLOCK;
	uint8_t spare[BLOCK_SIZE];

	for (uint64_t block = *position / SLOTS_PER_BLOCK; block < run->slots.block_count;
		 block++, at = 0)
	{
		const uint8_t *payload = block_file_get(&run->slots, block, spare);

		for (; at < SLOTS_PER_BLOCK; at++)
		{
			Slot slot;

			memcpy(&slot, payload + at * sizeof(Slot), sizeof(slot));
			if (slot_may_hold(slot, wanted) &&
				(wanted->form != FORM_LONG ||
				 key_area_holds(&run->keys, slot_key_offset(slot), wanted->long_key)))
			{
				*value = slot.tail & VALUE_MASK;
				*position = block * SLOTS_PER_BLOCK + at + 1;
				return true;
			}
			if (slot_ends_search(slot, wanted))
				return false;
		}
	}
	return false;
}

bool
run_find(Run *run, const Entry *wanted, uint64_t *value)
{
	uint64_t position = home_of_head(wanted->head, run->homes);

	return search_from(run, wanted, &position, value);
}

bool
run_find_next(Run *run, const Entry *wanted, uint64_t *position, uint64_t *value)
{
	*position = GREATER(*position, home_of_head(wanted->head, run->homes));
	return search_from(run, wanted, position, value);
}

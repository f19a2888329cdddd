/* A hash table in memory that keeps its slots in hash order. */
#include "index/memory_table.h"

#define FEWEST_HOMES ((size_t) 16)

/* Unless keys are made to collide, no cluster runs this far past the last home. */
#define USUAL_OVERFLOW ((size_t) 512)

/* How many slots ahead a scan asks for long keys, which lie in the order that they came. */
#define SCAN_LOOKAHEAD 16

/* Moves to a table with more homes, where entries only lie further from the end. */
static void
spread_slots(MemoryTable *table, size_t homes)
{
	size_t overflow = GREATER(table->slot_count - table->homes, LESSER(homes / 2, USUAL_OVERFLOW));
	Slot *slots = table_allocate_zeroed(table->pool, (homes + overflow) * sizeof(Slot));
	size_t next = 0;

	for (size_t i = 0; i < table->slot_count; i++)
	{
		/* An empty slot has the home 0, so it is copied to the next free place and takes none. */
		size_t position = GREATER(home_of_head(table->slots[i].head, homes), next);

		slots[position] = table->slots[i];
		next = position + (table->slots[i].tail != 0);
	}
	table_release(table->slots, table->slot_count * sizeof(Slot));
	table->slots = slots;
	table->homes = homes;
	table->slot_count = homes + overflow;
}

MemoryTable
memory_table_new(MemPool *pool, size_t budget)
{
	MemoryTable table = {.pool = pool, .budget = budget, .keys = buf_new(pool)};

	spread_slots(&table, FEWEST_HOMES);
	return table;
}

/* Sets *position to the key's slot or, if it is absent, to where it belongs. */
static inline bool
find_position(const MemoryTable *table, const Entry *wanted, size_t *position)
{
	size_t at = home_of_head(wanted->head, table->homes);

	for (; !slot_ends_search(table->slots[at], wanted); at++)
		if (slot_may_hold(table->slots[at], wanted) &&
			(wanted->form != FORM_LONG ||
			 slice_equal(key_area_get(&table->keys, table->slots[at]), wanted->long_key)))
		{
			*position = at;
			return true;
		}
	*position = at;
	return false;
}

bool
memory_table_get(const MemoryTable *table, const Entry *wanted, uint64_t *value)
{
	size_t position;

	if (!find_position(table, wanted, &position))
		return false;
	*value = table->slots[position].tail & VALUE_MASK;
	return true;
}

/* The size at which slots and keys like the present ones fill the budget, but for a margin. */
static size_t
final_homes(const MemoryTable *table)
{
	size_t key_bytes_per_home = table->keys.size / HOMES_FOR(table->entry_count);

	return GREATER(table->budget / 16 * 15 / (sizeof(Slot) + key_bytes_per_home), FEWEST_HOMES);
}

/* Steps through halves of the final size, so that the last step lands on it. */
static bool
grow_slots(MemoryTable *table)
{
	size_t homes = final_homes(table);

	while (homes / 2 >= table->homes + table->homes / 2)
		homes /= 2;
	if (homes < table->homes + table->homes / 2 ||
		(homes + table->homes) * sizeof(Slot) + table->keys.capacity > table->budget / 2 * 3 ||
		homes * sizeof(Slot) + table->keys.capacity > table->budget)
		return false;
	spread_slots(table, homes);
	return true;
}

static void
grow_overflow(MemoryTable *table)
{
	size_t extra = table->slot_count - table->homes;

	table->slots =
		pool_resize(table->pool, table->slots, (table->slot_count + extra) * sizeof(Slot));
	memset(table->slots + table->slot_count, 0, extra * sizeof(Slot));
	table->slot_count += extra;
}

static bool
make_room_for_key(MemoryTable *table, Slice key)
{
	ByteBuf *keys = &table->keys;
	size_t needed = keys->size + sizeof(uint32_t) + key.size + 1;

	if (needed <= keys->capacity)
		return true;

	/* Like the slots, keys step through halves of their final size. */
	size_t slot_bytes = GREATER(table->homes, final_homes(table)) * sizeof(Slot);
	size_t capacity = table->budget - LESSER(slot_bytes, table->budget);

	while (capacity / 2 >= needed + keys->size / 2)
		capacity /= 2;
	if (capacity < needed + keys->size / 2 && table->entry_count > 0)
		return false;
	capacity = GREATER(capacity, needed);

	uint8_t *data = table_allocate(table->pool, capacity);

	copy_bytes(data, keys->data, keys->size);
	table_release(keys->data, keys->capacity);
	*keys = (ByteBuf){table->pool, data, keys->size, capacity};
	return true;
}

bool
memory_table_put(MemoryTable *table, const Entry *entry)
{
	size_t position;

	if (find_position(table, entry, &position))
	{
		table->slots[position].tail = (table->slots[position].tail & ~VALUE_MASK) | entry->value;
		return true;
	}
	if (HOMES_FOR(table->entry_count) >= table->homes)
		return grow_slots(table) && memory_table_put(table, entry);
	if (entry->form == FORM_LONG && !make_room_for_key(table, entry->long_key))
		return false;
	if (table->slots[table->slot_count - 2].tail != 0)
		grow_overflow(table);

	Slot moving = slot_of_entry(
		entry, entry->form == FORM_LONG ? key_area_append(&table->keys, entry->long_key) : 0);

	for (Slot *slot = &table->slots[position]; moving.tail != 0; slot++)
	{
		Slot displaced = *slot;

		*slot = moving;
		moving = displaced;
	}
	table->entry_count++;
	return true;
}

void
memory_table_clear(MemoryTable *table)
{
	size_t homes = final_homes(table);
	bool fits =
		homes >= table->homes - table->homes / 32 && homes <= table->homes + table->homes / 4;

	memset(table->slots, 0, table->slot_count * sizeof(Slot));
	table->entry_count = table->keys.size = 0;
	if (fits && table->homes * sizeof(Slot) + table->keys.capacity <= table->budget)
		return;

	/* By way of the smallest table, so that two large ones never exist at once. */
	MemoryTable old = *table;

	*table = memory_table_new(old.pool, old.budget);
	table_release(old.slots, old.slot_count * sizeof(Slot));
	table_release(old.keys.data, old.keys.capacity);
	spread_slots(table, homes);
}

typedef struct TableCursor
{
	EntrySource source;
	const MemoryTable *table;
	size_t position;
} TableCursor;

static bool
next_of_table(EntrySource *source, Entry *entry)
{
	TableCursor *cursor = (TableCursor *) source;
	const MemoryTable *table = cursor->table;

	while (cursor->position < table->slot_count)
	{
		Slot slot = table->slots[cursor->position++];

		if (table->keys.size > 0 && cursor->position + SCAN_LOOKAHEAD < table->slot_count)
		{
			Slot ahead = table->slots[cursor->position + SCAN_LOOKAHEAD];
			uint64_t offset = slot_form(ahead) == FORM_LONG ? slot_key_offset(ahead) : 0;

			prefetch_line(table->keys.data + offset);
			prefetch_line(table->keys.data + offset + CACHE_LINE / 2);
		}
		if (slot.tail == 0)
			continue;
		*entry = entry_of_slot(slot);
		if (entry->form == FORM_LONG)
			entry->long_key = key_area_get(&table->keys, slot);
		return true;
	}
	return false;
}

EntrySource *
memory_table_entries(MemPool *pool, const MemoryTable *table)
{
	TableCursor *cursor = POOL_NEW(pool, TableCursor);

	*cursor = (TableCursor){.source.next = next_of_table, .table = table};
	return &cursor->source;
}

/* Keys with their values: on the move as entries, and at rest as 16-byte slots in hash order. */
#pragma once

#include "base/hash.h"

#define LONGEST_INLINE_KEY 8
#define VALUE_BITS 48
#define VALUE_MASK (((uint64_t) 1 << VALUE_BITS) - 1)

/* The top 36 bits of a head are the hash, which orders slots. */
#define HEAD_OFFSET_BITS 28
#define HEAD_OFFSET_MASK (((uint64_t) 1 << HEAD_OFFSET_BITS) - 1)

/* A form is 0 in an empty slot, an inline key's length plus one, or FORM_LONG. */
#define FORM_SHIFT 60
#define FORM_LONG (LONGEST_INLINE_KEY + 2)

#define MAX_KEY_OFFSET ((uint64_t) 1 << (HEAD_OFFSET_BITS + FORM_SHIFT - VALUE_BITS))

/* Tables have five home slots for every four entries. */
#define HOMES_FOR(entries) ((entries) + (entries) / 4 + 1)

typedef struct Entry
{
	uint64_t head; /* an inline key scrambled one to one, or else just the hash */
	uint32_t form;
	Slice long_key;
	uint64_t value;
} Entry;

/* A long key is in a key area, as a uint32 length and the bytes. */
typedef struct Slot
{
	uint64_t head; /* for a long key, its low bits are those of the key's offset */
	uint64_t tail; /* from the top: the form, the rest of the offset, the value */
} Slot;

/* Entries in hash order. Each is valid until the next call. */
typedef struct EntrySource
{
	bool (*next)(struct EntrySource *source, Entry *entry);
} EntrySource;

static inline uint64_t
hash_of_head(uint64_t head)
{
	return head & ~HEAD_OFFSET_MASK;
}

/* Never falls as the hash rises. */
static inline uint64_t
home_of_head(uint64_t head, uint64_t homes)
{
	return (uint64_t) (((unsigned __int128) hash_of_head(head) * homes) >> 64);
}

/* SplitMix64's finalizer. Every step can be undone, so equal results mean equal inputs. */
static inline uint64_t
scramble_bits(uint64_t bits)
{
	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return bits ^ bits >> 31;
}

static inline uint64_t
bits_of_inline_key(Slice key)
{
	uint64_t bits = 0;

	if (key.size == sizeof(uint64_t))
		return load_u64(key.data);
	if (key.size == sizeof(uint32_t))
		return load_u32(key.data);
	for (size_t i = key.size; i-- > 0;)
		bits = bits << 8 | key.data[i];
	return bits;
}

static inline Entry
entry_of_key(Slice key)
{
	if (key.size > LONGEST_INLINE_KEY)
		return (Entry){
			.head = hash_of_head(hash_slice(key, 0)), .form = FORM_LONG, .long_key = key};
	return (Entry){.head = scramble_bits(bits_of_inline_key(key)), .form = (uint32_t) key.size + 1};
}

/* The offset is 0 for an inline key. */
static inline Slot
slot_of_entry(const Entry *entry, uint64_t key_offset)
{
	return (Slot){entry->head | (key_offset & HEAD_OFFSET_MASK),
				  (uint64_t) entry->form << FORM_SHIFT |
					  key_offset >> HEAD_OFFSET_BITS << VALUE_BITS | entry->value};
}

static inline uint32_t
slot_form(Slot slot)
{
	return (uint32_t) (slot.tail >> FORM_SHIFT);
}

static inline uint64_t
slot_key_offset(Slot slot)
{
	return ((slot.tail >> VALUE_BITS << HEAD_OFFSET_BITS) | (slot.head & HEAD_OFFSET_MASK)) &
		   (MAX_KEY_OFFSET - 1);
}

/* For a key area in memory. Returns the key's offset. */
static inline uint64_t
key_area_append(ByteBuf *area, Slice key)
{
	uint64_t offset = area->size;

	store_u32(buf_extend(area, sizeof(uint32_t)), (uint32_t) key.size);
	buf_append(area, key.data, key.size);
	return offset;
}

static inline Slice
key_area_get(const ByteBuf *area, Slot slot)
{
	const uint8_t *stored = area->data + slot_key_offset(slot);

	return slice_of(stored + sizeof(uint32_t), load_u32(stored));
}

/* Without the long key, which the slot only points to. */
static inline Entry
entry_of_slot(Slot slot)
{
	return (Entry){.head = slot_form(slot) == FORM_LONG ? hash_of_head(slot.head) : slot.head,
				   .form = slot_form(slot),
				   .value = slot.tail & VALUE_MASK};
}

/* Whether a search for the key, which goes on from its home, can stop here. */
static inline bool
slot_ends_search(Slot slot, const Entry *wanted)
{
	return slot.tail == 0 || slot.head > (wanted->head | HEAD_OFFSET_MASK);
}

/* Settles it for an inline key; a long one must still be compared. */
static inline bool
slot_may_hold(Slot slot, const Entry *wanted)
{
	uint64_t head = wanted->form == FORM_LONG ? hash_of_head(slot.head) : slot.head;

	return head == wanted->head && slot_form(slot) == wanted->form;
}

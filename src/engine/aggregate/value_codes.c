/* Numbering a column's distinct values, in a hash table with open addressing. */
#include "engine/aggregate/value_codes.h"

#include "base/hash.h"

#define FIRST_SLOT_BITS 8
#define NO_CODE UINT32_MAX

typedef struct Slot
{
	uint64_t tag; /* the value itself if it fits, and else its hash */
	uint32_t code;
} Slot;

struct ValueCodes
{
	MemPool *pool;
	Vector values;
	uint32_t null_code;
	Slot *slots;
	int slot_bits;

	/* The codes of a dictionary's entries, as far as rows have used them, and then null's. */
	uint64_t dictionary;
	ByteBuf entry_codes;
};

static Slot *
empty_slots(MemPool *pool, int bits)
{
	return memset(pool_resize(pool, NULL, sizeof(Slot) << bits), 0xff, sizeof(Slot) << bits);
}

ValueCodes *
value_codes_create(MemPool *pool, uint32_t width)
{
	ValueCodes *codes = POOL_NEW(pool, ValueCodes);

	*codes = (ValueCodes){.pool = pool,
						  .values = vector_new(pool, width),
						  .null_code = NO_CODE,
						  .slots = empty_slots(pool, FIRST_SLOT_BITS),
						  .slot_bits = FIRST_SLOT_BITS,
						  .entry_codes = buf_new(pool)};
	return codes;
}

static inline size_t
home_of(const ValueCodes *codes, uint64_t tag)
{
	return (tag ^ tag >> 29) * GOLDEN_64 >> (64 - codes->slot_bits);
}

static inline size_t
next_slot(const ValueCodes *codes, size_t at)
{
	return (at + 1) & (((size_t) 1 << codes->slot_bits) - 1);
}

static void
put_slot(ValueCodes *codes, Slot slot)
{
	size_t at = home_of(codes, slot.tag);

	while (codes->slots[at].code != NO_CODE)
		at = next_slot(codes, at);
	codes->slots[at] = slot;
}

static void
double_slots(ValueCodes *codes)
{
	Slot *old = codes->slots;
	size_t old_count = (size_t) 1 << codes->slot_bits;

	codes->slots = empty_slots(codes->pool, ++codes->slot_bits);
	for (size_t i = 0; i < old_count; i++)
		if (old[i].code != NO_CODE)
			put_slot(codes, old[i]);
	pool_release(old);
}

static uint32_t
add_value(ValueCodes *codes, uint64_t tag, Slice value)
{
	if (codes->values.count >> (codes->slot_bits - 1) != 0)
		double_slots(codes);
	put_slot(codes, (Slot){tag, codes->values.count});
	vector_append(&codes->values, value);
	return codes->values.count - 1;
}

static inline uint32_t
code_of_short(ValueCodes *codes, uint64_t value)
{
	for (size_t at = home_of(codes, value); codes->slots[at].code != NO_CODE;
		 at = next_slot(codes, at))
		if (codes->slots[at].tag == value)
			return codes->slots[at].code;
	return add_value(codes, value, slice_of(&(uint64_t){value}, codes->values.width));
}

static uint32_t
code_of_long(ValueCodes *codes, Slice value)
{
	uint64_t hash = hash_slice(value, 0);

	for (size_t at = home_of(codes, hash); codes->slots[at].code != NO_CODE;
		 at = next_slot(codes, at))
		if (codes->slots[at].tag == hash &&
			slice_equal(vector_value(&codes->values, codes->slots[at].code), value))
			return codes->slots[at].code;
	return add_value(codes, hash, value);
}

static uint32_t
code_of_null(ValueCodes *codes)
{
	if (codes->null_code == NO_CODE)
	{
		codes->null_code = codes->values.count;
		vector_append_null(&codes->values);
	}
	return codes->null_code;
}

static inline uint32_t
code_of_row(ValueCodes *codes, const ColumnRun *run, uint32_t row)
{
	uint32_t width = codes->values.width;

	if (run->nulls[row] != 0)
		return code_of_null(codes);
	if (width == 0 || width > sizeof(uint64_t))
		return code_of_long(codes, run_value(run, row));
	return code_of_short(codes,
						 load_u64(run_value(run, row).data) & UINT64_MAX >> (64 - 8 * width));
}

static void
assign_by_entries(ValueCodes *codes, const ColumnRun *run, const Selection *selection,
				  uint32_t *assigned)
{
	uint32_t null_entry = run->entries->count;
	size_t size = ((size_t) null_entry + 1) * sizeof(uint32_t);

	if (codes->dictionary != run->dictionary)
		memset(buf_reserve(&codes->entry_codes, size), 0xff, size);
	codes->dictionary = run->dictionary;

	uint32_t *known = (uint32_t *) codes->entry_codes.data;
	const uint32_t *indices = run->indices;
	const uint8_t *nulls = run->nulls;

	for (uint32_t i = 0, count = selection->count; i < count; i++)
	{
		uint32_t row = selection->rows[i];
		uint32_t if_null = 0U - nulls[row];
		uint32_t *code = &known[(indices[row] & ~if_null) | (null_entry & if_null)];

		if (__builtin_expect(*code == NO_CODE, 0))
			*code = code_of_row(codes, run, row);
		assigned[i] = *code;
	}
}

void
value_codes_assign(ValueCodes *codes, const ColumnRun *run, const Selection *selection,
				   uint32_t *assigned)
{
	if (run->indices != NULL)
		assign_by_entries(codes, run, selection, assigned);
	else
		for (uint32_t i = 0; i < selection->count; i++)
			assigned[i] = code_of_row(codes, run, selection->rows[i]);
}

void
value_codes_assign_pairs(ValueCodes *codes, uint32_t *first, const uint32_t *second, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		first[i] = code_of_short(codes, (uint64_t) second[i] << 32 | first[i]);
}

const Vector *
value_codes_values(const ValueCodes *codes)
{
	return &codes->values;
}

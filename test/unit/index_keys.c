/* Keys and instants for tests of the index. */
#include "index_keys.h"

#include "unit.h"

#include <stdio.h>

#include "index/entry.h"

static uint64_t
undo_xor_shift(uint64_t bits, int shift)
{
	return bits ^ bits >> shift ^ bits >> (2 * shift);
}

static uint64_t
key_with_head(uint64_t head)
{
	uint64_t bits = undo_xor_shift(head, 31) * UINT64_C(0x319642b2d24d8ec3);

	bits = undo_xor_shift(undo_xor_shift(bits, 27) * UINT64_C(0x96de1b173f119089), 30);
	assert_int_equal(scramble_bits(bits), head);
	return bits;
}

Slice
test_key(KeyShape shape, uint32_t number)
{
	static const size_t sizes[] = {4, 5, 8, 9, 17, 100};
	static uint8_t bytes[3000];
	uint64_t bits = shape == KEYS_COLLIDING ? key_with_head(UINT64_MAX - number) : number;
	size_t size = shape == KEYS_TEXT ? 36 : sizeof(bits);

	if (shape == KEYS_MIXED)
	{
		bits = number / COUNT_OF(sizes);
		size = number == 0         ? 0
			   : number % 500 == 1 ? sizeof(bytes)
								   : sizes[number % COUNT_OF(sizes)];
	}
	memcpy(bytes, &bits, sizeof(bits));
	return slice_of(bytes, size);
}

InstantTime
time_of_state(int number)
{
	InstantTime time;

	snprintf(time.text, sizeof(time.text), "20260101000000%03u", (unsigned) number % 1000);
	return time;
}

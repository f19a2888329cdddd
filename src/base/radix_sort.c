/* Sorting numbers in linear time. */
#include "base/radix_sort.h"

static void
sort_by_byte(const uint64_t *from, uint64_t *to, size_t count, int shift)
{
	size_t starts[256] = {0};
	size_t total = 0;

	for (size_t i = 0; i < count; i++)
		starts[(from[i] >> shift) & 0xff]++;
	for (size_t byte = 0; byte < COUNT_OF(starts); byte++)
	{
		size_t size = starts[byte];

		starts[byte] = total;
		total += size;
	}
	for (size_t i = 0; i < count; i++)
		to[starts[(from[i] >> shift) & 0xff]++] = from[i];
}

void
radix_sort_from(MemPool *pool, uint64_t *numbers, size_t count, int lowest_bit)
{
	uint64_t varying_bits = 0;

	for (size_t i = 1; i < count; i++)
		varying_bits |= numbers[i] ^ numbers[0];
	if (varying_bits == 0)
		return;

	uint64_t *spare = pool_resize(pool, NULL, count * sizeof(uint64_t));
	uint64_t *current = numbers;

	for (int shift = lowest_bit; shift < 64; shift += 8)
	{
		uint64_t *next = current == numbers ? spare : numbers;

		if (((varying_bits >> shift) & 0xff) == 0)
			continue;
		sort_by_byte(current, next, count, shift);
		current = next;
	}
	if (current != numbers)
		memcpy(numbers, current, count * sizeof(uint64_t));
	pool_release(spare);
}

void
radix_sort(MemPool *pool, uint64_t *numbers, size_t count)
{
	radix_sort_from(pool, numbers, count, 0);
}

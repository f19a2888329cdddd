/* Column vectors. */
#include "base/vector.h"

Vector
vector_new(MemPool *pool, uint32_t width)
{
	return (Vector){width, 0, buf_new(pool), buf_new(pool), buf_new(pool)};
}

void
vector_clear(Vector *vector)
{
	vector->count = 0;
	vector->nulls.size = vector->values.size = vector->ends.size = 0;
}

void
vector_fail_too_large(void)
{
	fail(SQLSTATE_LIMIT_EXCEEDED, "the values of one column exceed 4 GB in a single run of rows");
}

void
vector_append_range(Vector *vector, const Vector *from, uint32_t first, uint32_t count)
{
	if (count == 0)
		return;

	size_t start = vector_offset(from, first);
	size_t size = vector_offset(from, first + count) - start;

	if (vector->width == 0)
	{
		if (vector->values.size + size > UINT32_MAX)
			vector_fail_too_large();

		uint32_t shift = (uint32_t) (vector->values.size - start);
		const uint32_t *old_ends = (const uint32_t *) from->ends.data + first;
		uint32_t *ends = (uint32_t *) buf_extend(&vector->ends, count * sizeof(uint32_t));

		for (uint32_t i = 0; i < count; i++)
			ends[i] = old_ends[i] + shift;
	}
	buf_append(&vector->values, from->values.data + start, size);
	buf_append(&vector->nulls, from->nulls.data + first, count);
	vector->count += count;
}

/* Column vectors: the values of one column for a run of rows. */
#pragma once

#include "base/value_type.h"

typedef struct Vector
{
	uint32_t width; /* bytes in a value, or 0 if that varies */
	uint32_t count;
	ByteBuf nulls;  /* a byte a row, 1 for null */
	ByteBuf values; /* a null takes `width` zero bytes */
	ByteBuf ends;   /* if the width varies: a uint32 a row, where its value ends */
} Vector;

Vector vector_new(MemPool *pool, uint32_t width);

/* Empties the vector and keeps its memory. */
void vector_clear(Vector *vector);

static inline bool
vector_is_null(const Vector *vector, uint32_t row)
{
	return vector->nulls.data[row] != 0;
}

/* Where a row's value starts in `values`; the row may be one past the last. */
static inline size_t
vector_offset(const Vector *vector, uint32_t row)
{
	if (vector->width != 0)
		return (size_t) row * vector->width;
	return row == 0 ? 0 : ((const uint32_t *) vector->ends.data)[row - 1];
}

static inline Slice
vector_value(const Vector *vector, uint32_t row)
{
	size_t start = vector_offset(vector, row);

	return slice_of(vector->values.data + start, vector_offset(vector, row + 1) - start);
}

static inline Cell
vector_cell(const Vector *vector, uint32_t row)
{
	return (Cell){vector_value(vector, row), vector_is_null(vector, row)};
}

_Noreturn void vector_fail_too_large(void);

/* Ends a row whose bytes the caller has added to `values`. */
static inline void
vector_end_row(Vector *vector, bool is_null)
{
	if (vector->width == 0)
	{
		uint32_t end = (uint32_t) vector->values.size;

		if (end != vector->values.size)
			vector_fail_too_large();
		buf_append(&vector->ends, &end, sizeof(end));
	}
	buf_append_byte(&vector->nulls, is_null);
	vector->count++;
}

static inline void
vector_append(Vector *vector, Slice value)
{
	buf_append(&vector->values, value.data, value.size);
	vector_end_row(vector, false);
}

static inline void
vector_append_null(Vector *vector)
{
	memset(buf_extend(&vector->values, vector->width), 0, vector->width);
	vector_end_row(vector, true);
}

static inline void
vector_append_cell(Vector *vector, Cell cell)
{
	size_t size = vector->values.size;
	size_t count = vector->nulls.size;

	if (cell.is_null)
		vector_append_null(vector);
	else if (vector->width != 0 && cell.bytes.size < vector->values.capacity - size &&
			 count + 1 < vector->nulls.capacity)
	{
		/* The bytes go last, since after storing one the compiler has to load every field again. */
		uint8_t *null = vector->nulls.data + count;
		uint8_t *value = vector->values.data + size;

		vector->values.size = size + cell.bytes.size;
		vector->nulls.size = count + 1;
		vector->count++;
		*null = 0;
		copy_bytes(value, cell.bytes.data, cell.bytes.size);
	}
	else
		vector_append(vector, cell.bytes);
}

void vector_append_range(Vector *vector, const Vector *from, uint32_t first, uint32_t count);

static inline size_t
vector_bytes(const Vector *vector)
{
	return vector->nulls.size + vector->values.size + vector->ends.size;
}

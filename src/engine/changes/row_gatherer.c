/* Turning encoded rows into column vectors. */
#include "engine/changes/row_gatherer.h"

/* The waiting rows should stay in the nearest cache. */
#define MOST_ROWS 128
#define MOST_BYTES (24 * KILOBYTE)

#define FOUR_COLUMN_NUMBERS (MOST_ENCODED_COLUMNS * 0x0001000100010001ULL)

struct RowGatherer
{
	Vector *vectors;
	ColumnList columns;
	ByteBuf rows;
	uint32_t count;
	size_t starts[MOST_ROWS];
	size_t next_values[MOST_ROWS]; /* while they are being taken apart */
};

RowGatherer *
row_gatherer_create(MemPool *pool, Vector *vectors, int column_count)
{
	RowGatherer *gatherer = POOL_NEW(pool, RowGatherer);

	gatherer->vectors = vectors;
	gatherer->columns.columns = POOL_ARRAY(pool, int, (size_t) column_count);
	gatherer->rows = buf_new(pool);
	return gatherer;
}

static inline bool
have_same_columns(const uint8_t *a, const uint8_t *b)
{
	int count = row_column_count(a);
	uint64_t differences = 0;
	int i = 0;

	if (row_column_count(b) != count)
		return false;
	for (; i + 4 <= count; i += 4)
		differences |= load_u64(a + row_tag_offset(i)) ^ load_u64(b + row_tag_offset(i));
	for (; i < count; i++)
		differences |= row_tag(a, i) ^ row_tag(b, i);
	return (differences & FOUR_COLUMN_NUMBERS) == 0;
}

bool
row_gatherer_try_add(RowGatherer *gatherer, Slice encoded)
{
	ByteBuf *rows = &gatherer->rows;

	if (gatherer->count == 0)
	{
		gatherer->columns.count = row_column_count(encoded.data);
		for (int i = 0; i < gatherer->columns.count; i++)
			gatherer->columns.columns[i] = row_tag(encoded.data, i) & MOST_ENCODED_COLUMNS;
	}
	else if (gatherer->count == MOST_ROWS || rows->size + encoded.size > MOST_BYTES ||
			 !have_same_columns(rows->data, encoded.data))
		return false;

	/* A null's value is loaded too, and then masked. */
	uint8_t *to = buf_reserve(rows, encoded.size + sizeof(uint64_t));

	gatherer->starts[gatherer->count++] = rows->size;
	rows->size += encoded.size;
	memcpy(to, encoded.data, encoded.size);
	return true;
}

uint32_t
row_gatherer_waiting_rows(const RowGatherer *gatherer)
{
	return gatherer->count;
}

size_t
row_gatherer_waiting_bytes(const RowGatherer *gatherer)
{
	return gatherer->rows.size;
}

const ColumnList *
row_gatherer_columns(const RowGatherer *gatherer)
{
	return &gatherer->columns;
}

/* For up to 8 bytes. Nulls fall at random, so there is no branch on them. */
static SPECIALIZED size_t
gather_narrow_as(uint32_t width, RowGatherer *gatherer, int position, Vector *vector)
{
	uint32_t count = gatherer->count;
	const uint8_t *rows = gatherer->rows.data;
	uint8_t *nulls = buf_extend(&vector->nulls, count);
	uint8_t *values = buf_reserve(&vector->values, (size_t) count * width + sizeof(uint64_t));
	size_t null_count = 0;

	vector->values.size += (size_t) count * width;
	vector->count += count;
	for (size_t row = 0; row < count; row++)
	{
		bool is_null = row_tag(rows + gatherer->starts[row], position) >= ROW_NULL_FLAG;
		uint64_t kept = (uint64_t) is_null - 1;
		uint64_t value = load_u64(rows + gatherer->next_values[row]) & kept;

		gatherer->next_values[row] += width & kept;
		null_count += is_null;
		nulls[row] = is_null;
		memcpy(values + row * width, &value, width <= 4 ? 4 : 8);
	}
	return (count - null_count) * width + null_count;
}

static size_t
gather_wide(RowGatherer *gatherer, int position, Vector *vector)
{
	const uint8_t *rows = gatherer->rows.data;
	size_t bytes = 0;

	for (size_t row = 0; row < gatherer->count; row++)
	{
		const uint8_t *at = rows + gatherer->next_values[row];
		Cell cell =
			row_take_cell(row_tag(rows + gatherer->starts[row], position), vector->width, &at);

		gatherer->next_values[row] = (size_t) (at - rows);
		bytes += GREATER(cell.bytes.size, 1);
		vector_append_cell(vector, cell);
	}
	return bytes;
}

size_t
row_gatherer_flush(RowGatherer *gatherer)
{
	const ColumnList *columns = &gatherer->columns;
	size_t bytes = 0;

	if (gatherer->count == 0)
		return 0;
	for (uint32_t row = 0; row < gatherer->count; row++)
		gatherer->next_values[row] = gatherer->starts[row] + row_tag_offset(columns->count);
	for (int i = 0; i < columns->count; i++)
	{
		Vector *vector = &gatherer->vectors[columns->columns[i]];

		if (vector->width == 0 || vector->width > sizeof(uint64_t))
			bytes += gather_wide(gatherer, i, vector);
		else if (vector->width == 4)
			bytes += gather_narrow_as(4, gatherer, i, vector);
		else
			bytes += gather_narrow_as(vector->width, gatherer, i, vector);
	}
	gatherer->rows.size = gatherer->count = 0;
	return bytes;
}

/* Taking selected values out of a window's column. */
#include "base/column_run.h"

static const uint8_t no_nulls[WINDOW_ROWS];

void
selection_of_all(Selection *selection, uint32_t count)
{
	for (uint16_t row = 0; row < WINDOW_ROWS; row++)
		selection->rows[row] = row;
	selection->count = count;
}

ColumnRun
run_of_vector(Vector *vector)
{
	(void) buf_reserve(&vector->values, sizeof(uint64_t));
	return (ColumnRun){.nulls = vector->nulls.data, .entries = vector};
}

ColumnRun
run_of_entries(const ColumnRun *run, uint32_t first)
{
	return (ColumnRun){
		.nulls = no_nulls, .first = first, .entries = run->entries, .prefix = run->prefix};
}

void
run_export(const ColumnRun *run, const Selection *selection, Vector *to)
{
	if (run->indices == NULL && run->prefix == 0 && selection_is_dense(selection))
	{
		vector_append_range(to, run->entries, run->first, selection->count);
		return;
	}

	size_t size = 0;

	/* A small dictionary can stand for very many bytes. */
	for (uint32_t i = 0; to->width == 0 && i < selection->count; i++)
		size += run_cell(run, selection->rows[i]).bytes.size;
	if (to->values.size + size > UINT32_MAX)
		vector_fail_too_large();
	(void) buf_reserve(&to->values, size);
	for (uint32_t i = 0; i < selection->count; i++)
		vector_append_cell(to, run_cell(run, selection->rows[i]));
}

bool
type_is_whole_number(ValueType type)
{
	switch (type.kind)
	{
		case KIND_INT32:
		case KIND_INT64:
		case KIND_DECIMAL:
		case KIND_DATE:
		case KIND_TIMESTAMP:
		case KIND_TIMESTAMPTZ:
		case KIND_TIME:
			return true;
		default:
			return false;
	}
}

__int128
whole_number_load(ValueType type, Slice value)
{
	return type.kind == KIND_DECIMAL ? decimal_load(value) : integer_load(value);
}

void
whole_number_store(ValueType type, int64_t number, uint8_t *to)
{
	if (type.kind == KIND_DECIMAL)
		decimal_store(to, value_width(type), number);
	else
		memcpy(to, &number, value_width(type));
}

typedef enum NumberForm
{
	FORM_INT32,
	FORM_INT64,
	FORM_SHORT_DECIMAL
} NumberForm;

static SPECIALIZED int64_t
load_as(NumberForm form, const uint8_t *values, uint32_t width, size_t entry)
{
	if (form == FORM_INT32)
		return (int32_t) load_u32(values + entry * sizeof(int32_t));
	if (form == FORM_INT64)
		return (int64_t) load_u64(values + entry * sizeof(int64_t));
	return (int64_t) __builtin_bswap64(load_u64(values + entry * width)) >> (64 - 8 * width);
}

/* Without indices, a null's bytes are zero already. */
static SPECIALIZED void
load_numbers_as(NumberForm form, const ColumnRun *run, const Selection *selection,
				int64_t *restrict numbers)
{
	uint32_t width = run->entries->width;
	const uint8_t *values = run->entries->values.data + (size_t) run->first * width;
	const uint32_t *indices = run->indices;
	const uint8_t *nulls = run->nulls;
	const uint16_t *rows = selection->rows;
	uint32_t count = selection->count;

	if (indices != NULL)
		for (uint32_t i = 0; i < count; i++)
			numbers[i] =
				load_as(form, values, width, indices[rows[i]]) & ((int64_t) nulls[rows[i]] - 1);
	else if (selection_is_dense(selection))
		for (uint32_t i = 0; i < count; i++)
			numbers[i] = load_as(form, values, width, i);
	else
		for (uint32_t i = 0; i < count; i++)
			numbers[i] = load_as(form, values, width, rows[i]);
}

static bool
load_long_decimals(const ColumnRun *run, const Selection *selection, int64_t *numbers)
{
	size_t rest = run->entries->width - sizeof(uint64_t);
	bool all_fit = true;

	for (uint32_t i = 0; i < selection->count; i++)
	{
		numbers[i] = 0;
		if (run->nulls[selection->rows[i]] != 0)
			continue;

		const uint8_t *value = run_value(run, selection->rows[i]).data;

		numbers[i] = (int64_t) __builtin_bswap64(load_u64(value + rest));
		all_fit &=
			(int64_t) __builtin_bswap64(load_u64(value)) >> (64 - 8 * rest) == numbers[i] >> 63;
	}
	return all_fit;
}

bool
run_load_numbers(const ColumnRun *run, ValueType type, const Selection *selection, int64_t *numbers)
{
	if (run->entries->width > sizeof(int64_t))
		return load_long_decimals(run, selection, numbers);
	if (type.kind == KIND_DECIMAL)
		load_numbers_as(FORM_SHORT_DECIMAL, run, selection, numbers);
	else if (run->entries->width == sizeof(int32_t))
		load_numbers_as(FORM_INT32, run, selection, numbers);
	else
		load_numbers_as(FORM_INT64, run, selection, numbers);
	return true;
}

const uint8_t *
run_load_nulls(const ColumnRun *run, const Selection *selection, uint8_t *space)
{
	if (selection_is_dense(selection))
		return run->nulls;
	for (uint32_t i = 0; i < selection->count; i++)
		space[i] = run->nulls[selection->rows[i]];
	return space;
}

/* Exact arithmetic on whole numbers. */
#include "engine/aggregate/term.h"

static bool
all_in_range(const Term *term, const int64_t *numbers, uint32_t count)
{
	uint64_t least = (uint64_t) (int64_t) GREATER(term->least, INT64_MIN);
	uint64_t span = (uint64_t) (int64_t) LESSER(term->greatest, INT64_MAX) - least;
	bool is_outside = false;

	for (uint32_t i = 0; i < count; i++)
		is_outside |= (uint64_t) numbers[i] - least > span;
	return !is_outside;
}

static SPECIALIZED bool
combine_as(TermKind kind, TermValues *left, const TermValues *right, uint32_t count)
{
	const uint8_t *left_nulls = left->nulls;
	const uint8_t *right_nulls = right->nulls;
	bool overflows = false;

	for (uint32_t i = 0; i < count; i++)
	{
		uint8_t is_null = left_nulls[i] | right_nulls[i];
		int64_t a = left->numbers[i];
		int64_t b = right->numbers[i];
		int64_t result;

		overflows |= kind == TERM_ADD        ? __builtin_add_overflow(a, b, &result)
					 : kind == TERM_SUBTRACT ? __builtin_sub_overflow(a, b, &result)
											 : __builtin_mul_overflow(a, b, &result);
		left->numbers[i] = result & ((int64_t) is_null - 1);
		left->null_space[i] = is_null;
	}
	left->nulls = left->null_space;
	return !overflows;
}

static bool
evaluate_operator(const Term *term, ViewScan *scan, const Selection *selection, TermValues *values)
{
	TermValues right;

	if (!term_evaluate(term->left, scan, selection, values) ||
		!term_evaluate(term->right, scan, selection, &right))
		return false;
	if (term->kind == TERM_ADD)
		return combine_as(TERM_ADD, values, &right, selection->count);
	if (term->kind == TERM_SUBTRACT)
		return combine_as(TERM_SUBTRACT, values, &right, selection->count);
	return combine_as(TERM_MULTIPLY, values, &right, selection->count);
}

static bool
evaluate_unchecked(const Term *term, ViewScan *scan, const Selection *selection, TermValues *values)
{
	if (term->kind == TERM_COLUMN)
	{
		ColumnRun run = view_scan_column(scan, term->position);

		values->nulls = run_load_nulls(&run, selection, values->null_space);
		return run_load_numbers(&run, term->type, selection, values->numbers);
	}
	if (term->kind != TERM_CONSTANT)
		return evaluate_operator(term, scan, selection, values);
	for (uint32_t i = 0; i < WINDOW_ROWS; i++)
		values->numbers[i] = term->constant;
	values->nulls = memset(values->null_space, 0, selection->count);
	return true;
}

bool
term_evaluate(const Term *term, ViewScan *scan, const Selection *selection, TermValues *values)
{
	return evaluate_unchecked(term, scan, selection, values) &&
		   (term->out_of_range == NULL || all_in_range(term, values->numbers, selection->count));
}

static bool
evaluate_row_unchecked(const Term *term, ViewScan *scan, uint32_t row, WideInteger *value)
{
	if (term->kind == TERM_CONSTANT)
	{
		*value = wide_of(term->constant);
		return true;
	}
	if (term->kind == TERM_COLUMN)
	{
		ColumnRun run = view_scan_column(scan, term->position);
		Cell cell = run_cell(&run, row);

		*value = wide_of(cell.is_null ? 0 : whole_number_load(term->type, cell.bytes));
		return !cell.is_null;
	}

	/* As in PostgreSQL, one side can fail although the other is null. */
	WideInteger right;
	bool has_left = term_evaluate_row(term->left, scan, row, value);

	if (!term_evaluate_row(term->right, scan, row, &right) || !has_left)
		return false;
	*value = term->kind == TERM_MULTIPLY
				 ? wide_multiply(*value, right)
				 : wide_add(*value, term->kind == TERM_ADD ? right : wide_negate(right));
	return true;
}

bool
term_evaluate_row(const Term *term, ViewScan *scan, uint32_t row, WideInteger *value)
{
	__int128 number;

	if (!evaluate_row_unchecked(term, scan, row, value))
		return false;
	if (term->out_of_range != NULL &&
		(!wide_narrow(*value, &number) || number < term->least || number > term->greatest))
		fail(SQLSTATE_OUT_OF_RANGE, "%s", term->out_of_range);
	return true;
}

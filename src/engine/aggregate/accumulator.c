/* Adding a window's rows to an aggregate's results. */
#include "engine/aggregate/accumulator.h"

#include <math.h>

typedef struct Addition
{
	MemPool *pool;
	const Aggregate *aggregate;
	ViewScan *scan;
	const Selection *selection;
	const uint32_t *groups;
	Accumulated *results;
} Addition;

static inline Accumulated *
result_for(const Addition *addition, uint32_t selected)
{
	return &addition->results[addition->groups != NULL ? addition->groups[selected] : 0];
}

static void
count_rows(const Addition *addition)
{
	if (addition->groups == NULL)
		addition->results->count += addition->selection->count;
	else
		for (uint32_t i = 0; i < addition->selection->count; i++)
			addition->results[addition->groups[i]].count++;
}

static void
count_values(const Addition *addition)
{
	uint8_t space[WINDOW_ROWS];
	ColumnRun run = view_scan_column(addition->scan, addition->aggregate->position);
	const uint8_t *nulls = run_load_nulls(&run, addition->selection, space);
	uint32_t count = addition->selection->count;
	uint32_t absent = 0;

	if (addition->groups != NULL)
	{
		for (uint32_t i = 0; i < count; i++)
			addition->results[addition->groups[i]].count += nulls[i] ^ 1;
		return;
	}
	for (uint32_t i = 0; i < count; i++)
		absent += nulls[i];
	addition->results->count += count - absent;
}

static void
sum_wide_values(const Addition *addition)
{
	for (uint32_t i = 0; i < addition->selection->count; i++)
	{
		Accumulated *result = result_for(addition, i);
		WideInteger value;

		if (!term_evaluate_row(addition->aggregate->term, addition->scan,
							   addition->selection->rows[i], &value))
			continue;
		if (result->rest == NULL)
			result->rest = POOL_NEW(addition->pool, WideInteger);
		*result->rest = wide_add(*result->rest, value);
		result->count++;
	}
}

static void
sum_values(const Addition *addition)
{
	TermValues values;
	uint32_t count = addition->selection->count;
	const uint32_t *groups = addition->groups;
	Accumulated *results = addition->results;
	__int128 sum = 0;
	uint32_t absent = 0;

	if (!term_evaluate(addition->aggregate->term, addition->scan, addition->selection, &values))
		sum_wide_values(addition);
	else if (groups != NULL)
		for (uint32_t i = 0; i < count; i++)
		{
			results[groups[i]].sum += values.numbers[i];
			results[groups[i]].count += values.nulls[i] ^ 1;
		}
	else
	{
		for (uint32_t i = 0; i < count; i++)
		{
			sum += values.numbers[i];
			absent += values.nulls[i];
		}
		results->sum += sum;
		results->count += count - absent;
	}
}

WideInteger
accumulated_sum(const Accumulated *result)
{
	return result->rest != NULL ? wide_add(*result->rest, wide_of(result->sum))
								: wide_of(result->sum);
}

static bool
has_whole_extreme(const Aggregate *aggregate)
{
	return type_is_whole_number(aggregate->type) && value_width(aggregate->type) <= sizeof(int64_t);
}

static void
find_whole_extremes(const Addition *addition, const ColumnRun *run)
{
	int64_t numbers[WINDOW_ROWS];
	const Selection *selection = addition->selection;
	bool wants_least = addition->aggregate->kind == AGGREGATE_MIN;

	(void) run_load_numbers(run, addition->aggregate->type, selection, numbers);
	for (uint32_t i = 0; i < selection->count; i++)
	{
		Accumulated *result = result_for(addition, i);
		bool is_better =
			wants_least ? numbers[i] < result->whole_extreme : numbers[i] > result->whole_extreme;

		/* The rare case first, since nulls fall at random. */
		if ((is_better || result->count == 0) && run->nulls[selection->rows[i]] == 0)
		{
			result->whole_extreme = numbers[i];
			result->count = 1;
		}
	}
}

static void
offer_extreme(const Addition *addition, Accumulated *result, Slice value)
{
	if (result->count > 0)
	{
		int order = value_compare(addition->aggregate->type, value,
								  slice_of(result->extreme, result->extreme_size));

		if (addition->aggregate->kind == AGGREGATE_MIN ? order > 0 : order < 0)
			return;
	}
	if (result->count == 0 || value.size > result->extreme_size)
		result->extreme = pool_resize(addition->pool, result->extreme, value.size + 1);
	copy_bytes(result->extreme, value.data, value.size);
	result->extreme_size = value.size;
	result->count = 1;
}

Slice
accumulated_extreme(const Aggregate *aggregate, const Accumulated *result, uint8_t *space)
{
	if (!has_whole_extreme(aggregate))
		return slice_of(result->extreme, result->extreme_size);
	whole_number_store(aggregate->type, result->whole_extreme, space);
	return slice_of(space, value_width(aggregate->type));
}

static _Noreturn void
fail_overflow(void)
{
	fail(SQLSTATE_OUT_OF_RANGE, "value out of range: overflow");
}

/* The first value is taken as it is, so that the sum of negative zeros is one too. */
static void
add_real(const Addition *addition, Accumulated *result, Slice bytes)
{
	double value = real_load(bytes);
	double before = result->real_sum;

	if (result->count++ == 0)
		result->real_sum = value;
	else if (addition->aggregate->kind == AGGREGATE_FLOAT_SUM)
		result->real_sum = (float) before + (float) value;
	else
		result->real_sum = before + value;
	if (isinf(result->real_sum) && !isinf(before) && !isinf(value))
		fail_overflow();
}

/* Youngs and Cramer's method, whose rounding and overflows are those of PostgreSQL's avg(). */
static void
add_to_moments(const Addition *addition, Accumulated *result, Slice bytes)
{
	double value = real_load(bytes);
	double before = result->real_sum;
	double earlier = (double) result->count++;

	result->real_sum += value;
	if (earlier == 0)
	{
		result->squared_deviations = isfinite(value) ? 0 : NAN;
		return;
	}

	double distance = value * (earlier + 1) - result->real_sum;

	result->squared_deviations += distance * distance / ((earlier + 1) * earlier);
	if (!isinf(result->real_sum) && !isinf(result->squared_deviations))
		return;
	if (!isinf(before) && !isinf(value))
		fail_overflow();
	result->squared_deviations = NAN;
}

static SPECIALIZED void
add_each_value(const Addition *addition, const ColumnRun *run,
			   void (*add)(const Addition *addition, Accumulated *result, Slice value))
{
	for (uint32_t i = 0; i < addition->selection->count; i++)
		if (run->nulls[addition->selection->rows[i]] == 0)
			add(addition, result_for(addition, i), run_value(run, addition->selection->rows[i]));
}

static void
add_column(const Addition *addition)
{
	const Aggregate *aggregate = addition->aggregate;
	ColumnRun run = view_scan_column(addition->scan, aggregate->position);

	if (aggregate->kind == AGGREGATE_MOMENTS)
		add_each_value(addition, &run, add_to_moments);
	else if (aggregate_depends_on_order(aggregate))
		add_each_value(addition, &run, add_real);
	else if (has_whole_extreme(aggregate))
		find_whole_extremes(addition, &run);
	else
		add_each_value(addition, &run, offer_extreme);
}

void
accumulate(MemPool *pool, const Aggregate *aggregate, ViewScan *scan, const Selection *selection,
		   const uint32_t *groups, Accumulated *results)
{
	Addition addition = {pool, aggregate, scan, selection, groups, results};

	if (aggregate->kind == AGGREGATE_COUNT_ROWS)
		count_rows(&addition);
	else if (aggregate->kind == AGGREGATE_COUNT)
		count_values(&addition);
	else if (aggregate->kind == AGGREGATE_SUM)
		sum_values(&addition);
	else
		add_column(&addition);
}

/* Testing a predicate on a window's column. */
#include "engine/scan/vector_filter.h"

struct VectorFilter
{
	const Predicate *predicate;

	/* If `has_span`, a number can pass only if it is from `least` to `least + span`. */
	bool has_span;
	int64_t least;
	uint64_t span;

	uint64_t dictionary; /* that the verdicts are for */
	ByteBuf verdicts;    /* a byte an entry */
};

static void
find_span(VectorFilter *filter)
{
	const Predicate *predicate = filter->predicate;
	__int128 least = whole_number_load(predicate->type, predicate->values[0]);
	__int128 greatest =
		whole_number_load(predicate->type, predicate->values[predicate->value_count - 1]);

	if (predicate->kind == PREDICATE_LESS || predicate->kind == PREDICATE_LESS_OR_EQUAL)
	{
		least = INT64_MIN;
		greatest -= predicate->kind == PREDICATE_LESS;
	}
	else if (predicate->kind != PREDICATE_ONE_OF)
	{
		least += predicate->kind == PREDICATE_GREATER;
		greatest = INT64_MAX;
	}
	least = GREATER(least, INT64_MIN);
	greatest = LESSER(greatest, INT64_MAX);
	filter->has_span = least <= greatest;
	filter->least = (int64_t) least;
	filter->span = (uint64_t) (greatest - least);
}

VectorFilter *
vector_filter_create(MemPool *pool, const Predicate *predicate)
{
	VectorFilter *filter = POOL_NEW(pool, VectorFilter);

	filter->predicate = predicate;
	filter->verdicts = buf_new(pool);
	if (predicate->value_count > 0 && type_is_whole_number(predicate->type))
		find_span(filter);
	return filter;
}

/* Rows pass at random, so these loops store every row, and count only those that pass. */
static void
keep_by_nullness(const ColumnRun *run, uint8_t wanted, Selection *selection)
{
	uint32_t kept = 0;

	for (uint32_t i = 0, count = selection->count; i < count; i++)
	{
		uint16_t row = selection->rows[i];

		selection->rows[kept] = row;
		kept += run->nulls[row] == wanted;
	}
	selection->count = kept;
}

/* False if the numbers are too long. */
static bool
keep_within_span(const VectorFilter *filter, const ColumnRun *run, Selection *selection)
{
	int64_t numbers[WINDOW_ROWS];
	const uint8_t *nulls = run->nulls;
	uint64_t least = (uint64_t) filter->least;
	uint64_t span = filter->span;
	uint32_t kept = 0;

	if (!run_load_numbers(run, filter->predicate->type, selection, numbers))
		return false;
	for (uint32_t i = 0, count = selection->count; i < count; i++)
	{
		uint16_t row = selection->rows[i];

		selection->rows[kept] = row;
		kept += ((uint64_t) numbers[i] - least <= span) & (nulls[row] ^ 1U);
	}
	selection->count = kept;
	return true;
}

static void
keep_by_values(const VectorFilter *filter, const ColumnRun *run, Selection *selection)
{
	uint32_t kept = 0;

	if (filter->has_span && keep_within_span(filter, run, selection) &&
		filter->predicate->value_count == 1)
		return;
	for (uint32_t i = 0; i < selection->count; i++)
	{
		uint16_t row = selection->rows[i];

		selection->rows[kept] = row;
		kept += predicate_holds(filter->predicate, run_cell(run, row));
	}
	selection->count = kept;
}

static void
judge_dictionary(VectorFilter *filter, const ColumnRun *run)
{
	uint32_t count = run->entries->count;
	uint8_t *verdicts = memset(buf_reserve(&filter->verdicts, count), 0, count);
	Selection passing;

	for (uint32_t first = 0; first < count; first += WINDOW_ROWS)
	{
		ColumnRun entries = run_of_entries(run, first);

		selection_of_all(&passing, LESSER(count - first, WINDOW_ROWS));
		keep_by_values(filter, &entries, &passing);
		for (uint32_t i = 0; i < passing.count; i++)
			verdicts[first + passing.rows[i]] = 1;
	}
	filter->dictionary = run->dictionary;
}

static void
keep_by_verdicts(const uint8_t *verdicts, const ColumnRun *run, Selection *selection)
{
	const uint32_t *indices = run->indices;
	const uint8_t *nulls = run->nulls;
	uint32_t kept = 0;

	for (uint32_t i = 0, count = selection->count; i < count; i++)
	{
		uint16_t row = selection->rows[i];

		selection->rows[kept] = row;
		kept += verdicts[indices[row]] & (nulls[row] ^ 1U);
	}
	selection->count = kept;
}

void
vector_filter_apply(VectorFilter *filter, const ColumnRun *run, Selection *selection)
{
	PredicateKind kind = filter->predicate->kind;

	if (kind == PREDICATE_IS_NULL || kind == PREDICATE_IS_NOT_NULL)
		keep_by_nullness(run, kind == PREDICATE_IS_NULL, selection);
	else if (run->indices == NULL)
		keep_by_values(filter, run, selection);
	else
	{
		if (filter->dictionary != run->dictionary)
			judge_dictionary(filter, run);
		keep_by_verdicts(filter->verdicts.data, run, selection);
	}
}

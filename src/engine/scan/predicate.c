/* Simple conditions on one column. */
#include "engine/scan/predicate.h"

#include <stdlib.h>

static int
compare_values(const void *a, const void *b, void *type)
{
	return value_compare(*(const ValueType *) type, *(const Slice *) a, *(const Slice *) b);
}

void
predicate_sort_values(Predicate *predicate)
{
	Slice *values = predicate->values;
	size_t kept = 1;

	if (predicate->value_count < 2)
		return;
	qsort_r(values, predicate->value_count, sizeof(Slice), compare_values, &predicate->type);
	for (size_t i = 1; i < predicate->value_count; i++)
		if (value_compare(predicate->type, values[kept - 1], values[i]) != 0)
			values[kept++] = values[i];
	predicate->value_count = kept;
}

static bool
has_value_between(const Predicate *predicate, Slice min, Slice max)
{
	size_t low = 0;
	size_t high = predicate->value_count;

	while (low < high)
	{
		size_t middle = low + (high - low) / 2;

		if (value_compare(predicate->type, predicate->values[middle], min) < 0)
			low = middle + 1;
		else if (value_compare(predicate->type, predicate->values[middle], max) > 0)
			high = middle;
		else
			return true;
	}
	return false;
}

/* Whether some value in [min, max] satisfies the predicate. */
static bool
holds_between(const Predicate *predicate, Slice min, Slice max)
{
	switch (predicate->kind)
	{
		case PREDICATE_ONE_OF:
			return has_value_between(predicate, min, max);
		case PREDICATE_LESS:
			return value_compare(predicate->type, min, predicate->values[0]) < 0;
		case PREDICATE_LESS_OR_EQUAL:
			return value_compare(predicate->type, min, predicate->values[0]) <= 0;
		case PREDICATE_GREATER:
			return value_compare(predicate->type, max, predicate->values[0]) > 0;
		case PREDICATE_GREATER_OR_EQUAL:
			return value_compare(predicate->type, max, predicate->values[0]) >= 0;
		default:
			return predicate->kind == PREDICATE_IS_NOT_NULL;
	}
}

bool
predicate_holds(const Predicate *predicate, Cell cell)
{
	if (cell.is_null)
		return predicate->kind == PREDICATE_IS_NULL;
	return holds_between(predicate, cell.bytes, cell.bytes);
}

bool
predicate_may_hold(const Predicate *predicate, ValueBounds bounds)
{
	if (predicate->kind == PREDICATE_IS_NULL)
		return bounds.may_have_nulls;
	if (!bounds.may_have_values)
		return false;
	if (!bounds.has_range)
		return predicate->kind != PREDICATE_ONE_OF || predicate->value_count > 0;
	return holds_between(predicate, bounds.min, bounds.max);
}

static bool
must_hold(const Predicate *predicate, ValueBounds bounds)
{
	if (predicate->kind == PREDICATE_IS_NULL)
		return !bounds.may_have_values;
	if (predicate->kind == PREDICATE_IS_NOT_NULL)
		return !bounds.may_have_nulls;
	if (bounds.may_have_nulls || !bounds.has_range)
		return false;
	if (predicate->kind == PREDICATE_ONE_OF &&
		value_compare(predicate->type, bounds.min, bounds.max) != 0)
		return false;
	return predicate_holds(predicate, (Cell){.bytes = bounds.min}) &&
		   predicate_holds(predicate, (Cell){.bytes = bounds.max});
}

Coverage
predicate_coverage(const Predicate *predicate, ValueBounds bounds)
{
	if (!predicate_may_hold(predicate, bounds))
		return COVERS_NONE;
	return must_hold(predicate, bounds) ? COVERS_ALL : COVERS_UNKNOWN;
}

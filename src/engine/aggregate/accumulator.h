/* One aggregate's running result for each group. Nulls are passed over, as in SQL. */
#pragma once

#include "engine/aggregate/term.h"

typedef enum AggregateKind
{
	AGGREGATE_COUNT_ROWS,
	AGGREGATE_COUNT,
	AGGREGATE_SUM, /* of a term */
	AGGREGATE_MIN, /* by value_compare(); the later of two equal values wins */
	AGGREGATE_MAX,

	/* These round, and so depend on the order of the rows. */
	AGGREGATE_FLOAT_SUM, /* in single precision */
	AGGREGATE_DOUBLE_SUM,
	AGGREGATE_MOMENTS
} AggregateKind;

typedef struct Aggregate
{
	AggregateKind kind;
	int position; /* of its column, in the scan's request */
	ValueType type;
	const Term *term;
} Aggregate;

typedef struct Accumulated
{
	int64_t count;
	union
	{
		struct
		{
			Int128Field sum;
			WideInteger *rest; /* of the sum, from values of over 64 bits; or NULL */
		};
		struct
		{
			int64_t whole_extreme;
			uint8_t *extreme; /* if it is no 64-bit number; a block of pool_resize() */
			size_t extreme_size;
		};
		struct
		{
			double real_sum;
			double squared_deviations;
		};
	};
} Accumulated;

static inline bool
aggregate_depends_on_order(const Aggregate *aggregate)
{
	return aggregate->kind >= AGGREGATE_FLOAT_SUM;
}

/*
 * Adds the selected rows, each to the result that `groups` names, or if that is NULL to the first.
 */
void accumulate(MemPool *pool, const Aggregate *aggregate, ViewScan *scan,
				const Selection *selection, const uint32_t *groups, Accumulated *results);

WideInteger accumulated_sum(const Accumulated *result);

/* Of a minimum or maximum with a count. `space` has room for eight bytes. */
Slice accumulated_extreme(const Aggregate *aggregate, const Accumulated *result, uint8_t *space);

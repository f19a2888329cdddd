/* Simple conditions on one column, tested against values and against statistics. */
#pragma once

#include "parquet/reader.h"

typedef enum PredicateKind
{
	PREDICATE_ONE_OF, /* = and IN; without values, no row satisfies it */
	PREDICATE_LESS,
	PREDICATE_LESS_OR_EQUAL,
	PREDICATE_GREATER,
	PREDICATE_GREATER_OR_EQUAL,
	PREDICATE_IS_NULL,
	PREDICATE_IS_NOT_NULL
} PredicateKind;

/* Values compare by value_compare(). A null satisfies PREDICATE_IS_NULL alone. */
typedef struct Predicate
{
	PredicateKind kind;
	int column; /* of the table's schema */
	ValueType type;
	Slice *values; /* one for an inequality; rising for PREDICATE_ONE_OF */
	size_t value_count;
} Predicate;

/* Puts the values in rising order, and drops repeats. */
void predicate_sort_values(Predicate *predicate);

bool predicate_holds(const Predicate *predicate, Cell cell);

/* False only if no value within the bounds satisfies the predicate. */
bool predicate_may_hold(const Predicate *predicate, ValueBounds bounds);

typedef enum Coverage
{
	COVERS_NONE,
	COVERS_ALL,
	COVERS_UNKNOWN
} Coverage;

/* Whether all rows within the bounds satisfy the predicate, or none. */
Coverage predicate_coverage(const Predicate *predicate, ValueBounds bounds);

/* PostgreSQL's aggregates on vectors, as the transition states that a Finalize Aggregate takes. */
#pragma once

#include "engine/aggregate/accumulator.h"
#include "pg/aggregate/expression.h"

typedef enum PartialForm
{
	PARTIAL_COUNT,
	PARTIAL_INT8_SUM,
	PARTIAL_COUNT_AND_SUM, /* an int8[] */
	PARTIAL_INT8_STATE,    /* serialized, as is the next */
	PARTIAL_NUMERIC_STATE,
	PARTIAL_FLOAT4_SUM,
	PARTIAL_FLOAT8_SUM,
	PARTIAL_MOMENTS, /* a float8[] */
	PARTIAL_EXTREME,

	/*
	 * A minimum or maximum in an order that only PostgreSQL knows, such as a collation's. The rows
	 * are grouped by the column too, and each distinct value is a state.
	 */
	PARTIAL_DISTINCT_VALUE
} PartialForm;

typedef struct Partial
{
	PartialForm form;
	Aggregate aggregate;
	ScannedColumn column; /* unless it counts rows, or sums a term */
	int scale;
} Partial;

/* False if the call cannot be computed on vectors. */
bool partial_from_call(const ScannedTable *table, const Aggref *call, Partial *partial);

/* Not for a PARTIAL_DISTINCT_VALUE. Pallocs. */
Datum partial_state(const Partial *partial, const Accumulated *result, bool *is_null);
